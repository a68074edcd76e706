//! Whether a workload would be admitted again, and whether its controller could still make a pod.
//!
//! The cluster does not record who asked for an object, so that is derived from its owner.

use serde_json::Value;

use super::{Record, Stage, changes};
use crate::engine::{Finding, Phase, Severity, Verdict};
use crate::inspect::stored::{as_created, controller_of, text};
use crate::inspect::{Case, Gaps, Preview, Requester};
use crate::model::{Meta, WorkloadKind};

pub fn judge_workload(record: &mut Record, kind: &WorkloadKind, object: &Value, preview: &Preview, gaps: &mut Gaps) {
    let requester = if controller_of(object).is_some() { Requester::operator() } else { Requester::default() };
    let (group, namespace) = (&*kind.group, &*record.id.namespace.clone());
    let case = Case { group, kind: &kind.kind, namespace, object, requester: &requester, phase: Phase::Offline };
    record.add_verdict(preview.judge(case, gaps));
    record.block_by(&preview.denials_of_next_pods(kind, namespace, object, &record.findings, gaps));
}

/// For a bare pod, or one whose workload was not read.
pub fn judge_pod(record: &mut Record, stored: &Value, metadata: &Meta, preview: &Preview, gaps: &mut Gaps) {
    let (pod, maker) = (as_created(stored), Requester::maker_of(metadata, preview.policy()));
    let mut judge = |requester| preview.judge(Case::new_pod(&metadata.namespace, &pod, requester), gaps);
    if metadata.controller().is_none() {
        return record.add_verdict(judge(&maker));
    }
    let operator = Requester::operator();
    record.add_verdict(judge(&operator));
    record.block_by(&judge(&maker).findings);
}

/// Notes the changes that a controller's pod lacks, and would get if it were created now.
pub fn find_missed_changes(record: &mut Record, stored: &Value, preview: &Preview, stage: Stage) {
    let is_marked = changes::is_marked(stored);
    if is_marked && (stage == Stage::Enforced || record.missed.has_changed_sibling) {
        return;
    }
    let (pod, namespace) = (as_created(stored), &record.id.namespace);
    let rules = preview.judge(Case::new_pod(namespace, &pod, &Requester::kubernetes()), &mut Gaps::default()).applied;
    if is_marked {
        record.missed.has_changed_sibling = rules.is_empty();
    } else if !rules.is_empty() {
        record.missed.pods.insert(text(&stored["metadata"]["name"]).to_owned());
        record.missed.rules.extend(rules);
    }
}

impl Record {
    fn add_verdict(&mut self, verdict: Verdict) {
        self.add_findings(verdict.findings);
        self.add_changes(verdict.changes);
    }

    fn block_by(&mut self, findings: &[Finding]) {
        let denials = findings.iter().filter(|finding| finding.severity == Severity::Deny);
        self.replacement_blocked_by.extend(denials.map(|finding| finding.rule));
    }
}
