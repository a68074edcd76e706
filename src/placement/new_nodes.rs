//! Nodes that do not exist yet. The policy's `nodePools` are not here: the fleet holds them as if they were nodes.

use super::{Needs, Scope};
use crate::cluster::Kind;
use crate::model::NodeTerm;
use crate::model::names::HOSTNAME_LABEL;

impl Scope<'_> {
    /// Whether anything starts nodes in this cluster.
    pub fn has_provisioner(&self) -> bool {
        self.autoprovisioning || self.cluster.autoscaler().is_some() || self.cluster.count(Kind::KarpenterPool) > 0
    }
}

impl Needs<'_> {
    /// Whether a node that is unlike any in the fleet may be started for the pod. How large it would be is unknown.
    pub fn may_get_new_node(&self) -> bool {
        let (pod, scope) = (self.pod, self.scope);
        // The policy's pools describe the groups that have no node.
        let has_undescribed_group = scope.cluster.autoscaler().is_some_and(|status| {
            !scope.fleet.has_pools() && status.empty_groups.as_ref().is_none_or(|groups| !groups.is_empty())
        });
        let by_karpenter = || {
            self.karpenter_pools
                .iter()
                .any(|pool| pool.has_labels_for(pod) && self.topology_keys.iter().all(|(_, key)| pool.may_set(key)))
        };
        (scope.autoprovisioning || has_undescribed_group || by_karpenter()) && !self.names_its_nodes()
    }

    /// How many more nodes cluster-autoscaler may start that are like some that exist.
    pub(super) fn spare_nodes(&self) -> u64 {
        self.scope.cluster.autoscaler().filter(|_| !self.names_its_nodes()).map_or(0, |status| status.spare_nodes)
    }

    /// Whether the pod, or one of its volumes, is tied to nodes by their names.
    fn names_its_nodes(&self) -> bool {
        let mut affinities = self.pod.required_terms().into_iter().chain(self.pins.iter().map(|pin| pin.terms));
        !self.pod.spec.node_name.is_empty()
            || self.pod.spec.node_selector.contains(HOSTNAME_LABEL)
            || affinities.any(|terms| terms.iter().all(NodeTerm::names_nodes))
    }
}
