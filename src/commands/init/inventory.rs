//! What is installed in the cluster, as far as the caller may list it.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::rbac::v1::{ClusterRole, ClusterRoleBinding, PolicyRule};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::commands::shared::was_allowed;
use crate::inspect::stored::text;
use crate::model::items;
use crate::policy::Policy;
use crate::sources::state::Api;

const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";

#[derive(Default)]
pub struct Inventory {
    /// DaemonSets, Deployments, StatefulSets, and the pods that use their node.
    pub programs: Vec<Program>,
    /// The rules of the ClusterRoles that each service account is bound to in the whole cluster.
    pub cluster_rights: BTreeMap<Account, Vec<Vec<PolicyRule>>>,
    /// The namespaces that have a pod with a GPU request, which is a sign that people work there.
    pub namespaces_with_gpu_pods: BTreeSet<String>,
    /// The resources that the caller may not list.
    pub forbidden: Vec<&'static str>,
}

pub struct Program {
    pub kind: &'static str,
    pub name: String,
    pub account: Account,
    pub images: Vec<String>,
    /// It is privileged, or uses the node's network or files.
    pub uses_node: bool,
    pub lacks_limits: bool,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Account {
    pub namespace: String,
    pub name: String,
}

impl Inventory {
    pub fn read(api: &Api, policy: &Policy) -> anyhow::Result<Self> {
        let (mut found, mut forbidden) = (Self::default(), Vec::new());
        for (kind, plural) in
            [("DaemonSet", "daemonsets"), ("Deployment", "deployments"), ("StatefulSet", "statefulsets")]
        {
            forbidden.extend(each(api, "/apis/apps/v1", plural, |object: Value| {
                found.programs.push(Program::read(kind, &object, &object["spec"]["template"]["spec"]));
            })?);
        }
        forbidden.extend(each(api, "/api/v1", "pods", |pod: Value| {
            let program = Program::read("pod", &pod, &pod["spec"]);
            let limits =
                items(&pod["spec"]["containers"]).iter().filter_map(|it| it["resources"]["limits"].as_object());
            if limits.flatten().any(|(resource, amount)| amount != "0" && policy.gpus.is_gpu(resource)) {
                found.namespaces_with_gpu_pods.insert(program.account.namespace.clone());
            }
            found.programs.extend(Some(program).filter(|program| program.uses_node));
        })?);
        let mut roles = BTreeMap::new();
        forbidden.extend(each(api, RBAC, "clusterroles", |role: ClusterRole| {
            roles.extend(role.metadata.name.zip(role.rules));
        })?);
        forbidden.extend(each(api, RBAC, "clusterrolebindings", |binding: ClusterRoleBinding| {
            for subject in binding.subjects.into_iter().flatten().filter(|subject| subject.kind == "ServiceAccount") {
                let account = Account { namespace: subject.namespace.unwrap_or_default(), name: subject.name };
                found.cluster_rights.entry(account).or_default().extend(roles.get(&binding.role_ref.name).cloned());
            }
        })?);
        Ok(Self { forbidden, ..found })
    }
}

impl Program {
    fn read(kind: &'static str, object: &Value, spec: &Value) -> Self {
        let [namespace, name] = ["namespace", "name"].map(|field| text(&object["metadata"][field]));
        let account = spec["serviceAccountName"].as_str().unwrap_or("default");
        let containers = || items(&spec["containers"]).iter();
        let lacks =
            |container: &Value| ["cpu", "memory"].iter().any(|it| container["resources"]["limits"][it].is_null());
        Self {
            kind,
            name: name.to_owned(),
            account: Account { namespace: namespace.to_owned(), name: account.to_owned() },
            images: containers().filter_map(|container| container["image"].as_str()).map(str::to_owned).collect(),
            uses_node: spec["hostNetwork"] == true
                || items(&spec["volumes"]).iter().any(|volume| volume["hostPath"].is_object())
                || containers().any(|container| container["securityContext"]["privileged"] == true),
            lacks_limits: containers().any(lacks),
        }
    }

    pub fn namespace(&self) -> &str {
        &self.account.namespace
    }

    /// Such as "Deployment argo/workflow-controller".
    pub fn title(&self) -> String {
        format!("{} {}/{}", self.kind, self.namespace(), self.name)
    }
}

impl Account {
    pub fn user(&self) -> String {
        format!("system:serviceaccount:{}:{}", self.namespace, self.name)
    }
}

/// Returns `plural` if the caller may not list them. Objects of another shape are skipped.
fn each<T: DeserializeOwned>(
    api: &Api,
    root: &str,
    plural: &'static str,
    mut visit: impl FnMut(T),
) -> anyhow::Result<Option<&'static str>> {
    let listed =
        api.list(&format!("{root}/{plural}"), |json| serde_json::from_str(json).into_iter().for_each(&mut visit));
    Ok((!was_allowed(listed, plural)?).then_some(plural))
}
