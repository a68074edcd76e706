//! Asks every rule what a pod that is on a node may be doing there, whatever the rule's mode.

use super::Record;
use super::records::add_once;
use crate::inspect::Gaps;
use crate::inspect::preview::rule_in;
use crate::model::Pod;
use crate::rules::{self, Context, Finding, Notes, Severity, Weight};

pub fn inspect(record: &mut Record, pod: &Pod, cx: &Context, gaps: &mut Gaps) {
    let has_gpus = may_have_gpus(&pod.spec.node_name, cx);
    let mut exposures: Vec<Finding> = Vec::new();
    for id in rules::ALL.iter().map(|rule| rule.id) {
        let (rule, mut notes) = (rule_in(cx, id), Notes::default());
        if has_gpus {
            rule.find_exposures(pod, cx, &mut notes);
        }
        for finding in notes.diagnostics.drain(..) {
            // Where two rules find the same field, the later one is the one that would deny it.
            exposures.retain(|earlier| earlier.path != finding.path);
            let severity = if finding.weight == Weight::Advice { Severity::Audit } else { Severity::Warn };
            exposures.push(finding.by(id, severity));
        }
        rule.find_overruns(pod, cx, &mut notes);
        for finding in notes.diagnostics {
            add_once(&mut record.overruns, finding.by(id, Severity::Warn));
        }
        notes.unknown.iter().for_each(|read| gaps.note_unjudged(id, read.kind));
    }
    exposures.into_iter().for_each(|finding| add_once(&mut record.exposures, finding));
}

/// From a device plugin or through DRA. A node that is not known may have them.
fn may_have_gpus(node_name: &str, cx: &Context) -> bool {
    cx.fleet.live_node(node_name).is_none() || !cx.nodes_with_other_gpus(None, &cx.fleet.named(node_name)).is_clear()
}
