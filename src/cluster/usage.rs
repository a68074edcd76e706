//! Which pods are where, and whose they are. It follows each change of a pod, and never touches the `Fleet`.

use std::sync::Arc;

use imbl::{HashMap, OrdMap, OrdSet};

use super::table::add_to;
use super::{Index, Key, Name, PodFact, Uid};
use crate::model::names::PODS;
use crate::model::{Quantity, user};

/// Between this many and twice as many of the last pods with devices that went are remembered.
const REMEMBERED_UIDS: usize = 4096;

type Pods = OrdMap<Key, Arc<PodFact>>;
/// How often each value occurs.
type Counts<T> = OrdMap<T, i128>;

#[derive(Clone, Default)]
pub struct Usage {
    nodes: HashMap<Key, Arc<NodeUsage>>,
    /// For each resource, what the daemons of each node request together.
    daemon_totals: OrdMap<Key, Counts<i128>>,
    daemon_priorities: Counts<i32>,
    /// These two have only the pods with devices.
    by_namespace: OrdMap<Key, Pods>,
    by_user: HashMap<Name, Pods>,
    gone: [OrdSet<Uid>; 2],
}

#[derive(Clone, Default)]
pub struct NodeUsage {
    requested: Totals,
    requested_by_daemons: Totals,
    /// Only those that somebody asks about: with devices or a deadline, and daemons.
    pods: Pods,
}

/// In billionths, which unlike quantities do not saturate. In order of name.
#[derive(Clone, Default)]
struct Totals(Vec<(Name, i128)>);

impl Usage {
    /// `None` if no pod is on it.
    pub fn on_node(&self, name: &str) -> Option<&NodeUsage> {
        self.nodes.get(name).map(Arc::as_ref)
    }

    /// The most that the daemons of any one node request together.
    pub fn most_by_daemons(&self, resource: &str) -> Quantity {
        let most = self.daemon_totals.get(resource).and_then(OrdMap::get_max);
        most.map_or(Quantity::ZERO, |(total, _)| Quantity::ZERO.with_billionths(*total))
    }

    /// What the daemons of one node request together, of those that have at least this priority.
    pub fn by_daemons(&self, node: &str, resource: &str, priority: i64) -> Quantity {
        let Some(node) = self.on_node(node) else { return Quantity::ZERO };
        if self.daemon_priorities.get_min().is_none_or(|(lowest, _)| i64::from(*lowest) >= priority) {
            return node.requested_by_daemons.get(resource);
        }
        let daemons = node.pods.values().map(|pod| &pod.shape).filter(|pod| pod.is_daemon);
        let counted = daemons.filter(|pod| i64::from(pod.priority) >= priority);
        counted.map(|pod| if resource == PODS { Quantity::ONE } else { pod.request(resource) }).sum()
    }

    /// The namespaces that have a pod with devices.
    pub fn namespaces(&self) -> impl Iterator<Item = &str> {
        self.by_namespace.keys().map(|name| &**name)
    }

    /// Every pod that asks for a device, with or without a node.
    pub fn with_devices(&self) -> impl Iterator<Item = (&Key, &PodFact)> {
        self.by_namespace.values().flat_map(entries)
    }

    pub fn with_devices_in(&self, namespace: &str) -> impl Iterator<Item = (&Key, &PodFact)> + use<'_> {
        self.by_namespace.get(namespace).into_iter().flat_map(entries)
    }

    /// `user` is as [`PodFact::user`] gives it.
    pub fn with_devices_of(&self, user: &Name) -> impl Iterator<Item = (&Key, &PodFact)> + use<'_> {
        self.by_user.get(user).into_iter().flat_map(entries)
    }

    /// Whether a pod with devices was here a short while ago, and has ended or been deleted.
    pub fn has_seen_go(&self, uid: Uid) -> bool {
        self.gone.iter().any(|uids| uids.contains(&uid))
    }

    /// Adds a pod to its node's totals, or with a `sign` of -1 takes it off them.
    fn count(&mut self, node: &str, pod: &PodFact, sign: i128) -> &mut NodeUsage {
        let node = Arc::make_mut(self.nodes.entry(node.into()).or_default());
        for (resource, amount) in pod.shape.requests.iter().chain([&(PODS.into(), Quantity::ONE)]) {
            let change = sign * amount.billionths();
            node.requested.add(resource, change);
            if !pod.shape.is_daemon {
                continue;
            }
            let total = node.requested_by_daemons.add(resource, change);
            let totals = self.daemon_totals.entry(Key::from(&**resource)).or_default();
            for (total, sign) in [(total - change, -1), (total, 1)].into_iter().filter(|(total, _)| *total != 0) {
                add_to(totals, total, sign);
            }
            if totals.is_empty() {
                self.daemon_totals.remove(&**resource);
            }
        }
        if pod.shape.is_daemon {
            add_to(&mut self.daemon_priorities, pod.shape.priority, sign);
        }
        node
    }
}

impl NodeUsage {
    /// What all its pods request together. Each takes one of `pods`.
    pub fn requested(&self, resource: &str) -> Quantity {
        self.requested.get(resource)
    }

    /// Those of its pods that have devices or a deadline, or are daemons.
    pub fn pods(&self) -> impl Iterator<Item = (&Key, &PodFact)> {
        entries(&self.pods)
    }
}

impl Totals {
    fn get(&self, resource: &str) -> Quantity {
        self.position(resource).map_or(Quantity::ZERO, |at| Quantity::ZERO.with_billionths(self.0[at].1))
    }

    fn position(&self, resource: &str) -> Result<usize, usize> {
        self.0.binary_search_by(|(name, _)| (**name).cmp(resource))
    }

    /// Returns the new total.
    fn add(&mut self, resource: &Name, change: i128) -> i128 {
        let at = self.position(resource).unwrap_or_else(|at| {
            self.0.reserve_exact(1);
            self.0.insert(at, (resource.clone(), 0));
            at
        });
        self.0[at].1 += change;
        if self.0[at].1 == 0 { self.0.remove(at).1 } else { self.0[at].1 }
    }
}

impl PodFact {
    /// Whose allowance it counts against. A pod without a recorded user is its namespace's.
    pub fn user(&self, key: &str) -> Name {
        self.shape.user.clone().unwrap_or_else(|| user::of_namespace(split_key(key).0).as_str().into())
    }
}

impl Index<PodFact> for Usage {
    fn add(&mut self, key: &Key, pod: &Arc<PodFact>) {
        if let Some(name) = pod.node() {
            let node = self.count(name, pod, 1);
            if pod.has_devices() || pod.shape.is_daemon || pod.ends_by().is_some() {
                node.pods.insert(key.clone(), pod.clone());
            }
        }
        if pod.has_devices() {
            self.by_namespace.entry(split_key(key).0.into()).or_default().insert(key.clone(), pod.clone());
            self.by_user.entry(pod.user(key)).or_default().insert(key.clone(), pod.clone());
            // An update removes the pod and adds it again.
            self.gone[0].remove(&pod.uid);
        }
    }

    fn remove(&mut self, key: &Key, pod: &PodFact) {
        if let Some(name) = pod.node() {
            let node = self.count(name, pod, -1);
            node.pods.remove(key);
            if node.requested.0.is_empty() {
                self.nodes.remove(name);
            }
        }
        if pod.has_devices() {
            let (namespace, user) = (split_key(key).0, pod.user(key));
            let is_empty_without = |pods: &mut Pods| pods.remove(key).is_some() && pods.is_empty();
            if self.by_namespace.get_mut(namespace).is_some_and(is_empty_without) {
                self.by_namespace.remove(namespace);
            }
            if self.by_user.get_mut(&user).is_some_and(is_empty_without) {
                self.by_user.remove(&user);
            }
            if self.gone[0].len() >= REMEMBERED_UIDS {
                self.gone[1] = std::mem::take(&mut self.gone[0]);
            }
            self.gone[0].insert(pod.uid);
        }
    }
}

/// The namespace and the name.
pub fn split_key(key: &str) -> (&str, &str) {
    key.split_once('/').unwrap_or(("", key))
}

fn entries(pods: &Pods) -> impl Iterator<Item = (&Key, &PodFact)> {
    pods.iter().map(|(key, pod)| (key, &**pod))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use serde_json::json;

    use super::*;
    use crate::cluster::{Cluster, Fact, Kind, key_of};

    const GPU: &str = "nvidia.com/gpu";

    #[test]
    fn the_index_agrees_with_a_scan_after_any_changes() {
        let (mut random, mut cluster) = (fastrand::Rng::with_seed(23), Cluster::default());
        let (nodes, users, namespaces) = (["n1", "n2", ""], ["ada", "bo"], ["a", "b"]);
        for step in 1..600 {
            let (namespace, name) = (namespaces[random.usize(..2)], format!("p{}", random.u8(..12)));
            let key = key_of(namespace, &name);
            if random.u8(..3) == 0 {
                let held = cluster.pods.get(&key).filter(|pod| pod.has_devices()).map(|pod| pod.uid);
                assert!(held.is_none_or(|uid| !cluster.pods.index().has_seen_go(uid)));
                cluster.remove(Kind::Pod, &key);
                assert!(held.is_none_or(|uid| cluster.pods.index().has_seen_go(uid)));
            } else {
                let annotations = json!({"gpuvet.io/user": users[random.usize(..2)]});
                let limits = json!({GPU: random.u8(..3), "memory": if random.u8(..9) == 0 { "7Ei" } else { "0" }});
                let kind = ["DaemonSet", "ReplicaSet"][random.usize(..2)];
                let owners = json!([{"apiVersion": "apps/v1", "kind": kind, "controller": true}]);
                let pod = json!({
                    "metadata": {"namespace": namespace, "name": name, "uid": step.to_string(), "annotations": annotations,
                        "ownerReferences": owners},
                    "spec": {"nodeName": nodes[random.usize(..3)], "containers": [{"resources": {"limits": limits}}]},
                });
                cluster.put(key, Fact::read(Kind::Pod, &pod.to_string()).unwrap().1);
            }
            let usage = cluster.pods.index();
            for (node, resource) in [("n1", GPU), ("n2", GPU), ("n1", "memory")] {
                let pods = cluster.pods.iter().filter(|(_, pod)| pod.node() == Some(node));
                let sum: Quantity = pods.map(|(_, pod)| pod.shape.request(resource)).sum();
                assert_eq!(usage.on_node(node).map_or(Quantity::ZERO, |node| node.requested(resource)), sum);
            }
            let of_daemons = |node: &str| {
                let pods = cluster.pods.iter().filter(|(_, pod)| pod.node() == Some(node) && pod.shape.is_daemon);
                pods.map(|(_, pod)| pod.shape.request(GPU)).sum::<Quantity>()
            };
            assert_eq!(usage.most_by_daemons(GPU), of_daemons("n1").max(of_daemons("n2")));
            assert_eq!(usage.by_daemons("n1", GPU, 0), of_daemons("n1"));
            let scan = |test: &dyn Fn(&str, &PodFact) -> bool| -> BTreeSet<&str> {
                cluster
                    .pods
                    .iter()
                    .filter(|(key, pod)| pod.has_devices() && test(key, pod))
                    .map(|(key, _)| key)
                    .collect()
            };
            let of_ada = usage.with_devices_of(&"ada".into()).map(|(key, _)| &**key).collect();
            assert_eq!(scan(&|key, pod| pod.user(key) == "ada"), of_ada);
            assert_eq!(
                scan(&|key, _| key.starts_with("a/")),
                usage.with_devices_in("a").map(|(key, _)| &**key).collect()
            );
        }
        cluster.retain(Kind::Pod, |_| false);
        let usage = cluster.pods.index();
        assert!(usage.nodes.is_empty() && usage.by_user.is_empty() && usage.by_namespace.is_empty());
        assert!(usage.daemon_totals.is_empty() && usage.daemon_priorities.is_empty());
    }
}
