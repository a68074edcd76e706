//! Nodes grouped by their devices, so that the work for a claim depends on the number of models and not of nodes.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use internment::ArcIntern;

use super::merged::MergeCache;
use super::{Attribute, AttributeValue, Column, DeviceKind, Devices};
use crate::cluster::node_set::Members;
use crate::cluster::{Fleet, Name, NodeAccess, NodeSet, ResourceSlice, Table};

/// An attribute with more different columns than this identifies devices, as a UUID does.
const MAX_DISTINCT_COLUMNS: usize = 128;
/// How many pairs of a node and a set of devices are indexed. Slices that many nodes share multiply them.
const MAX_LINKS: usize = 200_000;

#[derive(Default)]
pub struct DeviceIndex {
    /// Every node whose devices are known is in one, even if it has none.
    pub(super) groups: Vec<Group>,
    group_of: Vec<Option<u32>>,
    /// The policy's pools, nodes whose driver is still publishing, and all nodes if the slices are not listed.
    pub(super) unknown: NodeSet,
    pub(super) attributes: Vec<Attribute>,
    /// The nodes of a group differ in these, but agree on which of their devices have equal values.
    pub(super) identifiers: HashSet<Attribute>,
    pub(super) merge_cache: MergeCache,
}

pub(super) struct Group {
    pub nodes: Members,
    /// The devices of one of the nodes.
    pub devices: Vec<Arc<Devices>>,
}

#[derive(PartialEq, Eq, Hash)]
enum ColumnKey<'a> {
    Values(&'a ArcIntern<Column>),
    /// For each device, the number of its value in the order in which the node's values appear.
    Pattern(&'a Attribute, Vec<Option<usize>>),
}

impl DeviceIndex {
    pub fn new(slices: &Table<ResourceSlice>, fleet: &Fleet) -> Self {
        let mut unknown = fleet.none();
        unknown.insert_range(fleet.live_count()..);
        let are_all_known = slices.is_complete() && !slices.has_unknown_objects();
        let Some(by_node) = are_all_known.then(|| devices_by_node(slices, fleet, &mut unknown)).flatten() else {
            return Self { unknown: fleet.all(), ..Self::default() };
        };
        let mut columns: HashMap<&Attribute, HashSet<&ArcIntern<Column>>> = HashMap::new();
        for column in by_node.iter().flatten().flat_map(|devices| &devices.columns) {
            let distinct = columns.entry(&column.attribute).or_default();
            if distinct.len() <= MAX_DISTINCT_COLUMNS {
                distinct.insert(column);
            }
        }
        let identifiers = columns.iter().filter(|(_, distinct)| distinct.len() > MAX_DISTINCT_COLUMNS);
        let identifiers: HashSet<Attribute> = identifiers.map(|(attribute, _)| (*attribute).clone()).collect();

        let (mut numbers, mut members) = (HashMap::new(), Vec::<Vec<u32>>::new());
        let mut group_of = vec![None; by_node.len()];
        for (node, devices) in by_node.iter().enumerate().filter(|(node, _)| !unknown.contains(*node)) {
            let group = *numbers.entry(group_key(devices, &identifiers)).or_insert(members.len());
            if group == members.len() {
                members.push(Vec::new());
            }
            members[group].push(node as u32);
            group_of[node] = Some(group as u32);
        }
        let group = |nodes: Vec<u32>| Group {
            devices: by_node[nodes[0] as usize].iter().copied().cloned().collect(),
            nodes: Members::new(nodes, unknown.len()),
        };
        let groups = members.into_iter().map(group).collect();
        Self {
            groups,
            group_of,
            unknown,
            attributes: columns.into_keys().cloned().collect(),
            identifiers,
            merge_cache: MergeCache::default(),
        }
    }

    /// Every attribute and capacity that a device has.
    pub fn attributes(&self) -> &[Attribute] {
        &self.attributes
    }

    /// The position of the node's group, unless its devices are unknown.
    pub fn group_of(&self, node: usize) -> Option<usize> {
        Some((*self.group_of.get(node)?)? as usize)
    }
}

/// Adds to `unknown` the nodes of pools that lack a slice. `None` if there is too much to index.
fn devices_by_node<'a>(
    slices: &'a Table<ResourceSlice>,
    fleet: &Fleet,
    unknown: &mut NodeSet,
) -> Option<Vec<Vec<&'a Arc<Devices>>>> {
    // The newest generation of each pool, and how many of its slices are missing.
    let mut pools: HashMap<(&Name, &Name), (i64, i64)> = HashMap::new();
    for (_, slice) in slices.iter() {
        let first = (slice.generation, slice.slices_in_pool);
        let (generation, missing) = pools.entry((&slice.driver, &slice.pool)).or_insert(first);
        if slice.generation > *generation {
            (*generation, *missing) = first;
        }
        *missing = missing.saturating_sub((slice.generation == *generation).into());
    }
    let (mut by_node, mut links) = (vec![Vec::new(); fleet.live_count()], 0);
    for (_, slice) in slices.iter() {
        let (generation, missing) = pools[&(&slice.driver, &slice.pool)];
        for (access, devices) in &slice.devices {
            let nodes: Vec<usize> = match access {
                NodeAccess::Named(name) => fleet.id_of(name).into_iter().collect(),
                NodeAccess::Matching(terms) => fleet.matching_any(terms).ones().collect(),
                NodeAccess::All | NodeAccess::Unknown => (0..fleet.live_count()).collect(),
            };
            links += nodes.len();
            if links > MAX_LINKS {
                return None;
            }
            if missing != 0 || *access == NodeAccess::Unknown {
                unknown.extend(nodes);
            } else if slice.generation == generation && devices.count > 0 {
                for node in nodes.into_iter().filter(|node| *node < fleet.live_count()) {
                    by_node[node].push(devices);
                }
            }
        }
    }
    // Slices have random names, so their order would set equal nodes apart.
    for devices in &mut by_node {
        devices.sort_by(|a: &&Arc<Devices>, b| (&*a.kind.driver, a.count).cmp(&(&*b.kind.driver, b.count)));
    }
    Some(by_node)
}

fn group_key<'a>(
    node: &[&'a Arc<Devices>],
    identifiers: &HashSet<Attribute>,
) -> Vec<(&'a DeviceKind, usize, Vec<ColumnKey<'a>>)> {
    let mut numbers: HashMap<(&Attribute, &AttributeValue), usize> = HashMap::new();
    let mut column_key = |column: &'a ArcIntern<Column>, count: usize| {
        if !identifiers.contains(&column.attribute) {
            return ColumnKey::Values(column);
        }
        let mut number = |value| {
            let next = numbers.len();
            *numbers.entry((&column.attribute, value)).or_insert(next)
        };
        ColumnKey::Pattern(&column.attribute, (0..count).map(|at| column.value(at).map(&mut number)).collect())
    };
    let key = |devices: &&'a Arc<Devices>| {
        let columns = devices.columns.iter().map(|column| column_key(column, devices.count)).collect();
        (&devices.kind, devices.count, columns)
    };
    node.iter().map(key).collect()
}
