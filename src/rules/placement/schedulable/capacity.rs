//! Why none of the nodes that a pod allows has enough of a resource.

use std::cmp::Reverse;

use super::choice::{MAX_CANDIDATES, node_names, removals};
use super::taints::{self, Barrier};
use super::{Fix, Needs, Obstacle, products};
use crate::cluster::NodeSet;
use crate::model::names::{NVIDIA_PREFIX, PODS, is_extended_resource};
use crate::model::wording::{clipped, nearest_or_containing, quoted};
use crate::model::{Path, Pod, Quantity};
use crate::rules::Context;

/// `suitable` are the nodes that would do but for their taints.
pub fn obstacle(needs: &Needs, suitable: &NodeSet, cx: &Context) -> Obstacle {
    let barriers = Barrier::among(needs, suitable, cx);
    let shortage = Shortage::among(needs, &needs.untainted(needs.chosen.clone()))
        .filter(|shortage| shortage.most.is_some())
        .or_else(|| Shortage::among(needs, &needs.chosen));
    let mut obstacle = match shortage {
        Some(shortage @ Shortage { most: Some(most), .. }) => shortage.too_small(most, barriers.first(), needs, cx),
        Some(shortage) => shortage.not_offered(needs, cx),
        None if barriers.is_empty() => Obstacle::new(Path::of("spec"), "no node suits the pod", []),
        None => taints::obstacle(needs, suitable, &barriers, cx),
    };
    if let Some(pin) = needs.pins.iter().find(|pin| !pin.nodes.is_full()) {
        let nodes = node_names(&pin.nodes, needs.scope.fleet);
        obstacle.problem =
            format!("volume claim {} keeps the pod on {nodes}, and {}", quoted(pin.claim), obstacle.problem);
        if !needs.large_enough(needs.scope.fleet.chosen_by(needs.pod)).is_clear() {
            obstacle = obstacle.or_advise("Use another claim.");
        }
    }
    obstacle
}

/// The request that removes the last of some nodes.
struct Shortage<'a> {
    resource: &'a str,
    asked: Quantity,
    /// The nodes that were left before it, and the most that one of them has.
    nodes: NodeSet,
    most: Option<Quantity>,
}

impl<'a> Shortage<'a> {
    fn among(needs: &Needs<'a>, nodes: &NodeSet) -> Option<Self> {
        let mut left = nodes.clone();
        for &(resource, asked) in &needs.requests {
            let enough = needs.room.with_enough(left.clone(), &[(resource, asked)]);
            if enough.is_clear() {
                let most = needs.room.most_among(resource, &left).map(Quantity::round_down);
                return Some(Self { resource, asked, nodes: left, most });
            }
            left = enough;
        }
        None
    }

    fn too_small(&self, most: Quantity, barrier: Option<&Barrier>, needs: &Needs, cx: &Context) -> Obstacle {
        let (Self { resource, asked, .. }, fleet) = (self, needs.scope.fleet);
        let is_whole_fleet = fleet.offering(resource).is_some_and(|all| all.is_subset(&self.nodes));
        let scope = if is_whole_fleet { "" } else { " that this pod may use" };
        let mut problem = format!("no node{scope} has {asked} {resource}; the most is {most}");
        if fleet.most_among(resource, &self.nodes).map(Quantity::round_down) > Some(most) {
            problem += " beside the node's DaemonSets";
        }
        let overhead = needs.pod.spec.overhead.get(resource).copied().unwrap_or_default();
        let amounts = smaller_amounts(resource, (most - overhead).round_down());
        let mut fixes: Vec<Fix> = amounts.map(|to| Fix::Lower { resource: (*resource).to_owned(), to }).collect();
        if let Some(barrier) = barrier {
            let larger = fleet.most_among(resource, &barrier.nodes).unwrap_or(*asked).round_down();
            problem += &format!(". Nodes with {larger} are tainted {}", barrier.title());
            fixes.extend(barrier.fixes(needs, cx));
        }
        Obstacle::new(path_of(needs.pod, resource), problem, fixes.into_iter().chain(removals(needs)))
    }

    fn not_offered(&self, needs: &Needs, cx: &Context) -> Obstacle {
        let resource = self.resource;
        if resource == PODS {
            let problem = "no node that suits the pod has room for any pod";
            return Obstacle::new(Path::of("spec"), problem, removals(needs));
        }
        let rename = |to: &str, is_typo| Fix::Rename { from: resource.to_owned(), to: to.to_owned(), is_typo };
        let exists = cx.fleet.offering(resource).is_some();
        let (path, scope) = (path_of(needs.pod, resource), if exists { " that the pod allows" } else { "" });
        let problem = format!("no node{scope} has {}", clipped(resource, 100));
        // Where the selector names a product too, that one is kept.
        let may_name_product = !products::selects_gpus(needs.pod, cx.fleet);
        if exists && may_name_product && cx.fleet.is_named_after_product(resource) {
            return Obstacle::new(path, problem, removals(needs));
        }
        // `gpu` is one letter from `cpu`, and no typo for it.
        let is_bare_gpu = ["gpu", "gpus"].iter().any(|word| resource.eq_ignore_ascii_case(word));
        let mut fixes = Vec::new();
        if !exists && !is_bare_gpu {
            fixes = ways_to_request_product(resource, &self.nodes, cx);
            if fixes.is_empty() && may_name_product {
                fixes = ways_to_request_product(resource, &cx.fleet.all(), cx);
            }
            if !fixes.is_empty() {
                return Obstacle::new(path, problem, fixes);
            }
            let names = cx.fleet.resources().map(|(name, _)| name);
            let mut names = names.filter(|name| is_extended_resource(name) == is_extended_resource(resource));
            let meant = nearest_or_containing(resource, names.clone())
                .or_else(|| names.find(|name| has_same_vendor_and_name(name, resource)));
            // An h100 is one letter from an a100, and no typo for it.
            fixes.extend(meant.filter(|name| !cx.fleet.is_named_after_product(name)).map(|name| rename(name, true)));
        }
        let is_meant_as_gpu = is_bare_gpu || cx.gpus.is_gpu(resource) || resource.ends_with("/gpu");
        if is_meant_as_gpu {
            fixes.extend(gpus_among(&self.nodes, cx).map(|name| rename(name, false)));
        }
        if exists {
            fixes.extend(removals(needs));
        }
        fixes.extend((!is_meant_as_gpu).then(|| Fix::RemoveRequest(resource.to_owned())));
        Obstacle::new(path, problem, fixes)
    }
}

/// For a resource that is named after a product that some of `nodes` have.
fn ways_to_request_product(written: &str, nodes: &NodeSet, cx: &Context) -> Vec<Fix> {
    let mut fixes = Vec::new();
    for (key, value) in products::named_by_resource(written, cx.fleet) {
        let with_product = cx.fleet.labelled(key, value);
        for (resource, offering) in cx.fleet.resources().filter(|(name, _)| cx.gpus.is_whole_gpu(name)) {
            let (from, to, usable) = (written.to_owned(), resource.to_owned(), offering & nodes);
            if !usable.is_disjoint(&with_product) {
                fixes.push(match usable.is_subset(&with_product) && cx.fleet.is_named_after_product(resource) {
                    true => Fix::Rename { from, to, is_typo: true },
                    false => Fix::RequestProduct { from, to, key: key.to_owned(), value: value.to_owned() },
                });
            }
        }
    }
    fixes
}

/// The GPU resources of `nodes`: whole GPUs first, and then those that the most of them have.
pub fn gpus_among<'c>(nodes: &NodeSet, cx: &Context<'c>) -> impl Iterator<Item = &'c str> + use<'c> {
    let gpus = cx.fleet.resources().filter(|(name, offering)| cx.gpus.is_gpu(name) && !offering.is_disjoint(nodes));
    let mut gpus: Vec<(&str, &NodeSet)> = gpus.collect();
    gpus.sort_by_cached_key(|(name, offering)| {
        (!cx.gpus.is_whole_gpu(name), Reverse(offering.intersection_count(nodes)))
    });
    gpus.into_iter().take(MAX_CANDIDATES).map(|(name, _)| name)
}

/// `most`, and then less, in case another rule allows less than a node has.
pub fn smaller_amounts(resource: &str, most: Quantity) -> impl Iterator<Item = Quantity> {
    let next = move |amount: &Quantity| {
        let is_few = is_extended_resource(resource) && *amount <= Quantity::whole(8);
        let half = || amount.over(Quantity::whole(2)).floor_for(PODS).round_down();
        Some(if is_few { *amount - Quantity::ONE } else { half() })
    };
    std::iter::successors(Some(most), next).take_while(|amount| amount.is_positive()).take(MAX_CANDIDATES)
}

/// True of `nvidia.com/gpu` and `nvidia/gpu`.
fn has_same_vendor_and_name(a: &str, b: &str) -> bool {
    let is_separator = |letter: char| letter == '.' || letter == '/';
    a.split(is_separator).next() == b.split(is_separator).next() && a.rsplit('/').next() == b.rsplit('/').next()
}

/// Where most of the request comes from.
fn path_of(pod: &Pod, resource: &str) -> Path {
    if pod.spec.resources.mentions(resource) {
        return Path::of("spec.resources");
    }
    let asking = pod.containers().filter_map(|(slot, container)| Some((slot, container.resources.request(resource)?)));
    let largest = asking.min_by_key(|(_, amount)| Reverse(*amount));
    largest.map_or_else(|| Path::of("spec"), |(slot, _)| slot.path())
}

/// For needs that are met. By default, NVIDIA's device plugin gives a container only one share of a GPU under MPS. The
/// scheduler does not know that, and no label tells whether the plugin is set to allow more.
pub fn mps_obstacle(needs: &Needs) -> Option<Obstacle> {
    let several = needs.requests.iter().map(|(resource, _)| *resource).filter(|resource| {
        resource.starts_with(NVIDIA_PREFIX)
            && needs.pod.containers().any(|(_, container)| container.resources.request(resource) > Some(Quantity::ONE))
    });
    let shared = several.map(|resource| {
        let label = [resource.trim_end_matches(".shared"), ".sharing-strategy"].concat();
        (resource, needs.scope.fleet.labelled(&label, "mps"))
    });
    let mut left = None;
    let (resource, _) = shared.filter(|(_, nodes)| !nodes.is_clear()).find(|(_, nodes)| {
        let left = left.get_or_insert_with(|| needs.nodes());
        left.difference_with(nodes);
        left.is_clear()
    })?;
    let problem = format!(
        "the nodes that suit the pod share their GPUs by MPS, which by default gives a container only 1 {resource}"
    );
    let lower = Fix::Lower { resource: resource.to_owned(), to: Quantity::ONE };
    let obstacle = Obstacle::new(path_of(needs.pod, resource), problem, [lower].into_iter().chain(removals(needs)));
    Some(Obstacle { is_proven: false, ..obstacle })
}
