//! The fleet's GPUs, and how many of them are free.

mod devices;
mod reserved;

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

pub use reserved::reserved_notes;

use super::pools::PoolStatus;
use crate::cluster::{Kind, Labels, Node, Offer};
use crate::model::names::ARCH_LABEL;
use crate::model::wording::listed;
use crate::model::{NVIDIA, Quantity, Vendor};
use crate::placement::Supply;
use crate::placement::kueue::Queue;
use crate::rules::Context;

#[derive(Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Model {
    pub product: Option<String>,
    /// What to request.
    pub resource: String,
    /// The DeviceClass, if the GPUs come through DRA. It is also the `resource`, unless the class serves one.
    pub device_class: Option<String>,
    /// The node label whose value is `product`.
    pub product_label: Option<String>,
    #[serde(rename = "memoryMiB")]
    pub memory_mib: Option<u64>,
    /// The newest version that the driver runs.
    pub cuda: Option<String>,
    pub architecture: Option<String>,
    pub per_node: u64,
    pub taints: Vec<String>,
    /// `None` where the policy is not known.
    pub needs_reservation: Option<bool>,
}

/// The GPUs of one model on one node or node pool.
pub struct Stock {
    pub node: usize,
    pub model: Model,
    /// `None` where the pods are not known.
    pub free: Option<u64>,
}

/// The nodes that have one model.
#[derive(Serialize)]
pub struct Line {
    #[serde(flatten)]
    pub model: Model,
    /// Zero for a node pool that has no node now.
    pub nodes: usize,
    pub free: Option<u64>,
    /// The namespace's queues that lead to these GPUs. `None` if it has no queues, or they are not known.
    pub queues: Option<BTreeSet<String>>,
}

/// Not as a list, which would raise the webhook's peak memory on a large fleet.
pub fn for_each_stock(cx: &Context, knows_policy: bool, mut visit: impl FnMut(Stock)) {
    let offered = cx.fleet.all().into_ones().flat_map(|id| {
        let node = cx.fleet.node(id);
        let is_listed = |offer: &&Offer| cx.gpus.is_gpu(&offer.resource) || uncounted(&offer.resource, cx).is_some();
        node.offers.iter().filter(is_listed).map(move |offer| Stock {
            node: id,
            model: model(node, offer, cx.gpus.is_slice(&offer.resource)),
            free: Some(Supply::of(&offer.resource, id, cx.scope()).free.count_of(Quantity::ONE)),
        })
    });
    let reserved = cx.rules.shared.gpu_reservation.if_on();
    let mut complete = |Stock { node, mut model, free }| {
        model.needs_reservation =
            knows_policy.then(|| reserved.is_some_and(|rule| rule.resources.matches(&model.resource)));
        let takes_pods = node < cx.fleet.live_count() && cx.fleet.node(node).passing_taints.is_empty();
        let free = if takes_pods { free } else { Some(0) }.filter(|_| cx.cluster.pods.is_complete());
        visit(Stock { node, model, free });
    };
    offered.for_each(&mut complete);
    devices::for_each_stock(cx, complete);
}

pub fn inventory(cx: &Context, knows_policy: bool) -> Vec<Line> {
    let mut by_model: BTreeMap<Model, Vec<(usize, Option<u64>)>> = BTreeMap::new();
    for_each_stock(cx, knows_policy, |stock| by_model.entry(stock.model).or_default().push((stock.node, stock.free)));
    let queues = queues(cx);
    let line = |(model, stock): (Model, Vec<(usize, Option<u64>)>)| {
        let nodes = || stock.iter().map(|(node, _)| *node);
        let leads_here = |queue: &&Queue| {
            nodes().any(|node| queue.leads_to(&model.resource, &cx.fleet.node(node).labels, cx.cluster))
        };
        Line {
            nodes: nodes().filter(|node| *node < cx.fleet.live_count()).count(),
            free: stock.iter().map(|(_, free)| *free).sum(),
            queues: queues.as_ref().map(|all| all.iter().filter(leads_here).map(|it| it.name.to_owned()).collect()),
            model,
        }
    };
    by_model.into_iter().map(line).collect()
}

/// `None` if the namespace has no queues, or if they are not known.
fn queues<'a>(cx: &Context<'a>) -> Option<Vec<Queue<'a>>> {
    let are_known = cx.cluster.is_complete(Kind::ClusterQueue) && cx.cluster.is_complete(Kind::ResourceFlavor);
    let has_any = cx.cluster.local_queues.in_namespace(cx.namespace).next().is_some();
    (are_known && has_any).then(|| Queue::all(cx.scope()).collect())
}

/// For a user who may not read pods. A pool cannot tell how its free GPUs are spread over several lines.
pub fn take_free_from(pools: &[PoolStatus], lines: &mut [Line]) {
    for pool in pools {
        let is_its = |line: &&mut Line| (&line.model.product, &line.model.resource) == (&pool.product, &pool.resource);
        if let [only] = Vec::from_iter(lines.iter_mut().filter(is_its)).as_mut_slice() {
            only.free = only.free.or(pool.free);
        }
    }
}

/// For a user who may not read nodes either.
impl From<PoolStatus> for Line {
    fn from(pool: PoolStatus) -> Self {
        let model = Model {
            product: pool.product,
            product_label: pool.product_label,
            resource: pool.resource,
            device_class: pool.device_class,
            per_node: pool.per_node,
            memory_mib: pool.memory.as_deref().and_then(mebibytes),
            needs_reservation: Some(pool.needs_reservation),
            ..Model::default()
        };
        Self { model, nodes: pool.nodes as usize, free: pool.free, queues: None }
    }
}

impl Model {
    /// To the nearest GiB.
    pub fn memory(&self) -> Option<String> {
        self.memory_mib.map(|mebibytes| format!("{}Gi", mebibytes.saturating_add(512) / 1024))
    }
}

/// Says so if nodes offer GPUs that no rule looks at.
pub fn uncounted_note(cx: &Context) -> Option<String> {
    let (resources, entries): (BTreeSet<&str>, BTreeSet<&str>) =
        cx.fleet.resources().filter_map(|(resource, _)| Some((resource, uncounted(resource, cx)?))).unzip();
    (!resources.is_empty()).then(|| {
        let (resources, entries) = (listed(resources, "and"), listed(entries, "and"));
        format!("The policy does not count {resources} as GPUs, so gpuvet does not isolate them. An admin can add {entries} to gpus.resources.")
    })
}

/// For a vendor's GPU that the policy neither counts nor ignores: the entry that would count it.
fn uncounted(resource: &str, cx: &Context) -> Option<&'static str> {
    let (vendor, entry) =
        Vendor::entry_for(resource).filter(|_| !cx.gpus.is_gpu(resource) && !cx.gpus.is_other_device(resource))?;
    // NVIDIA's entry also matches its NICs.
    (*vendor != NVIDIA || Vendor::offering(resource).is_some()).then_some(entry)
}

fn model(node: &Node, offer: &Offer, is_slice: bool) -> Model {
    let (labels, resource) = (&node.labels, offer.resource.to_string());
    let vendor = Vendor::of_resource(&resource);
    // A MIG slice and an AMD partition have only a part of the card's memory. The first has labels of its own.
    let is_part = is_slice && resource.contains("/mig-") || *vendor != NVIDIA && Vendor::offering(&resource).is_none();
    let card_memory = vendor.memory_label.filter(|_| !is_part).and_then(|key| labels.get(key));
    let memory = labels.get(&format!("{resource}.memory")).or(card_memory);
    let product = vendor.product_labels.iter().find_map(|key| Some((*key, labels.get(key)?)));
    Model {
        product: product.map(|(_, name)| name.to_owned()),
        product_label: product.map(|(key, _)| key.to_owned()),
        memory_mib: memory.and_then(|value| vendor.memory_mib(value)),
        cuda: cuda_version(labels).filter(|_| *vendor == NVIDIA),
        architecture: labels.get(ARCH_LABEL).map(str::to_owned),
        per_node: offer.amount.floor_for(&resource).as_decimal().parse().unwrap_or_default(),
        taints: node.taints.iter().map(ToString::to_string).collect(),
        resource,
        device_class: None,
        needs_reservation: None,
    }
}

fn mebibytes(amount: &str) -> Option<u64> {
    Some(amount.parse::<Quantity>().ok()?.count_of(Quantity::whole(1 << 20)))
}

fn cuda_version(labels: &Labels) -> Option<String> {
    ["nvidia.com/cuda.runtime-version", "nvidia.com/cuda.runtime"].into_iter().find_map(|prefix| {
        let part = |name: &str| labels.get(&format!("{prefix}.{name}"));
        Some([Some(part("major")?), part("minor")].into_iter().flatten().collect::<Vec<_>>().join("."))
    })
}
