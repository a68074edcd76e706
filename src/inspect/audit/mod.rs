//! What a policy means for the things that a cluster has already.
//!
//! ```text
//! workloads ─▶ folded into their topmost owner ─▶ pods, counted under it ─▶ claims that wait ─▶ Report
//! ```
//!
//! Objects pass through one at a time. What stays is one record a workload.

mod admission;
mod changes;
mod difference;
mod records;
mod running;

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;
use serde_json::Value;

pub use changes::{Change, Missed};
pub use records::{Id, Record, Report, Tally};

use super::stored::{controller_of, end_of, is_being_deleted};
use super::{Case, Gaps, Preview, Requester};
use crate::cluster::Names;
use crate::engine::Phase;
use crate::model::names::resource_name;
use crate::model::reading::{self, Unreadable};
use crate::model::wording::{listed, one_line};
use crate::model::{Json, Pod, WorkloadKind, drop_nulls};

const MAX_OWNER_DEPTH: usize = 8;

/// Whether the cluster's new pods get the changes of the audited policy already.
#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    /// It is a draft, or on trial.
    NotEnforced,
    Enforced,
    /// For each workload, until one of its pods shows that gpuvet gave it just these changes.
    Unknown,
}

/// The objects to audit, which need not fit in memory together.
pub trait Objects {
    /// Hands over the API version and the JSON of each object of a kind. False if the caller may not list them.
    fn each(&self, group: &str, kind: &str, plural: &str, visit: impl FnMut(&str, &str)) -> anyhow::Result<bool>;
}

struct Auditor<'a> {
    stage: Stage,
    preview: &'a Preview,
    gaps: Gaps,
    records: BTreeMap<Id, Record>,
    /// For each workload that was read, the topmost one that it derives from, which may be itself.
    roots: HashMap<Id, Id>,
    errors: Vec<String>,
    /// The resources that the caller may not list.
    forbidden: Vec<String>,
}

pub fn audit(preview: &Preview, source: &impl Objects, stage: Stage) -> anyhow::Result<Report> {
    let (gaps, records, roots, errors, forbidden) = Default::default();
    let mut audit = Auditor { stage, preview, gaps, records, roots, errors, forbidden };
    let mut owners = HashMap::new();
    for kind in &preview.policy().workloads {
        audit.each(source, (&kind.group, &kind.kind, &kind.resource), |audit, id, object| {
            owners.insert(id.clone(), Id::owner_of(&object));
            audit.workload(id, kind, &object);
        })?;
    }
    audit.fold(&owners);
    audit.each(source, ("", "Pod", "pods"), Auditor::pod)?;
    audit.each(source, ("", "PersistentVolumeClaim", "persistentvolumeclaims"), Auditor::claim)?;
    if audit.stage != Stage::Enforced {
        let unproven = audit.records.values_mut().filter(|record| !record.missed.has_changed_sibling);
        unproven.for_each(|record| record.missed = Default::default());
    }
    if !audit.forbidden.is_empty() {
        // Pods first: without them the audit has missed the most.
        audit.forbidden.sort_by_key(|resource| resource != "pods");
        audit.errors.push(format!("You may not list {}.", listed(&audit.forbidden, "and")));
    }
    let notes = preview.notes.iter().cloned().chain(audit.gaps.notes()).collect();
    Ok(Report::new(audit.records.into_values().collect(), notes, audit.errors))
}

impl Auditor<'_> {
    fn each(
        &mut self,
        source: &impl Objects,
        (group, kind, plural): (&str, &str, &str),
        mut visit: impl FnMut(&mut Self, Id, Value),
    ) -> anyhow::Result<()> {
        let is_listed = source.each(group, kind, plural, |api_version, json| {
            // Nobody may hide an object here by nesting its fields deeply.
            let without_deep_parts = |_| reading::tree(Json::text(json)).map(Cow::into_owned);
            let mut object: Value = match serde_json::from_str(json).or_else(without_deep_parts) {
                Ok(object) => object,
                Err(Unreadable { cause, .. }) => {
                    let name = Names::of(json).map(Names::key).unwrap_or_default();
                    return self.errors.push(one_line(format!("{kind} {name} cannot be read: {cause}.")));
                }
            };
            drop_nulls(&mut object);
            object["apiVersion"] = api_version.into();
            let id = Id::of(&object, group, kind);
            if self.preview.is_exempt(&id.namespace) {
                self.gaps.note_exempt(&id.namespace);
            } else {
                visit(self, id, object);
            }
        })?;
        self.forbidden.extend((!is_listed).then(|| resource_name(group, plural)));
        Ok(())
    }

    fn workload(&mut self, id: Id, kind: &WorkloadKind, object: &Value) {
        if !will_make_no_pods(kind, object) {
            let mut record = Record::of(id.clone(), object);
            admission::judge_workload(&mut record, kind, object, self.preview, &mut self.gaps);
            self.records.insert(id, record);
        }
    }

    /// ReplicaSets are reported under their Deployment, and Jobs under their CronJob.
    fn fold(&mut self, owners: &HashMap<Id, Option<Id>>) {
        for id in owners.keys() {
            let above = |id: &&Id| owners.get(*id)?.as_ref().filter(|owner| self.records.contains_key(*owner));
            let line: Vec<&Id> = std::iter::successors(Some(id), above).take(MAX_OWNER_DEPTH).collect();
            // Workloads that own each other are each reported alone.
            let root = line.last().filter(|_| line.len() < MAX_OWNER_DEPTH).unwrap_or(&id);
            self.roots.insert(id.clone(), (*root).clone());
        }
        self.records.retain(|id, _| self.roots[id] == *id);
    }

    fn pod(&mut self, id: Id, object: Value) {
        let is_over = matches!(object["status"]["phase"].as_str(), Some("Succeeded" | "Failed"));
        if is_over || object["metadata"]["annotations"].get("kubernetes.io/config.mirror").is_some() {
            return;
        }
        let pod = match Pod::deserialize(&object) {
            Ok(pod) => pod,
            Err(error) => return self.errors.push(one_line(format!("{id} cannot be read: {error}."))),
        };
        let owner = Id::owner_of(&object);
        let root = owner.as_ref().and_then(|owner| self.roots.get(owner)).filter(|it| self.records.contains_key(*it));
        let has_judged_workload = root.is_some();
        let first = match (root, owner) {
            (Some(root), _) => Record::of(root.clone(), &Value::Null),
            (None, Some(owner)) => Record::of_owner(owner, &object),
            (None, None) => Record::of(id, &object),
        };
        let record = self.records.entry(first.id.clone()).or_insert(first);
        record.pods += 1;
        if !has_judged_workload {
            admission::judge_pod(record, &object, &pod.metadata, self.preview, &mut self.gaps);
        }
        if self.stage != Stage::NotEnforced && changes::is_replaceable(&pod.metadata, self.preview.policy()) {
            admission::find_missed_changes(record, &object, self.preview, self.stage);
        }
        if !pod.spec.node_name.is_empty() || object["status"]["phase"] == "Running" {
            self.preview.with_pod(&pod, |cx| running::inspect(record, &pod, cx, &mut self.gaps));
        }
    }

    fn claim(&mut self, id: Id, object: Value) {
        // A snapshot of 0.1.0 has the phase of a claim, but not what it asks for.
        let is_trimmed = object["spec"]["resources"].is_null();
        if is_trimmed || object["status"]["phase"].as_str().is_some_and(|phase| phase != "Pending") {
            return;
        }
        let requester = &Requester::default();
        let (kind, namespace) = (&*id.kind, &*id.namespace);
        // The API server has filled in its class already.
        let case = Case { group: "", kind, namespace, object: &object, requester, phase: Phase::Validate };
        let mut record = Record::of(id.clone(), &object);
        record.add_findings(self.preview.judge(case, &mut self.gaps).findings);
        self.records.insert(id, record);
    }
}

/// Finished, being deleted, or a Deployment's old revision.
fn will_make_no_pods(kind: &WorkloadKind, object: &Value) -> bool {
    let is_old_revision =
        kind.is("apps", "ReplicaSet") && object["spec"]["replicas"] == 0 && controller_of(object).is_some();
    is_old_revision || is_being_deleted(object) || end_of(object).is_some()
}
