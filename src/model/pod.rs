//! The view of a Pod or a pod template.

use serde::{Deserialize, Deserializer, Serialize};

use super::container::{Reference, Resources, SecurityContext};
use super::pod_affinity::PodAffinity;
use super::text::null_as_default;
use super::{Claim, Container, Meta, NodeTerm, Pairs, Quantity, ResourceList, Role, Slot, Text, Toleration};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(bound(deserialize = "'de: 'a"), expecting = "a Pod")]
pub struct Pod<'a> {
    #[serde(default)]
    pub metadata: Meta<'a>,
    pub spec: PodSpec<'a>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct PodSpec<'a> {
    #[serde(deserialize_with = "null_as_default")]
    pub containers: Vec<Container<'a>>,
    pub init_containers: Vec<Container<'a>>,
    pub ephemeral_containers: Vec<Container<'a>>,
    pub resources: Resources<'a>,
    pub overhead: ResourceList<'a>,
    /// In order of name.
    #[serde(deserialize_with = "by_name")]
    pub resource_claims: Vec<DeviceClaim<'a>>,
    pub volumes: Vec<Volume<'a>>,
    pub node_name: Text<'a>,
    pub node_selector: Pairs<'a, Text<'a>>,
    pub affinity: Option<Affinity<'a>>,
    pub topology_spread_constraints: Vec<SpreadConstraint<'a>>,
    pub tolerations: Vec<Toleration<'a>>,
    pub scheduler_name: Text<'a>,
    pub scheduling_gates: Vec<Named<'a>>,
    pub scheduling_group: Option<serde::de::IgnoredAny>,
    pub runtime_class_name: Text<'a>,
    pub service_account_name: Text<'a>,
    /// The deprecated name of the field above.
    pub service_account: Text<'a>,
    pub priority_class_name: Text<'a>,
    pub priority: Option<i64>,
    pub preemption_policy: Text<'a>,
    pub active_deadline_seconds: Option<i64>,
    pub host_network: bool,
    #[serde(rename = "hostIPC")]
    pub host_ipc: bool,
    /// Only the fields that a container's has too.
    pub security_context: SecurityContext,
    pub image_pull_secrets: Vec<Named<'a>>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Named<'a> {
    pub name: Text<'a>,
}

/// An entry of `spec.resourceClaims`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct DeviceClaim<'a> {
    pub name: Text<'a>,
    pub resource_claim_name: Option<Text<'a>>,
    pub resource_claim_template_name: Option<Text<'a>>,
    /// Kubernetes 1.30 nests the two names here.
    pub source: Option<Box<DeviceClaim<'a>>>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Volume<'a> {
    pub name: Text<'a>,
    pub host_path: Option<HostPath<'a>>,
    pub persistent_volume_claim: Option<ClaimSource<'a>>,
    pub ephemeral: Option<Box<EphemeralSource<'a>>>,
    pub config_map: Option<Box<Reference<'a>>>,
    pub secret: Option<Box<Reference<'a>>>,
    pub projected: Option<Projected<'a>>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Projected<'a> {
    #[serde(deserialize_with = "null_as_default")]
    pub sources: Vec<Projection<'a>>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Projection<'a> {
    pub config_map: Option<Reference<'a>>,
    pub secret: Option<Reference<'a>>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct HostPath<'a> {
    pub path: Text<'a>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct ClaimSource<'a> {
    pub claim_name: Text<'a>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct EphemeralSource<'a> {
    pub volume_claim_template: Option<Claim<'a>>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Affinity<'a> {
    pub node_affinity: Option<NodeAffinity<'a>>,
    pub pod_affinity: PodAffinity<'a>,
    pub pod_anti_affinity: PodAffinity<'a>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct SpreadConstraint<'a> {
    pub topology_key: Text<'a>,
    pub when_unsatisfiable: Text<'a>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct NodeAffinity<'a> {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    pub required: Option<NodeSelector<'a>>,
    #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
    pub preferred: Vec<PreferredTerm<'a>>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct NodeSelector<'a> {
    #[serde(rename = "nodeSelectorTerms", deserialize_with = "null_as_default")]
    pub terms: Vec<NodeTerm<'a>>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct PreferredTerm<'a> {
    pub weight: i32,
    pub preference: NodeTerm<'a>,
}

impl<'a> Pod<'a> {
    /// About what a copy takes. Its strings are shared.
    pub fn bytes(&self) -> usize {
        let (spec, entry) = (&self.spec, size_of::<(Text, Quantity)>());
        let of_container = |(_, container): (Slot, &Container)| {
            let Container { command, args, env, env_from, volume_mounts, ports, resources, .. } = container;
            size_of::<Container>()
                + bytes(command)
                + bytes(args)
                + bytes(env)
                + bytes(env_from)
                + bytes(volume_mounts)
                + bytes(ports)
                + bytes(&resources.claims)
                + entry * 2 * resources.asked().count()
        };
        let preferred = self.node_affinity().into_iter().flat_map(|it| &it.preferred).map(|term| &term.preference);
        let pod_affinities = spec.affinity.iter().flat_map(|it| [&it.pod_affinity, &it.pod_anti_affinity]);
        let of_term = |term: &NodeTerm| {
            let requirements = term.match_expressions.iter().chain(&term.match_fields);
            size_of::<NodeTerm>() + requirements.map(|it| size_of_val(it) + bytes(&it.values)).sum::<usize>()
        };
        let terms = self.required_terms().unwrap_or_default().iter().chain(preferred).map(of_term);
        let maps = [&self.metadata.labels, &self.metadata.annotations, &spec.node_selector];
        self.all_containers().map(of_container).chain(terms).sum::<usize>()
            + maps.iter().map(|map| entry * map.iter().count()).sum::<usize>()
            + pod_affinities.map(|side| bytes(&side.required)).sum::<usize>()
            + bytes(&spec.volumes)
            + bytes(&spec.tolerations)
            + bytes(&spec.resource_claims)
            + bytes(&spec.topology_spread_constraints)
            + bytes(&spec.scheduling_gates)
            + bytes(&spec.image_pull_secrets)
    }

    /// Init, main and debug containers.
    pub fn all_containers(&self) -> impl Iterator<Item = (Slot, &Container<'a>)> {
        self.containers().chain(slots(Role::Debug, &self.spec.ephemeral_containers))
    }

    /// Init and main containers: those that can have resources.
    pub fn containers(&self) -> impl Iterator<Item = (Slot, &Container<'a>)> {
        slots(Role::Init, &self.spec.init_containers).chain(slots(Role::Main, &self.spec.containers))
    }

    pub fn container(&self, slot: Slot) -> &Container<'a> {
        match slot.role {
            Role::Init => &self.spec.init_containers[slot.index],
            Role::Main => &self.spec.containers[slot.index],
            Role::Debug => &self.spec.ephemeral_containers[slot.index],
        }
    }

    pub fn container_mut(&mut self, slot: Slot) -> &mut Container<'a> {
        match slot.role {
            Role::Init => &mut self.spec.init_containers[slot.index],
            Role::Main => &mut self.spec.containers[slot.index],
            Role::Debug => &mut self.spec.ephemeral_containers[slot.index],
        }
    }

    pub fn node_affinity(&self) -> Option<&NodeAffinity<'a>> {
        self.spec.affinity.as_ref()?.node_affinity.as_ref()
    }

    /// The terms of the required node affinity, of which a node must match one.
    pub fn required_terms(&self) -> Option<&[NodeTerm<'a>]> {
        Some(&self.node_affinity()?.required.as_ref()?.terms)
    }

    /// The index and `claimName` of each volume that has one.
    pub fn claim_names(&self) -> impl Iterator<Item = (usize, &str)> {
        let volumes = self.spec.volumes.iter().enumerate();
        volumes.filter_map(|(at, volume)| Some((at, volume.persistent_volume_claim.as_ref()?.claim_name.as_str())))
    }

    /// The index, the volume and the path of each `hostPath` volume.
    pub fn host_paths(&self) -> impl Iterator<Item = (usize, &Volume<'a>, &str)> {
        let volumes = self.spec.volumes.iter().enumerate();
        volumes.filter_map(|(at, volume)| Some((at, volume, volume.host_path.as_ref()?.path.as_str())))
    }
}

fn by_name<'de: 'a, 'a, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<DeviceClaim<'a>>, D::Error> {
    let mut claims = Vec::<DeviceClaim>::deserialize(deserializer)?;
    claims.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(claims)
}

fn bytes<T>(list: &[T]) -> usize {
    size_of_val(list)
}

fn slots<'c, 'a>(role: Role, containers: &'c [Container<'a>]) -> impl Iterator<Item = (Slot, &'c Container<'a>)> {
    containers.iter().enumerate().map(move |(index, container)| (Slot { role, index }, container))
}
