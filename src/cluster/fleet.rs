//! The live nodes and the policy's node pools, indexed so that a question about all of them is a few set operations.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::devices::{DeviceIndex, ServedResource};
use super::labels::Name;
use super::node_set::{CapacityIndex, Members, NodeSet};
use super::{Cluster, Node};
use crate::model::names::{CPU, EPHEMERAL_STORAGE, MEMORY, PODS, is_label_value};
use crate::model::wording::letters;
use crate::model::{NodeTerm, Operator, Pod, Quantity, Requirement, Taint, VENDORS, Vendor};

/// What a pool does not say about these is unknown, not zero.
const ON_EVERY_NODE: [&str; 4] = [CPU, MEMORY, EPHEMERAL_STORAGE, PODS];

#[derive(Default)]
pub struct Fleet {
    /// Live nodes in order of name, then pools.
    nodes: Vec<Arc<Node>>,
    live_count: usize,
    labels: BTreeMap<Box<str>, Label>,
    resources: BTreeMap<Box<str>, CapacityIndex>,
    taints: Vec<(Taint, NodeSet)>,
    devices: DeviceIndex,
    /// The extended resources that a DeviceClass serves. They are in `resources` too.
    served: Vec<ServedResource>,
    pub(super) products: Vec<(Box<str>, Members)>,
    named_after_product: Vec<Box<str>>,
    /// Each known vendor's GPU resources and DRA drivers that some node has.
    vendor_gpus: Vec<(&'static Vendor, Box<str>)>,
    is_known: bool,
}

struct Label {
    carriers: NodeSet,
    /// In order of value.
    values: Vec<(Name, Members)>,
}

impl Fleet {
    pub fn new(cluster: &Cluster, pools: &[Arc<Node>]) -> Self {
        let live = &cluster.nodes;
        let nodes: Vec<Arc<Node>> = live.shared().chain(pools).cloned().collect();
        let (size, live_count) = (nodes.len(), nodes.len() - pools.len());
        let mut labels: HashMap<&Name, HashMap<&Name, Vec<u32>>> = HashMap::new();
        let mut resources: BTreeMap<&str, Vec<(Quantity, u32)>> = BTreeMap::new();
        let mut taints: BTreeMap<&Taint, NodeSet> = BTreeMap::new();
        for (id, node) in (0u32..).zip(&nodes) {
            for (key, value) in node.labels.entries() {
                labels.entry(key).or_default().entry(value).or_default().push(id);
            }
            for offer in &node.offers {
                resources.entry(&offer.resource).or_default().push((offer.amount, id));
            }
            for taint in &node.taints {
                taints.entry(taint).or_insert_with(|| NodeSet::with_capacity(size)).insert(id as usize);
            }
            for unstated in ON_EVERY_NODE {
                if id as usize >= live_count && !node.offers(unstated) {
                    resources.entry(unstated).or_default().push((Quantity::MAX, id));
                }
            }
        }
        let mut fleet = Self {
            labels: labels.into_iter().map(|(key, values)| ((**key).into(), Label::new(values, size))).collect(),
            taints: taints.into_iter().map(|(taint, nodes)| (taint.clone(), nodes)).collect(),
            is_known: live.is_complete() || !pools.is_empty() && !live.is_stale(),
            nodes: nodes.clone(),
            live_count,
            ..Self::default()
        };
        fleet.devices = DeviceIndex::new(&cluster.resource_slices, &fleet);
        fleet.products = fleet.nodes_by_product();
        fleet.served = ServedResource::all(&cluster.device_classes, &fleet);
        for served in &fleet.served {
            let amounts = served.nodes.ones().map(|id| (served.amount_on(id, &fleet.devices), id as u32));
            resources.entry(&served.name).or_default().extend(amounts);
        }
        let index = |(name, amounts): (&str, _)| (name.into(), CapacityIndex::new(amounts, size));
        fleet.resources = resources.into_iter().map(index).collect();
        fleet.named_after_product = fleet.resources.keys().filter(|it| fleet.names_its_product(it)).cloned().collect();
        let drivers = BTreeSet::from_iter(cluster.resource_slices.iter().map(|(_, slice)| &*slice.driver));
        let by_driver = VENDORS.into_iter().map(|vendor| (vendor, vendor.device_classes[0]));
        let by_resource = fleet.resources.keys().filter_map(|name| Some((Vendor::entry_for(name)?.0, &**name)));
        let offered = by_resource.chain(by_driver.filter(|(_, driver)| drivers.contains(driver)));
        fleet.vendor_gpus = offered.map(|(vendor, name)| (vendor, name.into())).collect();
        fleet
    }

    /// The resources and DRA drivers by which nodes offer this vendor's GPUs.
    pub fn gpus_of(&self, vendor: &Vendor) -> impl Iterator<Item = &str> {
        self.vendor_gpus.iter().filter(move |(other, _)| *other == vendor).map(|(_, name)| &**name)
    }

    /// As `nvidia.com/rtx-8000` is on a node with a `Quadro-RTX-8000`.
    pub fn is_named_after_product(&self, resource: &str) -> bool {
        self.named_after_product.iter().any(|name| **name == *resource)
    }

    fn names_its_product(&self, resource: &str) -> bool {
        let Some(first) = self.offering(resource).and_then(|nodes| nodes.ones().next()) else { return false };
        let labels = &self.node(first).labels;
        let product = Vendor::of_resource(resource).product_labels.iter().find_map(|key| labels.get(key));
        let name = resource.rsplit('/').next().unwrap_or(resource);
        product.is_some_and(|product| letters(product).contains(&letters(name)))
    }

    /// Whether the fleet of `earlier` is also that of `cluster`.
    pub fn is_unchanged(cluster: &Cluster, earlier: &Cluster) -> bool {
        // Devices are indexed only from a whole list of slices.
        let has_devices = cluster.resource_slices.is_complete() || earlier.resource_slices.is_complete();
        cluster.nodes.is_unchanged_from(&earlier.nodes)
            && (!has_devices || cluster.resource_slices.is_unchanged_from(&earlier.resource_slices))
            && cluster.device_classes.is_unchanged_from(&earlier.device_classes)
    }

    pub fn devices(&self) -> &DeviceIndex {
        &self.devices
    }

    /// The nodes that have `resource` from a DeviceClass and not from a device plugin, unless there are none.
    pub fn served_by_class(&self, resource: &str) -> Option<&NodeSet> {
        self.served.iter().find(|served| served.name == resource).map(|served| &served.nodes)
    }

    /// False where neither the nodes nor any pool are known.
    pub fn is_known(&self) -> bool {
        self.is_known
    }

    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    pub fn has_pools(&self) -> bool {
        self.live_count < self.nodes.len()
    }

    /// Ids from here on are the policy's pools.
    pub fn live_count(&self) -> usize {
        self.live_count
    }

    /// What one node has of a resource when it is empty.
    pub fn amount_on(&self, id: usize, resource: &str) -> Quantity {
        if let Some(served) = self.served.iter().find(|served| served.name == resource && served.nodes.contains(id)) {
            return served.amount_on(id, &self.devices);
        }
        let is_unstated = || id >= self.live_count && ON_EVERY_NODE.contains(&resource);
        self.nodes[id].amount(resource).unwrap_or_else(|| if is_unstated() { Quantity::MAX } else { Quantity::ZERO })
    }

    pub fn node(&self, id: usize) -> &Node {
        &self.nodes[id]
    }

    pub fn live_node(&self, name: &str) -> Option<&Node> {
        self.id_of(name).map(|id| self.node(id))
    }

    pub fn none(&self) -> NodeSet {
        NodeSet::with_capacity(self.nodes.len())
    }

    pub fn all(&self) -> NodeSet {
        complement(self.none())
    }

    pub fn named(&self, name: &str) -> NodeSet {
        let mut set = self.none();
        set.extend(self.id_of(name));
        set
    }

    /// The live nodes whose names sort next to `name`.
    pub fn names_near(&self, name: &str) -> impl Iterator<Item = &str> {
        let live = &self.nodes[..self.live_count];
        let at = live.partition_point(|node| *node.name < *name);
        live[at.saturating_sub(16)..live.len().min(at + 16)].iter().map(|node| &*node.name)
    }

    pub fn carrying(&self, key: &str) -> Option<&NodeSet> {
        self.labels.get(key).map(|label| &label.carriers)
    }

    pub fn labelled(&self, key: &str, value: &str) -> NodeSet {
        let mut set = self.none();
        if let Some(members) = self.labels.get(key).and_then(|label| label.members(value)) {
            members.add_to(&mut set);
        }
        set
    }

    pub fn label_keys(&self) -> impl Iterator<Item = &str> + Clone {
        self.labels.keys().map(|key| &**key)
    }

    pub fn all_values_among(&self, key: &str, nodes: &NodeSet) -> Vec<&str> {
        let values = self.labels.get(key).into_iter().flat_map(|label| &label.values);
        values.filter(|(_, members)| members.meet(nodes)).map(|(value, _)| &**value).collect()
    }

    /// The values that `key` has among `nodes`. Of a label with very many values, only those that sort near `near`.
    pub fn values_among(&self, key: &str, nodes: &NodeSet, near: &str) -> Vec<&str> {
        let values = self.labels.get(key).map_or(&[][..], |label| &label.values);
        let at = values.partition_point(|(value, _)| **value < *near);
        let window = if values.len() <= 128 { values } else { &values[at.saturating_sub(8)..values.len().min(at + 8)] };
        window.iter().filter(|(_, members)| members.meet(nodes)).map(|(value, _)| &**value).collect()
    }

    pub fn resources(&self) -> impl Iterator<Item = (&str, &NodeSet)> + Clone {
        self.resources.iter().map(|(name, index)| (&**name, index.all()))
    }

    /// The nodes that have any of `resource`, unless there are none.
    pub fn offering(&self, resource: &str) -> Option<&NodeSet> {
        self.resources.get(resource).map(CapacityIndex::all)
    }

    pub fn with_at_least(&self, resource: &str, amount: Quantity) -> NodeSet {
        self.resources.get(resource).map_or_else(|| self.none(), |index| index.at_least(amount))
    }

    pub fn most_among(&self, resource: &str, nodes: &NodeSet) -> Option<Quantity> {
        self.resources.get(resource)?.most_among(nodes)
    }

    pub fn taints(&self) -> impl Iterator<Item = (&Taint, &NodeSet)> {
        self.taints.iter().map(|(taint, nodes)| (taint, nodes))
    }

    /// The nodes that a pod's `nodeName`, selector and required affinity allow.
    pub fn chosen_by(&self, pod: &Pod) -> NodeSet {
        let mut chosen = if pod.spec.node_name.is_empty() { self.all() } else { self.named(&pod.spec.node_name) };
        for (key, value) in pod.spec.node_selector.iter() {
            chosen.intersect_with(&self.labelled(key, value));
        }
        if let Some(terms) = pod.required_terms() {
            chosen.intersect_with(&self.matching_any(terms));
        }
        chosen
    }

    pub fn matching_any(&self, terms: &[NodeTerm]) -> NodeSet {
        let mut matching = self.none();
        for term in terms.iter().filter(|term| !term.is_empty()) {
            let mut nodes = self.all();
            term.match_expressions.iter().for_each(|requirement| nodes.intersect_with(&self.meeting(requirement)));
            term.match_fields.iter().for_each(|requirement| nodes.intersect_with(&self.meeting_field(requirement)));
            matching.union_with(&nodes);
        }
        matching
    }

    /// A requirement that the scheduler cannot parse is met by no node.
    pub fn meeting(&self, requirement: &Requirement) -> NodeSet {
        let mut set = self.none();
        let takes_values = !matches!(requirement.operator, Operator::Exists | Operator::DoesNotExist);
        if takes_values == requirement.values.is_empty()
            || !requirement.values.iter().all(|value| is_label_value(value))
        {
            return set;
        }
        if let Some(label) = self.labels.get(&*requirement.key) {
            match requirement.operator {
                Operator::In | Operator::NotIn => {
                    let listed = requirement.values.iter().filter_map(|value| label.members(value));
                    listed.for_each(|members| members.add_to(&mut set));
                }
                Operator::Exists | Operator::DoesNotExist => set.union_with(&label.carriers),
                Operator::Gt | Operator::Lt | Operator::Unknown => {
                    let accepted = label.values.iter().filter(|(value, _)| requirement.accepts(Some(value)));
                    accepted.for_each(|(_, members)| members.add_to(&mut set));
                }
            }
        }
        if matches!(requirement.operator, Operator::NotIn | Operator::DoesNotExist) { complement(set) } else { set }
    }

    /// `metadata.name` is the only field that a term can match.
    pub fn meeting_field(&self, requirement: &Requirement) -> NodeSet {
        match (requirement.key.as_str(), requirement.operator, requirement.values.as_slice()) {
            ("metadata.name", Operator::In, [name]) => self.named(name),
            ("metadata.name", Operator::NotIn, [name]) => complement(self.named(name)),
            _ => self.none(),
        }
    }

    pub fn id_of(&self, name: &str) -> Option<usize> {
        self.nodes[..self.live_count].binary_search_by(|node| (*node.name).cmp(name)).ok()
    }
}

impl Label {
    fn new(values: HashMap<&Name, Vec<u32>>, fleet_size: usize) -> Self {
        let members = |(value, nodes): (&Name, Vec<u32>)| (value.clone(), Members::new(nodes, fleet_size));
        let mut values: Vec<(Name, Members)> = values.into_iter().map(members).collect();
        values.sort_by(|a, b| a.0.cmp(&b.0));
        let mut carriers = NodeSet::with_capacity(fleet_size);
        values.iter().for_each(|(_, members)| members.add_to(&mut carriers));
        Self { carriers, values }
    }

    fn members(&self, value: &str) -> Option<&Members> {
        self.values.binary_search_by(|(held, _)| (**held).cmp(value)).ok().map(|at| &self.values[at].1)
    }
}

fn complement(mut set: NodeSet) -> NodeSet {
    set.toggle_range(..);
    set
}
