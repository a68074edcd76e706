//! What a pod needs of a node, and which nodes have it.

use super::{DeviceNeeds, Room, Scope};
use crate::cluster::{KarpenterPool, NodeSet, key_of};
use crate::model::names::{DEVICE_CLASS_PREFIX, PODS, is_extended_resource};
use crate::model::{Effect, NodeTerm, Pod, Quantity, Taint};

pub struct Needs<'a> {
    pub pod: &'a Pod<'a>,
    pub scope: Scope<'a>,
    pub pins: Vec<Pin<'a>>,
    /// The nodes that its node name, selector, affinity and volumes allow.
    pub chosen: NodeSet,
    pub requests: Vec<(&'a str, Quantity)>,
    pub room: Room<'a>,
    pub devices: DeviceNeeds<'a>,
    /// The labels that a required spread or pod affinity needs, each after the field that it is in.
    pub topology_keys: Vec<(&'static str, &'a str)>,
    /// The taints that it does not tolerate, and their nodes.
    pub barriers: Vec<(&'a Taint, &'a NodeSet)>,
    /// Karpenter's pools whose taints it tolerates.
    pub(super) karpenter_pools: Vec<&'a KarpenterPool>,
}

/// A volume claim whose volume can only be used on some nodes.
pub struct Pin<'a> {
    pub volume_index: usize,
    pub claim: &'a str,
    pub(super) terms: &'a [NodeTerm<'static>],
    pub nodes: NodeSet,
}

impl<'a> Needs<'a> {
    /// All that the default scheduler checks.
    pub fn of(pod: &'a Pod<'a>, scope: Scope<'a>) -> Self {
        let mut needs = Self::only(requests(pod, scope), pod, scope, |taint| may_gain_toleration(taint, pod, scope));
        needs.pins = pins(pod, scope);
        needs.pins.iter().for_each(|pin| needs.chosen.intersect_with(&pin.nodes));
        Self { devices: DeviceNeeds::of(pod, scope), topology_keys: topology_keys(pod), ..needs }
    }

    /// Only the pod's choice of nodes, `requests`, and the taints that it neither tolerates nor will.
    pub fn only(
        requests: Vec<(&'a str, Quantity)>,
        pod: &'a Pod<'a>,
        scope: Scope<'a>,
        will_tolerate: impl Fn(&Taint) -> bool,
    ) -> Self {
        // A kubelet that is given a pod by name only looks at NoExecute.
        let bars = |taint: &Taint| {
            (pod.spec.node_name.is_empty() || taint.effect == Effect::NoExecute)
                && !pod.spec.tolerations.iter().any(|toleration| toleration.tolerates(taint))
                && !will_tolerate(taint)
        };
        let pools = scope.cluster.karpenter_pools.iter().map(|(_, pool)| pool);
        Self {
            pod,
            scope,
            pins: Vec::new(),
            chosen: scope.fleet.chosen_by(pod),
            requests,
            room: Room::whole(scope.fleet),
            devices: DeviceNeeds::none(scope),
            topology_keys: Vec::new(),
            barriers: scope.fleet.taints().filter(|(taint, _)| bars(taint)).collect(),
            karpenter_pools: pools.filter(|pool| !pool.taints.iter().any(bars)).collect(),
        }
    }

    /// Only the pod's choice of nodes, and any amount of each device that it requests and that some node has.
    pub fn of_devices(pod: &'a Pod<'a>, scope: Scope<'a>) -> Self {
        let offered = pod.extended_resources().filter(|resource| scope.fleet.offering(resource).is_some());
        Self::only(offered.map(|resource| (resource, Quantity::ONE)).collect(), pod, scope, |_| true)
    }

    /// For whether the pod can start today. Where it could ever land does not depend on daemons, which may go.
    pub fn beside_daemons(self) -> Self {
        Self { room: Room::beside_daemons(self.pod, self.scope), ..self }
    }

    /// The nodes that meet the needs when they are empty.
    pub fn nodes(&self) -> NodeSet {
        self.devices.nodes_among(self.large_enough(self.allowed()), &self.requests)
    }

    /// Whether there is such a node. This stops at the first.
    pub fn are_met(&self) -> bool {
        if !self.devices.is_empty() {
            return self.devices.are_on_any(self.large_enough(self.allowed()), &self.requests);
        }
        self.room.has_enough_on_any(self.allowed(), &self.requests)
    }

    fn allowed(&self) -> NodeSet {
        let mut nodes = self.untainted(self.chosen.clone());
        self.topology_keys.iter().for_each(|(_, key)| nodes.intersect_with(&self.may_carry(key)));
        nodes
    }

    pub fn untainted(&self, mut nodes: NodeSet) -> NodeSet {
        self.barriers.iter().for_each(|(_, tainted)| nodes.difference_with(tainted));
        nodes
    }

    pub fn large_enough(&self, nodes: NodeSet) -> NodeSet {
        self.room.with_enough(nodes, &self.requests)
    }

    /// A pool in the policy need not list the labels that a cloud gives its nodes.
    pub fn may_carry(&self, topology_key: &str) -> NodeSet {
        let fleet = self.scope.fleet;
        let mut nodes = fleet.carrying(topology_key).cloned().unwrap_or_else(|| fleet.none());
        nodes.insert_range(fleet.live_count()..);
        nodes
    }
}

/// Tolerations are added by whoever removes a gate, by an operator, by a RuntimeClass, and by ExtendedResourceToleration.
fn may_gain_toleration(taint: &Taint, pod: &Pod, scope: Scope) -> bool {
    let (spec, runtime_classes) = (&pod.spec, &scope.cluster.runtime_classes);
    let has_unknown_runtime =
        || !spec.runtime_class_name.is_empty() && runtime_classes.get(&spec.runtime_class_name).is_none();
    let is_named_after_request = taint.effect == Effect::NoSchedule
        && is_extended_resource(&taint.key)
        && pod.containers().any(|(_, container)| container.resources.mentions(&taint.key));
    !spec.scheduling_gates.is_empty()
        || scope.is_partial
        || !scope.is_admitted && has_unknown_runtime()
        || is_named_after_request && scope.extended_resource_toleration.unwrap_or(!scope.is_admitted)
}

pub fn pins<'a>(pod: &'a Pod, scope: Scope<'a>) -> Vec<Pin<'a>> {
    let pin = |(volume_index, claim): (usize, &'a str)| {
        let bound = scope.cluster.claims.get(&key_of(scope.namespace, claim))?;
        let terms = scope.cluster.volumes.get(&bound.volume_name)?.node_terms.as_ref()?;
        Some(Pin { volume_index, claim, terms, nodes: scope.fleet.matching_any(terms) })
    };
    pod.claim_names().filter_map(pin).collect()
}

fn topology_keys<'p>(pod: &'p Pod) -> Vec<(&'static str, &'p str)> {
    let spreads = pod.spec.topology_spread_constraints.iter().filter(|it| it.when_unsatisfiable == "DoNotSchedule");
    let affinity = pod.spec.affinity.iter().flat_map(|it| &it.pod_affinity.required);
    let spreads = spreads.map(|it| ("spec.topologySpreadConstraints", it.topology_key.as_str()));
    let keys = spreads.chain(affinity.map(|it| ("spec.affinity.podAffinity", it.topology_key.as_str())));
    // The kubelet does not check them.
    keys.filter(|_| pod.spec.node_name.is_empty()).collect()
}

/// What a node must have. Devices come first: they say more about where a pod is meant to run than its memory does.
pub(super) fn requests<'a>(pod: &'a Pod, scope: Scope) -> Vec<(&'a str, Quantity)> {
    // A kubelet drops the devices that it lacks. Some names are counted by an extender or by Volcano, not on a node.
    let node = scope.fleet.live_node(&pod.spec.node_name);
    let is_dropped = |resource: &str| match node {
        Some(node) => !node.offers(resource),
        None => {
            resource.starts_with(DEVICE_CLASS_PREFIX)
                || scope.fleet.offering(resource).is_none()
                    && (scope.other_devices.matches(resource) || resource.starts_with("volcano.sh/"))
        }
    };
    let mut requests = pod.requests();
    requests.retain(|(resource, _)| !is_extended_resource(resource) || !is_dropped(resource));
    requests.sort_by_key(|(resource, _)| !is_extended_resource(resource));
    requests.push((PODS, Quantity::ONE));
    requests
}
