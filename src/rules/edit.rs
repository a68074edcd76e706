//! The changes that a rule can ask for.

use serde_json::Value;

use crate::model::wording::listed;
use crate::model::{NodeTerm, Path, Pod, PreferredTerm, Quantity, ResourceList, Slot, Toleration};

pub enum Edit {
    /// In the limits and requests of every container.
    RenameResource {
        from: &'static str,
        to: String,
    },
    AddLimit {
        container: Slot,
        resource: &'static str,
        amount: Quantity,
    },
    /// Replaces both amounts.
    SetResource {
        container: Slot,
        resource: &'static str,
        limit: Quantity,
        request: Quantity,
    },
    AddToleration(Toleration<'static>),
    AddEnv {
        container: Slot,
        name: String,
        value: String,
    },
    ReplaceEnv {
        container: Slot,
        index: usize,
        value: &'static str,
    },
    /// Of several in one container, the last comes first, so that the indexes of the others hold.
    RemoveEnv {
        container: Slot,
        index: usize,
    },
    /// Each required term is narrowed to the nodes that also match one of these.
    RequireNodes(Vec<NodeTerm<'static>>),
    PreferNodes(PreferredTerm<'static>),
    AddPullSecret(String),
    MountMemory {
        container: Slot,
        volume: String,
        path: &'static str,
        size: Quantity,
    },
    SetDeadline {
        seconds: i64,
    },
    AddEntry {
        map: PodMap,
        key: String,
        value: String,
    },
    SetRuntimeClass {
        name: String,
        overhead: Option<ResourceList<'static>>,
    },
    SetPriorityClass {
        name: String,
        /// Its priority and preemption policy. If they are not known, the API server fills them in.
        derived: Option<(i64, String)>,
    },
    AddVolume(Value),
    AddMount {
        container: Slot,
        mount: Value,
    },
}

#[derive(Clone, Copy)]
pub enum PodMap {
    Labels,
    Annotations,
    NodeSelector,
}

impl PodMap {
    pub fn path(self) -> Path {
        Path::of(match self {
            Self::Labels => "metadata.labels",
            Self::Annotations => "metadata.annotations",
            Self::NodeSelector => "spec.nodeSelector",
        })
    }
}

impl Edit {
    pub fn container(&self) -> Option<Slot> {
        match self {
            Self::AddLimit { container, .. }
            | Self::SetResource { container, .. }
            | Self::AddEnv { container, .. }
            | Self::AddMount { container, .. }
            | Self::ReplaceEnv { container, .. }
            | Self::RemoveEnv { container, .. }
            | Self::MountMemory { container, .. } => Some(*container),
            _ => None,
        }
    }

    /// The place in `pod` that a message about the edit points at.
    pub fn path(&self, pod: &Pod) -> Path {
        match self {
            Self::RenameResource { from, .. } => {
                let asking = pod.containers().find(|(_, container)| container.resources.mentions(from));
                asking.map_or_else(|| Path::of("spec"), |(slot, _)| slot.path().key("resources"))
            }
            Self::ReplaceEnv { container, index, .. } | Self::RemoveEnv { container, index } => {
                container.path().key("env").index(*index)
            }
            Self::AddLimit { container, .. }
            | Self::SetResource { container, .. }
            | Self::AddEnv { container, .. }
            | Self::AddMount { container, .. }
            | Self::MountMemory { container, .. } => container.path(),
            Self::AddToleration(_) => Path::of("spec.tolerations"),
            Self::RequireNodes(_) | Self::PreferNodes(_) => Path::of("spec.affinity"),
            Self::AddEntry { map, .. } => map.path(),
            Self::SetRuntimeClass { .. } => Path::of("spec.runtimeClassName"),
            Self::SetPriorityClass { .. } => Path::of("spec.priorityClassName"),
            Self::AddVolume(_) => Path::of("spec.volumes"),
            Self::AddPullSecret(_) => Path::of("spec.imagePullSecrets"),
            Self::SetDeadline { .. } => Path::of("spec.activeDeadlineSeconds"),
        }
    }

    /// What is done, to follow "gpuvet". The present tense suits a Pod that is changed and a template whose pods will be.
    pub fn doing(&self, pod: &Pod) -> String {
        self.action(pod).replacen(' ', "s ", 1)
    }

    /// What is done, to follow "gpuvet would". It starts with a regular verb.
    pub fn action(&self, pod: &Pod) -> String {
        let title = |slot: &Slot| pod.container(*slot).title();
        let term = |term: &NodeTerm| listed(term.match_expressions.iter().chain(&term.match_fields), "and");
        match self {
            Self::RenameResource { from, to } => format!("rename {from} to {to}"),
            Self::AddLimit { container, resource, amount } => {
                format!("give {} resources.limits.{resource}: {amount}", title(container))
            }
            Self::SetResource { container, resource, limit, request } => {
                format!("give {} a {resource} limit of {limit}, with a request of {request}", title(container))
            }
            Self::AddToleration(toleration) => format!("add the toleration {toleration}"),
            // The policy's values stay out of logs, like anybody else's.
            Self::AddEnv { container, name, value } if value != "void" => format!("set {name} in {}", title(container)),
            Self::AddEnv { container, name, .. } => format!("set {name} to void in {}", title(container)),
            Self::ReplaceEnv { value, .. } => format!("set it to {value}"),
            Self::RemoveEnv { .. } => "remove it".to_owned(),
            Self::RequireNodes(terms) => format!("require nodes with {}", listed(terms.iter().map(term), "or with")),
            Self::PreferNodes(preferred) => format!("prefer nodes with {}", term(&preferred.preference)),
            Self::AddEntry { map, key, .. } => format!("add {key} to {}", map.path()),
            Self::SetRuntimeClass { name, .. } => format!("set runtimeClassName to {name}"),
            Self::SetPriorityClass { name, .. } => format!("set priorityClassName to {name}"),
            Self::AddVolume(volume) => format!("add the volume {}", volume["name"]),
            Self::AddMount { container, mount } => {
                format!("mount {} at {} in {}", mount["name"], mount["mountPath"], title(container))
            }
            Self::AddPullSecret(name) => format!("add the pull secret {name}"),
            Self::MountMemory { container, path, size, .. } => {
                format!("mount {size} of memory at {path} in {}", title(container))
            }
            Self::SetDeadline { seconds } => format!("set activeDeadlineSeconds to {seconds}"),
        }
    }
}
