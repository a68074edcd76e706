//! What one policy finds and another does not.

use super::{Missed, Record, Report};
use crate::engine::{Finding, Severity};
use crate::inspect::Preview;

impl Report {
    /// `other` is what `policy` has found. A finding that only has other words or numbers is no difference.
    pub fn without(&self, other: &Self, policy: &Preview) -> Self {
        let rest = |record: &Record| match other.records.binary_search_by(|known| known.id.cmp(&record.id)) {
            Ok(at) => Some(record.without(&other.records[at])),
            Err(_) if policy.is_exempt(&record.id.namespace) => Some(record.without(&Record::default())),
            // It was created or deleted between the two lists.
            Err(_) => None,
        };
        Self::new(self.records.iter().filter_map(rest).collect(), self.notes.clone(), self.errors.clone())
    }
}

impl Record {
    fn without(&self, other: &Self) -> Self {
        let rest = |own: &[Finding], others: &[Finding]| -> Vec<Finding> {
            let is_same = |a: &Finding, b: &Finding| (a.rule, a.severity, &a.path) == (b.rule, b.severity, &b.path);
            own.iter().filter(|finding| !others.iter().any(|known| is_same(finding, known))).cloned().collect()
        };
        let findings = rest(&self.findings, &other.findings);
        Self {
            api_version: self.api_version.clone(),
            id: self.id.clone(),
            uid: self.uid.clone(),
            pods: self.pods,
            allowed: findings.iter().all(|finding| finding.severity != Severity::Deny),
            findings,
            replacement_blocked_by: &self.replacement_blocked_by - &other.replacement_blocked_by,
            exposures: rest(&self.exposures, &other.exposures),
            overruns: rest(&self.overruns, &other.overruns),
            changes: self.changes.iter().filter(|change| !other.changes.contains(change)).cloned().collect(),
            missed: Missed::default(),
        }
    }
}
