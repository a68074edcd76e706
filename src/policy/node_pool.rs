//! Nodes that the policy describes.

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::cluster::{Labels, Node};
use crate::model::names::{
    ARCH_LABEL, CPU, EPHEMERAL_STORAGE, HOSTNAME_LABEL, MEMORY, OS_LABEL, PODS, is_extended_resource,
};
use crate::model::wording::quoted;
use crate::model::{Effect, Pairs, Path, Quantity, Taint, Text, Word};
use crate::rules::{SettingError, suggestion};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NodePool {
    name: String,
    /// The labels of each node. The system is linux and the architecture amd64 unless they say otherwise.
    #[serde(default)]
    labels: BTreeMap<String, Word>,
    #[serde(default)]
    taints: Vec<PoolTaint>,
    /// What each node has for pods. Any amount of cpu, memory or ephemeral-storage fits unless it is stated.
    #[serde(default)]
    allocatable: BTreeMap<String, Quantity>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct PoolTaint {
    key: String,
    value: Option<Word>,
    effect: Effect,
}

impl NodePool {
    pub fn into_node(self) -> Result<Arc<Node>, SettingError> {
        const NATIVE: [&str; 4] = [CPU, MEMORY, EPHEMERAL_STORAGE, PODS];
        let is_resource =
            |name: &str| NATIVE.contains(&name) || name.starts_with("hugepages-") || is_extended_resource(name);
        if let Some(name) = self.allocatable.keys().find(|name| !is_resource(name)) {
            let problem = format!("unknown resource {}. {}", quoted(name), suggestion(name, &NATIVE));
            return Err(SettingError::new(Path::of("allocatable").key(name.clone()), problem));
        }
        let usual = [(OS_LABEL, "linux"), (ARCH_LABEL, "amd64"), (HOSTNAME_LABEL, &self.name)];
        let written = self.labels.iter().map(|(key, value)| (key.as_str(), value.0.as_str()));
        let labels: Pairs<Text> =
            usual.into_iter().chain(written).map(|(key, value)| (key.into(), value.into())).collect();
        let resources = self.allocatable.iter().map(|(name, amount)| (name.as_str().into(), *amount)).collect();
        let taint = |taint: PoolTaint| Taint {
            key: taint.key.into(),
            value: taint.value.unwrap_or_default().0.into(),
            effect: taint.effect,
        };
        Ok(Arc::new(Node::new(&self.name, Labels::from(&labels), self.taints.into_iter().map(taint), &resources)))
    }
}
