//! The changes that a pod's author can be advised to make.

use internment::ArcIntern;

use crate::cluster::{Cluster, Fact, Kind, ResourceClaim, ResourceClaimTemplate, key_of};
use crate::model::names::ARCH_LABEL;
use crate::model::wording::clipped;
use crate::model::{Container, NodeSelector, Operator, Pod, Quantity, Requirement, Resources, Taint, Text, Toleration};
use crate::rules::Context;

#[derive(Clone)]
pub enum Fix {
    Rename {
        from: String,
        to: String,
        is_typo: bool,
    },
    /// A rename, together with the node selector that keeps the GPU product.
    RequestProduct {
        from: String,
        to: String,
        key: String,
        value: String,
    },
    /// One of this resource for the first container.
    AddGpu(String),
    /// The pod's total.
    Lower {
        resource: String,
        to: Quantity,
    },
    Raise {
        resource: String,
        to: Quantity,
    },
    RemoveRequest(String),
    Select {
        from: Choice,
        key: String,
        value: String,
        is_typo: bool,
    },
    Unselect(Choice),
    SelectArm64,
    RemoveAffinity,
    NodeName(Option<String>),
    Tolerate {
        taint: Taint,
        is_set_aside: bool,
    },
    TopologyKey {
        from: String,
        to: Option<String>,
    },
    /// In the last alternative of one request of a claim or template.
    DeviceCount {
        kind: Kind,
        name: String,
        request: usize,
        to: usize,
    },
}

/// An entry of the node selector, or a requirement of the node affinity.
#[derive(Clone, PartialEq)]
pub struct Choice {
    pub requirement: Requirement<'static>,
    pub is_selector: bool,
}

/// How far a fix is from what the author meant.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Distance {
    Typo,
    Change,
    LastResort,
}

impl Choice {
    pub fn selector(key: &str, value: &str) -> Self {
        Self { requirement: Requirement::new(key, Operator::In, [value]), is_selector: true }
    }

    pub fn affinity(requirement: &Requirement) -> Self {
        Self { requirement: requirement.owned(), is_selector: false }
    }

    fn replace(&self, pod: &mut Pod, label: Option<(&str, &str)>) {
        if self.is_selector {
            pod.spec.node_selector.remove(&self.requirement.key);
            if let Some((key, value)) = label {
                pod.spec.node_selector.insert(key.to_owned().into(), value.to_owned().into());
            }
            return;
        }
        let Some(required) = required_affinity(pod) else { return };
        let mut allows_any_node = false;
        for term in required.iter_mut().flat_map(|it| &mut it.terms) {
            if term.match_expressions.contains(&self.requirement) {
                term.match_expressions.retain(|it| *it != self.requirement);
                term.match_expressions.extend(label.map(|(key, value)| Requirement::new(key, Operator::In, [value])));
                allows_any_node |= term.is_empty();
            }
        }
        required.take_if(|_| allows_any_node);
    }
}

impl Fix {
    pub fn distance(&self) -> Distance {
        match self {
            Self::Rename { is_typo: true, .. }
            | Self::RequestProduct { .. }
            | Self::AddGpu(_)
            | Self::Select { is_typo: true, .. }
            | Self::NodeName(Some(_))
            | Self::TopologyKey { to: Some(_), .. } => Distance::Typo,
            Self::RemoveRequest(_)
            | Self::Unselect(_)
            | Self::RemoveAffinity
            | Self::NodeName(None)
            | Self::Tolerate { is_set_aside: true, .. }
            | Self::TopologyKey { to: None, .. } => Distance::LastResort,
            _ => Distance::Change,
        }
    }

    /// Whether this would change again what an earlier step of the same advice has changed.
    pub fn undoes(&self, earlier: &Self) -> bool {
        match (earlier, self) {
            (
                Self::Rename { to, .. } | Self::RequestProduct { to, .. } | Self::AddGpu(to),
                Self::Rename { from, .. } | Self::RemoveRequest(from),
            ) => to == from,
            (
                Self::Lower { resource: a, .. } | Self::Raise { resource: a, .. },
                Self::Lower { resource: b, .. } | Self::Raise { resource: b, .. } | Self::Rename { from: b, .. },
            ) => a == b,
            (Self::Select { key, .. }, Self::Select { from, .. } | Self::Unselect(from)) => {
                *from.requirement.key == *key
            }
            (Self::Select { .. }, Self::RemoveAffinity) | (Self::NodeName(_), Self::NodeName(_)) => true,
            (Self::TopologyKey { to, .. }, Self::TopologyKey { from, .. }) => to.as_ref() == Some(from),
            _ => false,
        }
    }

    pub fn apply(&self, pod: &mut Pod) {
        match self {
            Self::Rename { from, to, .. } => rename(pod, from, to),
            Self::RequestProduct { from, to, key, value } => {
                rename(pod, from, to);
                pod.spec.node_selector.insert(key.clone().into(), value.clone().into());
            }
            Self::AddGpu(resource) => {
                if let Some(Container { resources, .. }) = pod.spec.containers.first_mut() {
                    resources.limits.insert(resource.clone().into(), Quantity::ONE);
                    set(resources, resource, Quantity::ONE);
                }
            }
            Self::RemoveRequest(resource) => all_resources(pod).for_each(|resources| {
                resources.limits.remove(resource);
                resources.requests.remove(resource);
            }),
            Self::Lower { resource, to } => lower(pod, resource, *to),
            Self::Raise { resource, to } => {
                let missing = *to - pod.peak(|container| container.resources.request(resource).unwrap_or_default());
                if let Some(resources) = all_resources(pod).filter(|it| it.mentions(resource)).last() {
                    set(resources, resource, resources.request(resource).unwrap_or_default() + missing);
                }
            }
            Self::Select { from, key, value, .. } => from.replace(pod, Some((key, value))),
            Self::Unselect(choice) => choice.replace(pod, None),
            Self::DeviceCount { .. } => {}
            Self::SelectArm64 => pod.spec.node_selector.insert(ARCH_LABEL.into(), "arm64".into()),
            Self::RemoveAffinity => drop(required_affinity(pod).map(Option::take)),
            Self::NodeName(name) => pod.spec.node_name = name.clone().unwrap_or_default().into(),
            Self::Tolerate { taint, .. } => pod.spec.tolerations.push(Toleration::from(taint)),
            Self::TopologyKey { from, to } => {
                let keep = |key: &mut Text| match to {
                    _ if **key != **from => true,
                    Some(to) => {
                        *key = to.clone().into();
                        true
                    }
                    None => false,
                };
                pod.spec.topology_spread_constraints.retain_mut(|it| keep(&mut it.topology_key));
                if let Some(affinity) = &mut pod.spec.affinity {
                    affinity.pod_affinity.required.retain_mut(|it| keep(&mut it.topology_key));
                }
            }
        }
    }

    /// The cluster after a fix that is not in the pod.
    pub fn changed_cluster(&self, cx: &Context) -> Option<Cluster> {
        let Self::DeviceCount { kind, name, request, to } = self else { return None };
        let mut spec = (*cx.scope().claim_or_template(*kind, name).found()?.spec).clone();
        spec.requests.get_mut(*request)?.last_mut()?.count = Some(*to);
        let claim = ResourceClaim { spec: ArcIntern::new(spec), is_allocated: false, devices: Box::default() };
        let fact = match kind {
            Kind::ResourceClaim => Fact::ResourceClaim(claim),
            _ => Fact::ResourceClaimTemplate(ResourceClaimTemplate(claim)),
        };
        let mut cluster = cx.cluster.clone();
        cluster.put(key_of(cx.namespace, name), fact);
        Some(cluster)
    }

    /// The first sentence of an advice. It follows the problem, so it need not repeat what that names.
    pub fn opening(&self) -> String {
        match self {
            Self::Rename { to: meant, is_typo: true, .. }
            | Self::NodeName(Some(meant))
            | Self::TopologyKey { to: Some(meant), .. } => format!("Did you mean {meant}?"),
            Self::Select { from, key, value, is_typo: true } if *from.requirement.key == **key => {
                format!("Did you mean {value}?")
            }
            Self::Select { key, value, is_typo: true, .. } => format!("Did you mean {key}: {value}?"),
            Self::Select { value, .. } => format!("Choose {value}."),
            Self::Rename { to, .. } => format!("Request {to}."),
            Self::RequestProduct { to, key, value, .. } => {
                format!("Request {to}, with the nodeSelector {key}: {value}.")
            }
            Self::Lower { to, .. } => format!("Request at most {to}."),
            // The spec of a claim or template cannot be edited.
            Self::DeviceCount { to, .. } => format!("Create it again with a count of at most {to}."),
            Self::Tolerate { .. } => format!("If they are meant for you, {}.", self.step()),
            Self::SelectArm64 => format!("If the image runs on arm64, {}.", self.step()),
            _ => {
                let step = self.step();
                format!("{}{}.", step[..1].to_ascii_uppercase(), &step[1..])
            }
        }
    }

    /// The fix in full, to follow "Also".
    pub fn step(&self) -> String {
        let short = |name: &str| clipped(name, 100);
        match self {
            Self::Rename { from, to, .. } => format!("change {} to {to}", short(from)),
            Self::RequestProduct { from, to, key, value } => {
                format!("change {} to {to} with the nodeSelector {key}: {value}", short(from))
            }
            Self::AddGpu(resource) => format!("add {resource}: 1 to resources.limits"),
            Self::Lower { resource, to } => format!("request at most {to} {resource}"),
            Self::Raise { resource, to } => format!("request {to} {resource}"),
            Self::RemoveRequest(resource) => format!("remove the request for {}", short(resource)),
            Self::Select { from, key, value, .. } => {
                format!("change {} to {key}: {value}", short(&from.requirement.key))
            }
            Self::Unselect(Choice { requirement, is_selector }) => {
                let field = if *is_selector { "nodeSelector" } else { "node affinity" };
                format!("remove {} from the {field}", short(&requirement.key))
            }
            Self::SelectArm64 => format!("select {ARCH_LABEL}: arm64"),
            Self::DeviceCount { name, to, .. } => format!("lower the count in {} to {to}", short(name)),
            Self::RemoveAffinity => "remove the required node affinity".to_owned(),
            Self::NodeName(Some(name)) => format!("set nodeName to {name}"),
            Self::NodeName(None) => "remove nodeName".to_owned(),
            Self::Tolerate { taint, .. } => format!("add the toleration {}", Toleration::from(taint)),
            Self::TopologyKey { from, to: Some(to) } => format!("change {} to {to}", short(from)),
            Self::TopologyKey { from, to: None } => format!("remove the constraint on {}", short(from)),
        }
    }
}

fn required_affinity<'p, 'v>(pod: &'p mut Pod<'v>) -> Option<&'p mut Option<NodeSelector<'v>>> {
    Some(&mut pod.spec.affinity.as_mut()?.node_affinity.as_mut()?.required)
}

fn all_resources<'p, 'v>(pod: &'p mut Pod<'v>) -> impl Iterator<Item = &'p mut Resources<'v>> {
    let containers = pod.spec.init_containers.iter_mut().chain(&mut pod.spec.containers);
    [&mut pod.spec.resources].into_iter().chain(containers.map(|container| &mut container.resources))
}

fn rename(pod: &mut Pod, from: &str, to: &str) {
    for list in all_resources(pod).flat_map(|resources| [&mut resources.limits, &mut resources.requests]) {
        if let Some(amount) = list.remove(from) {
            list.insert(to.to_owned().into(), amount);
        }
    }
}

fn lower(pod: &mut Pod, resource: &str, total: Quantity) {
    let cap = |resources: &mut Resources, most: Quantity| {
        let asked = resources.request(resource).unwrap_or_default();
        if asked > most {
            set(resources, resource, most);
        }
        asked.min(most)
    };
    cap(&mut pod.spec.resources, total);
    let mut left = total;
    for container in &mut pod.spec.init_containers {
        let taken = cap(&mut container.resources, left);
        if container.is_sidecar() {
            left = left - taken;
        }
    }
    for container in &mut pod.spec.containers {
        left = left - cap(&mut container.resources, left);
    }
}

fn set(resources: &mut Resources, resource: &str, amount: Quantity) {
    resources.requests.insert(resource.to_owned().into(), amount);
    if resources.limits.contains(resource) {
        resources.limits.insert(resource.to_owned().into(), amount);
    }
}
