//! Drafts `gpus`: the resources and device classes that are GPUs.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::text::Text;
use crate::cluster::Cluster;
use crate::commands::shared::was_allowed;
use crate::model::names::is_extended_resource;
use crate::model::wording::counted;
use crate::model::{NVIDIA, Quantity, VENDORS, Vendor};
use crate::policy::Policy;
use crate::sources::state::{Api, Scope};

/// No node has this many GPUs, even in time slices.
pub const MAX_GPUS: Quantity = Quantity::whole(1000);

/// Whether a resource that the built-in policy does not count is a GPU.
pub fn is_other_gpu(resource: &str) -> bool {
    if VENDORS.iter().any(|vendor| resource.starts_with(vendor.domain)) {
        return false;
    }
    let is_counter = ["mem", "core", "monitoring"].iter().any(|word| resource.contains(word));
    resource.contains("gpu") && !is_counter
}

/// The names of the cluster's DRA device classes, or none if the caller may not list them.
pub fn device_classes(api: &Api) -> anyhow::Result<Vec<String>> {
    let mut names = Vec::new();
    let listed = api.list_resource("resource.k8s.io", "deviceclasses", &Scope::Everywhere, |_, json| {
        let class: Value = serde_json::from_str(json).unwrap_or_default();
        names.extend(class["metadata"]["name"].as_str().map(str::to_owned));
    });
    was_allowed(listed, "deviceclasses")?;
    Ok(names)
}

pub fn draft(cluster: &Cluster, device_classes: &[String], built_in: &Policy) -> Text {
    let offers = || cluster.nodes.iter().flat_map(|(_, node)| &node.offers);
    let mut offered: BTreeMap<&str, (usize, Quantity)> = BTreeMap::new();
    for offer in offers().filter(|it| is_extended_resource(&it.resource)) {
        let (nodes, most) = offered.entry(&offer.resource).or_default();
        (*nodes, *most) = (*nodes + 1, offer.amount.max(*most));
    }
    let (mut resources, mut ignored, mut others) = (Text::default(), Text::default(), BTreeMap::new());
    let mut has_any = device_classes.iter().any(|class| built_in.gpus.device_classes.matches(class));
    for (resource, (nodes, most)) in offered {
        let seen = format!("{resource}: up to {} a node, on {}", most.as_decimal(), counted(nodes, "node"));
        match (built_in.gpus.is_gpu(resource), most < MAX_GPUS) {
            (true, true) => resources.comment(&format!("  {seen}")),
            (true, false) => ignored.guess_item(&format!("{seen}, so it counts something else."), resource),
            (false, true) if is_other_gpu(resource) => {
                others.insert(resource, format!("{seen}. Without this entry, no rule counts these GPUs."));
            }
            _ => continue,
        }
        has_any = true;
    }
    // The list replaces the built-in one, and all vendors in it then take part. So it is written only if it is needed.
    if !others.is_empty() {
        let entries = offers().filter_map(|offer| Some(Vendor::entry_for(&offer.resource)?.1));
        for entry in BTreeSet::from_iter(entries.chain(NVIDIA.policy_entries.iter().copied())) {
            resources.item(entry);
        }
    }
    others.iter().for_each(|(entry, evidence)| resources.guess_item(evidence, entry));
    let classes = other_device_classes(device_classes);
    if !has_any && classes.is_empty() {
        resources.comment("No node offers a GPU now. Describe those that an autoscaler can add under nodePools.");
    }
    let mut text = resources.under("resources");
    text.append(ignored.under("ignore"));
    text.append(classes.under("deviceClasses"));
    text
}

/// The list replaces the built-in one, so it repeats NVIDIA's classes.
fn other_device_classes(all: &[String]) -> Text {
    let mut text = Text::default();
    for (class, vendor) in
        all.iter().map(|class| (class, Vendor::of_device_class(class))).filter(|(_, it)| **it != NVIDIA)
    {
        text.guess_item(&format!("a DRA device class of {}'s driver.", vendor.name), class);
    }
    if !text.is_empty() {
        let kept = all.iter().filter(|class| NVIDIA.device_classes.contains(&class.as_str()));
        kept.for_each(|class| text.item(class));
    }
    text
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cluster::{Fact, Kind};
    use crate::yaml::{Dialect, load};

    #[test]
    fn every_vendors_gpus_are_drafted_and_none_of_their_counters() {
        let capacity = json!({
            "amd.com/cpx_nps4": 64, "amd.com/spx_nps1": 8, "gpu.intel.com/xe": 2, "gpu.intel.com/tiles": 4,
            "habana.ai/gaudi": 8, "example.com/shared-gpu": 4, "example.com/gpu-memory": 80,
        });
        let node = json!({"metadata": {"name": "n"}, "status": {"capacity": capacity}});
        let ((key, fact), mut cluster) = (Fact::read(Kind::Node, &node.to_string()).unwrap(), Cluster::default());
        cluster.put(key, fact);
        let classes = ["dra.net", "gpu.amd.com", "gpu.nvidia.com"].map(String::from);
        let yaml = draft(&cluster, &classes, &Policy::default()).finish();
        let expected = json!({
            "resources": ["amd.com/?px_nps*", "gpu.intel.com/xe", "habana.ai/gaudi", "nvidia.com/*", "example.com/shared-gpu"],
            "deviceClasses": ["gpu.amd.com", "gpu.nvidia.com"],
        });
        assert_eq!(load(&yaml, Dialect::Literal).unwrap()[0].value, expected, "{yaml}");
    }
}
