//! The engine's answer.

use json_patch::PatchOperation;

use super::report::{Found, Report, Source};
use super::{Diagnostic, Finding, Request, Severity, World};
use crate::cluster::{Holder, Kind, LiveRead};
use crate::model::Path;
use crate::model::reading::Unreadable;
use crate::model::wording::clipped;
use crate::rules::{Concern, ImageLookup, Mode};

/// Stands where a rule's id would, for an object that cannot be understood.
const UNREADABLE: &str = "unreadable";

#[derive(Default)]
pub struct Verdict {
    pub findings: Vec<Finding>,
    /// For a template, or a Pod from a file, this is against the object after the API server's defaulting.
    /// In [`super::Phase::Validate`] it is empty.
    pub patch: Vec<PatchOperation>,
    /// The rules that the patch comes from.
    pub applied: Vec<&'static str>,
    /// In [`super::Phase::Offline`], each edit of the patch in words that follow "gpuvet would".
    pub changes: Vec<Finding>,
    /// What a stale cache could have wrong, in order. Whoever can ask the API server should, and then judge again.
    pub live_reads: Vec<LiveRead>,
    /// Those of `live_reads` that can decide a denial or a patch. The others can only change a warning.
    pub decisive_reads: Vec<LiveRead>,
    /// The images whose facts could change it. Whoever can ask their registries should, and then judge again.
    pub images: Vec<ImageLookup>,
    /// Those under whose enforced limits the pod was counted. Whoever knows what else they were granted should judge again.
    pub holders: Vec<Holder>,
    /// Rules that were skipped, and the state that they lacked.
    pub unjudged: Vec<(&'static str, Kind)>,
}

impl Verdict {
    pub fn is_allowed(&self) -> bool {
        self.findings.iter().all(|finding| finding.severity != Severity::Deny)
    }

    /// Denies, unless a trial has capped every rule.
    pub(super) fn unreadable(Unreadable { path, cause }: &Unreadable, mode: Mode) -> Self {
        let problem = format!("gpuvet cannot understand this: {}", clipped(cause, 300));
        let finding = Finding { mode, ..Diagnostic::new(path.clone(), problem, "").by(UNREADABLE, Severity::of(mode)) };
        Self { findings: (mode != Mode::Off).then_some(finding).into_iter().collect(), ..Self::default() }
    }

    fn ask(&mut self, read: LiveRead, is_decisive: bool) {
        self.decisive_reads.extend(is_decisive.then(|| read.clone()));
        self.live_reads.push(read);
    }
}

impl Report {
    pub fn into_verdict(self, world: &World, request: &Request) -> Verdict {
        let is_unanswered = |read: &LiveRead| request.unanswered.binary_search(read).is_ok();
        let is_unavailable = |read: &LiveRead| world.cluster.is_unavailable(read.kind);
        let mut verdict = self.verdict;
        // Other labels could have given the namespace other rules.
        let reads_labels = !request.namespace.is_empty() && world.policy.reads_namespace_labels(request.now);
        let namespace = reads_labels.then(|| Kind::Namespace.named(request.namespace));
        let is_unknown =
            || world.cluster.namespace_labels(request.namespace).is_none() || world.cluster.namespaces.is_stale();
        if let Some(read) = namespace.clone().filter(|_| is_unknown()) {
            verdict.ask(read, true);
        }
        let mut unknown = self.unknown;
        for (by, read) in self.stale_inputs.into_iter().filter(|(_, read)| !is_unavailable(read)) {
            // The rule took it for absent, and a tenant can make an object that gpuvet cannot read.
            if read.name.is_some() && world.cluster.has_unknown_object_in(&read, request.namespace) {
                unknown.push((by, read));
            } else {
                verdict.ask(read, by.mode == Mode::Enforce);
            }
        }
        for Found { by, severity, mut diagnostic } in self.found {
            let (is_denial, mut inputs) = (severity == Severity::Deny, std::mem::take(&mut diagnostic.stale_inputs));
            let mut finding = Finding { mode: by.mode, ..diagnostic.by(by.rule.id, severity) };
            inputs.retain(|read| !is_unavailable(read));
            inputs.extend(namespace.clone().filter(|_| is_denial));
            if inputs.iter().any(is_unanswered) {
                mark_unconfirmed(&mut finding, by.rule.concern);
            }
            inputs.into_iter().for_each(|read| verdict.ask(read, is_denial));
            verdict.findings.push(finding);
        }
        for (by, read) in unknown {
            // The log and the metrics tell the admin of such a kind. A user can do nothing about it.
            let is_skipped = is_unavailable(&read) && by.rule.concern == Concern::Feasibility;
            let lack = (by.rule.id, read.kind);
            if !verdict.unjudged.contains(&lack) {
                verdict.unjudged.push(lack);
                verdict.findings.extend((is_unanswered(&read) && !is_skipped).then(|| not_checked(by, read.kind)));
            }
            if !is_skipped {
                verdict.ask(read, by.mode == Mode::Enforce);
            }
        }
        for reads in [&mut verdict.live_reads, &mut verdict.decisive_reads] {
            reads.sort();
            reads.dedup();
        }
        verdict
    }
}

fn mark_unconfirmed(finding: &mut Finding, concern: Concern) {
    if concern == Concern::Feasibility {
        finding.severity = finding.severity.min(Severity::Warn);
        finding.problem.insert_str(0, "could not be confirmed: ");
    } else if finding.severity == Severity::Deny {
        let retry = "If the cluster has just changed, retry: its state could not be confirmed.";
        finding.advice = format!("{} {retry}", finding.advice).trim_start().to_owned();
    }
}

fn not_checked(by: Source, kind: Kind) -> Finding {
    let severity = Severity::of(if by.rule.concern == Concern::Permission { by.mode } else { by.mode.min(Mode::Warn) });
    let advice = if severity == Severity::Deny { "Retry in a moment." } else { "" };
    let problem = format!("not checked, since gpuvet cannot read the cluster's {}", kind.plural());
    Finding { mode: by.mode, ..Diagnostic::new(Path::default(), problem, advice).by(by.rule.id, severity) }
}
