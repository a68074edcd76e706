//! What an audit finds. These types are its JSON output.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::Serialize;
use serde_json::Value;

use super::changes::{Change, Missed};
use crate::engine::{Finding, Severity};
use crate::inspect::stored::controller_of;
use crate::model::names::group_of;
use crate::model::wording::one_line;

/// The pods of one owner can differ without end.
const MAX_FINDINGS: usize = 100;

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Id {
    pub namespace: String,
    pub kind: String,
    pub name: String,
    #[serde(skip)]
    pub group: String,
}

/// One workload with all that derives from it, one bare pod, or one claim.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub api_version: String,
    #[serde(flatten)]
    pub id: Id,
    #[serde(skip)]
    pub uid: Option<String>,
    pub pods: usize,
    /// Whether it would be admitted if it were created again.
    pub allowed: bool,
    pub findings: Vec<Finding>,
    /// The rules that would deny its controller a new pod.
    pub replacement_blocked_by: BTreeSet<&'static str>,
    /// How its pods may see GPUs that they did not request.
    pub exposures: Vec<Finding>,
    /// What its pods hold beyond a reservation or a limit.
    pub overruns: Vec<Finding>,
    /// What gpuvet would change in each new pod.
    #[serde(skip)]
    pub changes: Vec<Change>,
    #[serde(skip)]
    pub missed: Missed,
}

/// How many records have a finding of one rule in one namespace, each under its worst severity.
#[derive(Default, Serialize)]
pub struct Tally {
    pub rule: &'static str,
    pub namespace: String,
    pub deny: usize,
    pub warn: usize,
    pub audit: usize,
}

pub struct Report {
    pub records: Vec<Record>,
    pub tallies: Vec<Tally>,
    pub notes: Vec<String>,
    /// What the audit has missed.
    pub errors: Vec<String>,
}

impl Id {
    pub(super) fn of(object: &Value, group: &str, kind: &str) -> Self {
        let (namespace, name) = (text(&object["metadata"]["namespace"]), text(&object["metadata"]["name"]));
        Self { namespace, kind: kind.to_owned(), name, group: group.to_owned() }
    }

    pub(super) fn owner_of(object: &Value) -> Option<Self> {
        let (owner, namespace) = (controller_of(object)?, text(&object["metadata"]["namespace"]));
        let group = group_of(&text(&owner["apiVersion"])).to_owned();
        Some(Self { namespace, kind: text(&owner["kind"]), name: text(&owner["name"]), group })
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}/{}", self.kind, self.namespace, self.name)
    }
}

impl Record {
    pub(super) fn of(id: Id, object: &Value) -> Self {
        Self::new(id, &object["apiVersion"], &object["metadata"]["uid"])
    }

    /// For an owner that is known only from `pod`. A ReplicaSet's name tells its Deployment.
    pub(super) fn of_owner(id: Id, pod: &Value) -> Self {
        let owner = controller_of(pod).unwrap_or(&Value::Null);
        let hash = pod["metadata"]["labels"]["pod-template-hash"].as_str().filter(|_| id.kind == "ReplicaSet");
        match hash.and_then(|hash| id.name.strip_suffix(hash)?.strip_suffix('-')).map(str::to_owned) {
            Some(name) => Self::new(Id { kind: "Deployment".into(), name, ..id }, &owner["apiVersion"], &Value::Null),
            None => Self::new(id, &owner["apiVersion"], &owner["uid"]),
        }
    }

    fn new(id: Id, api_version: &Value, uid: &Value) -> Self {
        let (api_version, uid) = (text(api_version), uid.is_string().then(|| text(uid)));
        Self { api_version, id, uid, allowed: true, ..Self::default() }
    }

    pub fn is_clean(&self) -> bool {
        self.findings.is_empty() && self.exposures.is_empty() && self.overruns.is_empty()
    }

    pub(super) fn add_findings(&mut self, findings: Vec<Finding>) {
        for finding in findings {
            self.allowed &= finding.severity != Severity::Deny;
            add_once(&mut self.findings, finding);
        }
    }
}

pub(super) fn add_once(findings: &mut Vec<Finding>, new: Finding) {
    let is_alike = |old: &Finding| (old.rule, old.severity) == (new.rule, new.severity);
    let is_same = |old: &Finding| is_alike(old) && (&old.path, &old.problem) == (&new.path, &new.problem);
    if !findings.iter().any(is_same) && (findings.len() < MAX_FINDINGS || !findings.iter().any(is_alike)) {
        findings.push(new);
    }
}

impl Report {
    pub(super) fn new(records: Vec<Record>, notes: Vec<String>, errors: Vec<String>) -> Self {
        let mut tallies: BTreeMap<(&str, &str), Tally> = BTreeMap::new();
        for record in &records {
            let mut worst: BTreeMap<&'static str, Severity> = BTreeMap::new();
            for &Finding { rule, severity, .. } in &record.findings {
                worst.entry(rule).and_modify(|held| *held = severity.max(*held)).or_insert(severity);
            }
            for (rule, severity) in worst {
                let namespace = &record.id.namespace;
                let first = || Tally { rule, namespace: namespace.clone(), ..Tally::default() };
                let tally = tallies.entry((rule, namespace)).or_insert_with(first);
                *match severity {
                    Severity::Deny => &mut tally.deny,
                    Severity::Warn => &mut tally.warn,
                    Severity::Audit => &mut tally.audit,
                } += 1;
            }
        }
        Self { tallies: tallies.into_values().collect(), records, notes, errors }
    }

    pub fn count(&self, holds: impl Fn(&Record) -> bool) -> usize {
        self.records.iter().filter(|record| holds(record)).count()
    }

    pub fn pods(&self) -> usize {
        self.records.iter().map(|record| record.pods).sum()
    }
}

/// The API server takes any text for the kind and the name of an owner, and a dump may hold anything.
fn text(value: &Value) -> String {
    one_line(value.as_str().unwrap_or_default().to_owned())
}
