//! What `why` knows of the cluster, read once for all the pods that it explains.

use super::{Cause, Diagnosis, Related, Stored};
use crate::engine::{Finding, Phase};
use crate::inspect::{Case, Gaps, Preview, Requester};
use crate::rules::Weight;

pub struct Inspector<'a> {
    pub preview: &'a Preview,
    pub related: &'a Related,
    /// Without the policy, gpuvet cannot tell what it would add to a template's pods.
    pub knows_policy: bool,
}

impl Inspector<'_> {
    /// What the rules would say if a user applied the object now.
    pub fn findings(&self, stored: &Stored) -> Vec<Finding> {
        let Stored { group, kind, namespace, object, .. } = stored;
        let phase = if stored.is_pod() { Phase::Validate } else { Phase::Offline };
        let case = Case { group, kind, namespace, object, requester: &Requester::default(), phase };
        self.preview.judge(case, &mut Gaps::default()).findings
    }
}

/// The diagnosis if `rule` has proved that the object cannot run.
pub fn never(findings: &[Finding], rule: &str, summary: &str) -> Option<Diagnosis> {
    let is_proof =
        |finding: &&Finding| finding.rule == rule && matches!(finding.weight, Weight::Violation | Weight::Pending);
    let details: Vec<String> = findings.iter().filter(is_proof).map(Finding::to_string).collect();
    (!details.is_empty()).then(|| Diagnosis::of(Cause::Never, format!("can never run: {summary}"), details))
}
