//! How gpuvet is set up: its policy, and the namespaces that its webhooks are not registered for.

use std::path::Path;
use std::sync::Arc;

use anyhow::Context;
use serde_json::Value;

use crate::inspect::ExistenceCheck;
use crate::model::items;
use crate::model::names::{NAMESPACE_NAME_LABEL, is_object_name};
use crate::policy::{Policy, Prometheus};
use crate::sources::files::{MAX_MANIFEST_BYTES, name_of, read_bytes};
use crate::sources::state::Api;
use crate::yaml::{self, Dialect};

/// As in `manifests/webhooks.yaml`, as globs.
pub const UNGUARDED_NAMESPACES: [&str; 27] = [
    "gpuvet-system",
    "kube-system",
    "cert-manager",
    "cattle-system",
    "calico-apiserver",
    "calico-system",
    "cilium",
    "kube-flannel",
    "metallb-system",
    "tigera-operator",
    "longhorn-system",
    "openebs",
    "rook-ceph",
    "dra-driver-nvidia-gpu",
    "gpu-feature-discovery",
    "gpu-operator",
    "gpu-operator-resources",
    "kube-amd-gpu",
    "network-operator",
    "node-feature-discovery",
    "nvidia-device-plugin",
    "nvidia-dra-driver",
    "nvidia-dra-driver-gpu",
    "nvidia-gpu-operator",
    "nvidia-network-operator",
    "openshift-*",
    "gke-managed-*",
];

const DEFAULT_NAMESPACE: &str = "gpuvet-system";
pub const POLICY_CONFIG_MAP: &str = "gpuvet-policy";
pub const POLICY_KEY: &str = "policy.yaml";
const REGISTRATION: &str = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/gpuvet";

#[derive(Clone)]
pub struct Install {
    pub policy: Arc<Policy>,
    pub unguarded_namespaces: Vec<String>,
    /// With the rights of the caller, if there is a cluster.
    pub existence_check: Option<ExistenceCheck>,
    /// Say which policy is used, where the reader might expect another.
    pub notes: Vec<String>,
    /// The cluster has gpuvet's webhooks, and the caller may see that.
    pub is_registered: bool,
    /// The cluster may have a policy, but the caller may not read it.
    pub is_policy_hidden: bool,
    /// `None` for the built-in policy.
    text: Option<Vec<u8>>,
    name: Option<String>,
    is_from_file: bool,
}

impl Install {
    /// The policy is that of `file`, else the cluster's if the caller may read it, else the built-in one.
    pub fn find(file: Option<&Path>, api: Option<&Api>) -> anyhow::Result<Self> {
        let (mut notes, mut is_policy_hidden) = (Vec::new(), false);
        let registration: Option<Value> = api.and_then(|api| api.get_as(REGISTRATION).ok());
        let written = match (file, api) {
            (Some(file), _) => {
                let name = name_of(file);
                Some((read_bytes(file, MAX_MANIFEST_BYTES).with_context(|| format!("cannot read {name}"))?, name))
            }
            (None, Some(api)) => {
                let namespace = registration.as_ref().and_then(namespace_of).unwrap_or(DEFAULT_NAMESPACE);
                match installed_policy(api, namespace)? {
                    Installed::Policy(text, name) => Some((text, name)),
                    lack => {
                        is_policy_hidden = matches!(lack, Installed::Forbidden);
                        let reason = if is_policy_hidden {
                            "You may not read the cluster's policy"
                        } else {
                            "The cluster has no policy"
                        };
                        notes.push(format!(
                            "{reason} in {namespace}, so the built-in one is used. Name another with --policy."
                        ));
                        None
                    }
                }
            }
            (None, None) => None,
        };
        let policy = match &written {
            Some((text, name)) => Policy::parse(text).with_context(|| format!("{name} is not a valid policy"))?,
            None => Policy::default(),
        };
        let registered = registration.as_ref().map(excluded_by);
        let unguarded_namespaces = registered.unwrap_or_else(|| UNGUARDED_NAMESPACES.map(str::to_owned).into());
        let (text, name) = written.unzip();
        Ok(Self {
            policy: Arc::new(policy),
            unguarded_namespaces,
            existence_check: api.map(Api::existence_check),
            notes,
            is_registered: registration.is_some(),
            is_policy_hidden,
            text,
            name,
            is_from_file: file.is_some(),
        })
    }

    /// A policy from the cluster names files in gpuvet's pod. It must not make a command send one of this machine's.
    pub fn prometheus(&self) -> Option<Prometheus> {
        let prometheus = self.policy.prometheus.clone()?;
        Some(if self.is_from_file { prometheus } else { Prometheus { token_file: None, ca_file: None, ..prometheus } })
    }

    pub fn is_built_in(&self) -> bool {
        self.text.is_none()
    }

    /// Whether the two differ in no more than comments, layout and the order of keys.
    pub fn has_policy_of(&self, other: &Self) -> bool {
        self.tree() == other.tree()
    }

    /// The policy as it is written. Its text is valid, so only the built-in one has none.
    fn tree(&self) -> Option<Value> {
        Some(yaml::load(&yaml::decode(self.text.as_ref()?).ok()?, Dialect::Literal).ok()?.pop()?.value)
    }

    /// For a report that is read apart from its command line.
    pub fn naming_its_policy(mut self) -> Self {
        self.notes.splice(..0, self.name.iter().map(|name| format!("The policy is {name}.")));
        self
    }

    /// Takes `maxMode` away, to show what ending a trial would do.
    pub fn uncapped(mut self) -> anyhow::Result<Self> {
        let Some(mut policy) = self.tree() else { return Ok(self) };
        let cap = policy.as_object_mut().and_then(|policy| policy.remove("maxMode"));
        if cap.is_some_and(|cap| !cap.is_null() && cap != "enforce") {
            self.policy = Arc::new(Policy::parse(policy.to_string().as_bytes())?);
            self.notes.push("The policy's maxMode is set aside: this is what enforcing it would do.".to_owned());
        }
        Ok(self)
    }
}

enum Installed {
    /// Its text, and its name in messages.
    Policy(Vec<u8>, String),
    Absent,
    Forbidden,
}

fn installed_policy(api: &Api, namespace: &str) -> anyhow::Result<Installed> {
    let name = format!("the ConfigMap {namespace}/{POLICY_CONFIG_MAP}");
    match api.get_as::<Value>(&format!("/api/v1/namespaces/{namespace}/configmaps/{POLICY_CONFIG_MAP}")) {
        Ok(map) => {
            Ok(map["data"][POLICY_KEY].as_str().map_or(Installed::Absent, |text| Installed::Policy(text.into(), name)))
        }
        Err(error) if error.code() == Some(404) => Ok(Installed::Absent),
        Err(error) if error.code() == Some(403) => Ok(Installed::Forbidden),
        Err(error) => Err(error).context(format!("cannot read {name}")),
    }
}

/// Where gpuvet is installed. Only an admin can write the registration, while anybody can name a ConfigMap.
fn namespace_of(registration: &Value) -> Option<&str> {
    let webhooks = || items(&registration["webhooks"]).iter();
    let guarded = webhooks().find_map(|it| it["namespaceSelector"]["matchLabels"][NAMESPACE_NAME_LABEL].as_str());
    let served = webhooks().find_map(|webhook| webhook["clientConfig"]["service"]["namespace"].as_str());
    served.or(guarded).filter(|name| is_object_name(name))
}

/// The names in the first webhook's selector, and a glob for each prefix in its condition.
fn excluded_by(registration: &Value) -> Vec<String> {
    let webhook = &registration["webhooks"][0];
    let expressions = items(&webhook["namespaceSelector"]["matchExpressions"]);
    let by_name = expressions.iter().filter(|it| it["key"] == NAMESPACE_NAME_LABEL && it["operator"] == "NotIn");
    let names = by_name.flat_map(|expression| items(&expression["values"]));
    let prefixes = items(&webhook["matchConditions"]).iter().filter_map(|condition| {
        condition["expression"].as_str()?.strip_prefix("!request.namespace.matches('^(")?.strip_suffix(")')")
    });
    let globs = prefixes.flat_map(|prefixes| prefixes.split('|')).map(|prefix| format!("{prefix}*"));
    names.filter_map(|name| name.as_str().map(str::to_owned)).chain(globs).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_unguarded_namespaces_are_those_of_the_shipped_registration() {
        let list = yaml::load(include_str!("../../manifests/webhooks.yaml"), Dialect::Kubectl).unwrap().remove(0).value;
        assert_eq!(excluded_by(&list["items"][1]), UNGUARDED_NAMESPACES);
        assert_eq!(namespace_of(&list["items"][1]), Some(DEFAULT_NAMESPACE));
    }
}
