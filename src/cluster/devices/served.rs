//! Extended resources, such as `nvidia.com/gpu`, that a DeviceClass serves on nodes without a device plugin for them.

use std::collections::BTreeMap;

use super::{DeviceIndex, DeviceSearch};
use crate::cluster::{DeviceClass, DeviceRequest, Fleet, Name, NodeSet, Table};
use crate::model::Quantity;

pub struct ServedResource {
    pub name: Name,
    /// Never empty.
    pub nodes: NodeSet,
    /// An upper bound for each group of nodes.
    counts: Vec<usize>,
}

impl ServedResource {
    pub fn all(classes: &Table<DeviceClass>, fleet: &Fleet) -> Vec<Self> {
        let index = fleet.devices();
        let mut counts: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
        for (name, class) in classes.iter() {
            let Some(resource) = &class.extended_resource else { continue };
            // Releases of Kubernetes differ in which of several classes for one name they take.
            let most = counts.entry(resource).or_insert_with(|| vec![0; index.groups.len()]);
            let request = DeviceRequest::of_class(name, 1);
            for (group, count) in DeviceSearch::new(index, classes).counts(&request, &fleet.all()) {
                most[group] = most[group].max(count.at_most);
            }
        }
        let served = |(name, counts): (&str, Vec<usize>)| {
            let mut served = Self { name: name.into(), nodes: fleet.none(), counts };
            let has_some = |id: &usize| !fleet.node(*id).offers(name) && served.amount_on(*id, index).is_positive();
            let nodes: Vec<usize> = (0..fleet.live_count()).filter(has_some).collect();
            served.nodes.extend(nodes);
            (!served.nodes.is_clear()).then_some(served)
        };
        counts.into_iter().filter_map(served).collect()
    }

    /// Any amount fits where the node's devices are unknown.
    pub fn amount_on(&self, node: usize, index: &DeviceIndex) -> Quantity {
        let count = index.group_of(node).and_then(|group| self.counts[group].try_into().ok());
        count.map_or(Quantity::MAX, Quantity::whole)
    }
}
