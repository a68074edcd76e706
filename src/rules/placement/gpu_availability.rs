use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::cluster::NodeSet;
use crate::model::wording::listed;
use crate::model::{Operator, Pod, Requirement, VENDORS, Vendor};
use crate::placement::{Availability, Hindrance, Needs, Shortage, as_scheduled};
use crate::rules::gpu::reserved_nodes;
use crate::rules::{Author, Context, Descriptor, Mode, Notes, Rule, Weight};

pub static RULE: Descriptor =
    Descriptor::new::<GpuAvailability>("gpu-availability", Mode::Off, include_str!("gpu_availability.md"))
        .about_feasibility();

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GpuAvailability {}

/// What to tell the user of a pod that no node has room for. It tells how full nodes are, and never whose pods fill them.
pub struct Wait {
    /// Without its full stop.
    pub problem: String,
    /// Whole sentences.
    pub prospects: Vec<String>,
}

impl Rule for GpuAvailability {
    fn check_pod(&self, pod: &Pod, cx: &Context, notes: &mut Notes) {
        let Some((slot, _)) = cx.gpu_containers(pod).next() else { return };
        if !cx.cluster.pods.is_complete() || !cx.cluster.nodes.is_complete() || !starts_now(pod, cx) {
            return;
        }
        let needs = Needs::of(pod, cx.scope());
        // Each node is looked at for the pod as it is, and again for each other product.
        let steps_for_a_node = 4 * needs.requests.len() + pod.spec.tolerations.len();
        if !cx.budget.optional.spend(2 * cx.fleet.live_count() * steps_for_a_node) {
            return;
        }
        let (mut availability, closed) = (Availability::of(&needs), closed_nodes(pod, cx));
        availability.nodes.difference_with(&closed);
        if let Some(Wait { problem, prospects }) = Wait::beside(&availability, || closed, pod, cx)
            && !needs.may_get_new_node()
            && !needs.nodes().ones().any(|node| node >= cx.fleet.live_count())
            && !availability.may_preempt()
        {
            let path = slot.path().key("resources");
            notes.report(path, format!("it has to wait: {problem}"), prospects.join(" ")).weigh(Weight::Advice);
        }
    }
}

/// Whether a person is applying work whose pods go straight to a scheduler that gpuvet can follow.
fn starts_now(pod: &Pod, cx: &Context) -> bool {
    let metadata = cx.workload.map_or(&pod.metadata, |workload| &workload.metadata);
    let is_stored = cx.is_update || cx.is_file && metadata.creation_timestamp.is_some();
    let is_for_later = cx.workload.is_some_and(|workload| {
        let (kind, spec) = (&workload.kind.kind, &workload.object["spec"]);
        kind.contains("Cron")
            || kind.ends_with("Template")
            || spec["suspend"] == true
            || spec["runPolicy"]["suspend"] == true
    });
    cx.author == Author::User
        && !is_stored
        && !is_for_later
        && cx.pod_set.is_none_or(|set| set.replicas.count > 0)
        && pod.spec.node_name.is_empty()
        && pod.spec.scheduling_gates.is_empty()
        && as_scheduled(pod, cx.scope()).is_some_and(|scheduled| scheduled.queue.is_none())
}

impl Wait {
    /// `None` if a node has room for the pod, or if no live node ever will.
    pub fn of(availability: &Availability, pod: &Pod, cx: &Context) -> Option<Self> {
        Self::beside(availability, || closed_nodes(pod, cx), pod, cx)
    }

    fn beside(availability: &Availability, closed: impl FnOnce() -> NodeSet, pod: &Pod, cx: &Context) -> Option<Self> {
        if availability.nodes.is_clear() || availability.free_nodes().next().is_some() {
            return None;
        }
        let is_gpu =
            |shortage: &Shortage| cx.gpus.is_gpu(shortage.name) || cx.gpus.device_classes.matches(shortage.name);
        let lack = |shortages: &Vec<Shortage>| {
            let of_gpus = shortages.iter().find(|shortage| is_gpu(shortage));
            (of_gpus.map(|shortage| shortage.needed - shortage.supply.free), shortages.len())
        };
        let shortages = availability.nodes.ones().filter_map(|node| match availability.hindrance(node)? {
            Hindrance::Shortages(shortages) => Some(shortages),
            Hindrance::Taint(_) => None,
        });
        let problem = match shortages.min_by_key(lack) {
            None => "every node that this pod may use is cordoned, not ready or under pressure".to_owned(),
            Some(best) => {
                let part = |Shortage { name, needed, supply }: &Shortage| {
                    format!("{} of the {needed} {name}", supply.free.round_down())
                };
                let has_gpus = !best.iter().any(is_gpu) && cx.gpu_containers(pod).next().is_some();
                let but = if has_gpus { "the GPUs, but only " } else { "" };
                format!(
                    "the best node for this pod has {but}{} that it needs free",
                    listed(best.iter().map(part), "and")
                )
            }
        };
        let others = other_products(pod, &closed(), cx);
        let others = (!others.is_empty()).then(|| format!("It would start now with {}.", listed(others, "or")));
        let room = availability
            .has_room_by()
            .map(|time| format!("Time limits make room on a node by {time:.0} at the latest."));
        Some(Self { problem, prospects: others.into_iter().chain(room).collect() })
    }
}

/// The nodes that enforced rules keep a new pod off now.
fn closed_nodes(pod: &Pod, cx: &Context) -> NodeSet {
    let shared = &cx.rules.shared;
    let reserved = shared.gpu_reservation.is_enforced().then(|| reserved_nodes::closed_nodes(pod, cx));
    let at_limit = shared.gpu_quota.if_at_least(Mode::Enforce).map(|rule| rule.closed_nodes(pod, cx));
    reserved.into_iter().chain(at_limit).fold(cx.fleet.none(), |all, nodes| &all | &nodes)
}

/// The products that have room for the pod, were it not for its choice of product or its resource's name.
fn other_products(pod: &Pod, closed: &NodeSet, cx: &Context) -> BTreeSet<String> {
    let relaxed = &without_choice_of_product(pod);
    let mut needs = Needs::of(relaxed, cx.scope());
    let Some(at) = needs.requests.iter().position(|(resource, _)| cx.gpus.is_gpu(resource)) else {
        return BTreeSet::new();
    };
    let own = needs.requests[at].0;
    let is_alternative = |resource: &str| {
        cx.gpus.is_whole_gpu(own)
            && cx.gpus.is_whole_gpu(resource)
            && Vendor::of_resource(resource) == Vendor::of_resource(own)
            && cx.rules.shared.gpu_reservation.if_on().is_none_or(|rule| rule.allows(resource, cx))
    };
    let mut found = BTreeSet::new();
    for (resource, _) in cx.fleet.resources().filter(|(resource, _)| *resource == own || is_alternative(resource)) {
        needs.requests[at].0 = resource;
        let availability = Availability::of(&needs);
        let open = availability.free_nodes().filter(|node| !closed.contains(*node));
        let products: BTreeSet<&str> = open.filter_map(|node| cx.fleet.product(node)).collect();
        let request = if resource == own { String::new() } else { format!(" (as {resource})") };
        found.extend(products.into_iter().map(|product| format!("{product}{request}")));
    }
    found
}

fn without_choice_of_product<'v>(pod: &Pod<'v>) -> Pod<'v> {
    let mut pod = pod.clone();
    for label in VENDORS.iter().flat_map(|vendor| vendor.product_labels) {
        pod.spec.node_selector.remove(label);
        let terms = pod.spec.affinity.iter_mut().flat_map(|affinity| &mut affinity.node_affinity);
        let terms = terms.flat_map(|affinity| &mut affinity.required).flat_map(|required| &mut required.terms);
        // A product that the pod keeps away from stays out, and so a term never becomes empty.
        for requirement in terms.flat_map(|term| &mut term.match_expressions) {
            if requirement.key == *label && requirement.operator == Operator::In {
                *requirement = Requirement::new(label, Operator::Exists, [""; 0]);
            }
        }
    }
    pod
}
