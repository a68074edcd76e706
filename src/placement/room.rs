//! What an empty node has for a pod: it still has its DaemonSet and static pods, unless the pod can preempt them.

use super::Scope;
use crate::cluster::{Fleet, Kind, NodeSet, Usage};
use crate::model::{Allowance, Pod, Quantity};

/// For finding the pods of one node, and looking at a dozen of them.
const STEPS_FOR_NODE: usize = 12;

#[derive(Clone, Copy)]
pub struct Room<'a> {
    fleet: &'a Fleet,
    /// The pods, and the lowest priority of a daemon that stays. `None` where no daemon counts.
    daemons: Option<(&'a Usage, i64, &'a Allowance)>,
}

impl<'a> Room<'a> {
    /// All that a node has for pods.
    pub fn whole(fleet: &'a Fleet) -> Self {
        Self { fleet, daemons: None }
    }

    pub fn beside_daemons(pod: &Pod, scope: Scope<'a>) -> Self {
        // A daemon's new pod takes the place of its old one.
        let is_daemon = scope.workload.is_some_and(|workload| workload.kind.is("apps", "DaemonSet"))
            || pod.metadata.controller().is_some_and(|owner| matches!(&*owner.kind, "DaemonSet" | "Node"));
        let counts = !is_daemon && scope.cluster.count(Kind::Pod) > 0;
        let priority = counts.then(|| preempts_below(pod, scope)).flatten();
        Self {
            fleet: scope.fleet,
            daemons: priority.map(|priority| (scope.cluster.pods.index(), priority, scope.allowance)),
        }
    }

    pub fn on(&self, node: usize, resource: &str) -> Quantity {
        let amount = self.fleet.amount_on(node, resource);
        let counts =
            |(.., allowance): &(_, _, &Allowance)| node < self.fleet.live_count() && allowance.spend(STEPS_FOR_NODE);
        let Some((usage, priority, _)) = self.daemons.filter(counts) else { return amount };
        amount - usage.by_daemons(&self.fleet.node(node).name, resource, priority).min(amount)
    }

    /// Those of `nodes` that have enough for `requests`.
    pub fn with_enough(&self, nodes: NodeSet, requests: &[(&str, Quantity)]) -> NodeSet {
        let (mut enough, doubtful) = self.sort(nodes, requests);
        enough.extend(doubtful.ones().filter(|node| self.has_enough(*node, requests)));
        enough
    }

    /// Whether there is such a node. This stops at the first.
    pub fn has_enough_on_any(&self, nodes: NodeSet, requests: &[(&str, Quantity)]) -> bool {
        let (enough, doubtful) = self.sort(nodes, requests);
        !enough.is_clear() || doubtful.ones().any(|node| self.has_enough(node, requests))
    }

    /// `None` if none of `nodes` offers the resource.
    pub fn most_among(&self, resource: &str, nodes: &NodeSet) -> Option<Quantity> {
        let whole = self.fleet.most_among(resource, nodes)?;
        let taken = self.most_taken(resource).min(whole);
        if !taken.is_positive() {
            return Some(whole);
        }
        let largest = &self.fleet.with_at_least(resource, whole - taken) & nodes;
        largest.ones().map(|node| self.on(node, resource)).max()
    }

    fn has_enough(&self, node: usize, requests: &[(&str, Quantity)]) -> bool {
        requests.iter().all(|(resource, amount)| self.on(node, resource) >= *amount)
    }

    /// Those of `nodes` that have enough beside the daemons of any node, and those where it depends on their own.
    fn sort(&self, mut nodes: NodeSet, requests: &[(&str, Quantity)]) -> (NodeSet, NodeSet) {
        let mut enough = nodes.clone();
        for (resource, amount) in requests {
            nodes.intersect_with(&self.fleet.with_at_least(resource, *amount));
            let taken = self.most_taken(resource);
            if taken.is_positive() {
                enough.intersect_with(&self.fleet.with_at_least(resource, *amount + taken));
            }
        }
        enough.intersect_with(&nodes);
        nodes.difference_with(&enough);
        (enough, nodes)
    }

    fn most_taken(&self, resource: &str) -> Quantity {
        self.daemons.map_or(Quantity::ZERO, |(usage, ..)| usage.most_by_daemons(resource))
    }
}

/// `None` if its PriorityClass is not known.
pub(super) fn preempts_below(pod: &Pod, scope: Scope) -> Option<i64> {
    let (priority, policy) = match (pod.spec.priority, scope.cluster.priority_class_of(pod)) {
        (Some(priority), _) => (priority, &*pod.spec.preemption_policy),
        (None, Some("")) => (0, ""),
        (None, name) => {
            scope.cluster.priority_classes.get(name?).map(|class| (class.value, &*class.preemption_policy))?
        }
    };
    Some(if policy == "Never" { i64::MIN } else { priority })
}
