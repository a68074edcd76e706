//! The model of a node's GPUs.

use std::collections::BTreeMap;

use crate::cluster::node_set::Members;
use crate::cluster::{Fleet, NodeSet};
use crate::model::VENDORS;

/// The attribute of NVIDIA's DRA driver.
const PRODUCT_ATTRIBUTE: &str = "productName";

impl Fleet {
    /// The label that names the product, and its value.
    pub fn product_label(&self, node: usize) -> Option<(&'static str, &str)> {
        let labels = &self.node(node).labels;
        VENDORS.iter().flat_map(|vendor| vendor.product_labels).find_map(|key| Some((*key, labels.get(key)?)))
    }

    /// The nodes whose product passes `test`.
    pub fn with_product(&self, test: impl Fn(&str) -> bool) -> NodeSet {
        let mut passing = self.none();
        self.products.iter().filter(|(product, _)| test(product)).for_each(|(_, nodes)| nodes.add_to(&mut passing));
        passing
    }

    pub(in crate::cluster) fn nodes_by_product(&self) -> Vec<(Box<str>, Members)> {
        let (size, mut products) = (self.none().len(), BTreeMap::<&str, Vec<u32>>::new());
        for (node, product) in (0..size).filter_map(|node| Some((node, self.product(node)?))) {
            products.entry(product).or_default().push(node as u32);
        }
        products.into_iter().map(|(product, nodes)| (product.into(), Members::new(nodes, size))).collect()
    }

    /// By its labels, or else by its DRA devices.
    pub fn product(&self, node: usize) -> Option<&str> {
        if let Some((_, product)) = self.product_label(node) {
            return Some(product);
        }
        let group = &self.devices().groups[self.devices().group_of(node)?];
        let mut columns = group.devices.iter().flat_map(|devices| &devices.columns);
        columns.find(|column| column.attribute.id == PRODUCT_ATTRIBUTE)?.value(0)?.as_text()
    }
}
