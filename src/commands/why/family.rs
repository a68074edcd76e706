//! Reads the objects that derive from a workload, found by their owner references.

use std::collections::{HashMap, HashSet};

use anyhow::ensure;
use serde_json::{Value, json};

use super::target::may_have_pods;
use crate::cluster::NOT_ENDED;
use crate::commands::shared::was_allowed;
use crate::inspect::Stored;
use crate::inspect::stored::{controller_of, is_being_deleted, text};
use crate::inspect::why::{Family, may_tell_of_refusal};
use crate::model::names::{group_of, resource_name};
use crate::policy::Policy;
use crate::sources::state::{Api, with_fields};

/// A LeaderWorkerSet's workers are four owners away from it.
const MAX_DEPTH: usize = 8;

struct Reader<'a> {
    api: &'a Api,
    policy: &'a Policy,
    root: &'a Stored,
    /// By uid, the objects of the kinds that were listed. They keep no pod template.
    objects: HashMap<String, Value>,
    listed: HashSet<(String, String)>,
    /// The resources that the caller may not list.
    forbidden: Vec<String>,
}

pub fn read(api: &Api, policy: &Policy, root: &Stored) -> anyhow::Result<Family> {
    let objects = HashMap::from([(root.uid().to_owned(), root.object.clone())]);
    let mut reader = Reader { api, policy, root, objects, listed: HashSet::new(), forbidden: Vec::new() };
    let mut family = Family::default();
    for pod in reader.list_core("pods", NOT_ENDED)? {
        if !is_being_deleted(&pod) && reader.owns(&pod, 0)? {
            family.pods.push(Stored::new("", "Pod", pod));
        }
    }
    ensure!(
        !reader.forbidden.iter().any(|it| it == "pods"),
        "you may not list the pods of namespace {}",
        root.namespace
    );
    if root.group == "apps" && matches!(&*root.kind, "Deployment" | "ReplicaSet") {
        reader.read_kind("apps", "ReplicaSet")?;
        for set in Vec::from_iter(reader.objects.values().filter(|it| it["kind"] == "ReplicaSet").cloned()) {
            if set["metadata"]["uid"] == root.uid() || reader.owns(&set, 1)? {
                family.replica_sets.push(set);
            }
        }
    }
    for event in reader.list_core("events", "type=Warning,involvedObject.kind!=Pod")? {
        if may_tell_of_refusal(&event, root, !family.pods.is_empty())
            && let Some(about) = reader.member(&event["involvedObject"], 0)?
        {
            family.events.push((event, about));
        }
    }
    Ok(Family { forbidden: reader.forbidden, ..family })
}

impl Reader<'_> {
    /// The object that `reference` names, if it is the workload or derives from it.
    fn member(&mut self, reference: &Value, depth: usize) -> anyhow::Result<Option<Value>> {
        let [api_version, kind, uid] = ["apiVersion", "kind", "uid"].map(|field| text(&reference[field]));
        if uid == self.root.uid() {
            return Ok(self.objects.get(uid).cloned());
        }
        self.read_kind(group_of(api_version), kind)?;
        match self.objects.get(uid).cloned() {
            Some(object) if depth < MAX_DEPTH && self.owns(&object, depth + 1)? => Ok(Some(object)),
            _ => Ok(None),
        }
    }

    fn owns(&mut self, object: &Value, depth: usize) -> anyhow::Result<bool> {
        controller_of(object).map_or(Ok(false), |owner| Ok(self.member(owner, depth)?.is_some()))
    }

    fn list_core(&mut self, plural: &str, selector: &str) -> anyhow::Result<Vec<Value>> {
        let path = with_fields(&format!("/api/v1/namespaces/{}/{plural}", self.root.namespace), selector);
        self.list("", plural, &path, |object| object)
    }

    fn read_kind(&mut self, group: &str, kind: &str) -> anyhow::Result<()> {
        let mut resources = self.api.resources()?.iter().filter(|resource| may_have_pods(resource, self.policy));
        let Some(resource) = resources.find(|resource| resource.group == group && resource.kind == kind) else {
            return Ok(());
        };
        if self.listed.insert((group.to_owned(), kind.to_owned())) {
            let slim = |mut object: Value| {
                let unused = json!({"kind": kind, "metadata": {"managedFields": null, "annotations": null}, "spec": {"template": null}});
                json_patch::merge(&mut object, &unused);
                object
            };
            for object in self.list(group, &resource.plural, &resource.path(Some(&self.root.namespace)), slim)? {
                self.objects.insert(text(&object["metadata"]["uid"]).to_owned(), object);
            }
        }
        Ok(())
    }

    fn list(
        &mut self,
        group: &str,
        plural: &str,
        path: &str,
        keep: impl Fn(Value) -> Value,
    ) -> anyhow::Result<Vec<Value>> {
        let mut objects = Vec::new();
        if !was_allowed(self.api.list(path, |json| objects.extend(serde_json::from_str(json).map(&keep))), plural)? {
            self.forbidden.push(resource_name(group, plural));
        }
        Ok(objects)
    }
}
