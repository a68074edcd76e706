//! The GPUs that nodes offer through DRA.

use std::collections::{BTreeMap, HashMap};

use super::{Model, Stock, mebibytes};
use crate::cluster::{Attribute, AttributeValue, DeviceRequest, Devices};
use crate::model::Quantity;
use crate::model::names::ARCH_LABEL;
use crate::placement::FreeDevices;
use crate::rules::Context;

/// The attributes that the table shows, as NVIDIA's driver names them.
const PRODUCT: &str = "productName";
const MEMORY: &str = "memory";
const CUDA: &str = "cudaDriverVersion";

/// What the table shows of one device: its product, memory in MiB and CUDA version.
type Card = (Option<String>, Option<u64>, Option<String>);

pub fn for_each_stock(cx: &Context, mut visit: impl FnMut(Stock)) {
    let knows_claims = cx.cluster.resource_claims.is_complete()
        || cx.cluster.pods.index().with_devices().all(|(_, pod)| pod.device_claims.is_empty());
    for (name, class) in cx.cluster.device_classes.iter() {
        let extended = class.extended_resource.as_deref().filter(|resource| cx.gpus.is_gpu(resource));
        if extended.is_none() && !cx.gpus.device_classes.matches(name) {
            continue;
        }
        let mut cards: HashMap<usize, BTreeMap<Card, u64>> = HashMap::new();
        let is_shown = |attribute: &Attribute| [PRODUCT, MEMORY, CUDA].contains(&&*attribute.id);
        for matching in cx.scope().device_search().matching(&DeviceRequest::of_class(name, 1), is_shown) {
            let mut counts = BTreeMap::new();
            matching.devices.iter().for_each(|(devices, at)| *counts.entry(card(devices, *at)).or_default() += 1);
            cards.extend(matching.groups.iter().map(|group| (*group, counts.clone())));
        }
        let free = FreeDevices::matching(&DeviceRequest::of_class(name, 1), cx.scope());
        for id in 0..cx.fleet.live_count() {
            let node = cx.fleet.node(id);
            let on_node = cx.fleet.devices().group_of(id).and_then(|group| cards.get(&group));
            let supply = free.on(id).filter(|_| knows_claims);
            // Which model a held device is, is not known. So on a node with several, it counts against each.
            let held = supply.map(|supply| (supply.total - supply.free).count_of(Quantity::ONE));
            for ((product, memory_mib, cuda), per_node) in on_node.cloned().unwrap_or_default() {
                let model = Model {
                    product,
                    resource: extended.filter(|resource| !node.offers(resource)).unwrap_or(name).to_owned(),
                    device_class: Some(name.to_owned()),
                    product_label: None,
                    memory_mib,
                    cuda,
                    architecture: node.labels.get(ARCH_LABEL).map(str::to_owned),
                    per_node,
                    taints: node.taints.iter().map(ToString::to_string).collect(),
                    needs_reservation: None,
                };
                visit(Stock { node: id, model, free: held.map(|held| per_node.saturating_sub(held)) });
            }
        }
    }
}

fn card(devices: &Devices, at: usize) -> Card {
    let text = |id: &str| match devices.columns.iter().find(|column| column.attribute.id == id)?.value(at)? {
        AttributeValue::String(text) | AttributeValue::Version(text) | AttributeValue::Quantity(text) => Some(&**text),
        _ => None,
    };
    let cuda = text(CUDA).and_then(|version| version.rsplit_once('.')).map(|(major_and_minor, _)| major_and_minor);
    (text(PRODUCT).map(str::to_owned), text(MEMORY).and_then(mebibytes), cuda.map(str::to_owned))
}
