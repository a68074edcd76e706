//! Drafts `resource-defaults`, so that a manifest with only a GPU limit runs.

use std::collections::BTreeMap;

use super::gpus::{MAX_GPUS, is_other_gpu};
use super::text::{Text, scalar};
use crate::cluster::{Cluster, Node};
use crate::model::Quantity;
use crate::model::names::{CPU, MEMORY, is_extended_resource};
use crate::policy::Policy;

/// The rest of a node is left to its DaemonSets, and to sidecars.
const PERCENT_FOR_GPU_PODS: u64 = 90;

/// What a node has for each of its GPUs.
#[derive(Clone, Copy)]
struct Share {
    millicores: u64,
    mebibytes: u64,
}

/// Each amount is the least of any node, so that pods with the defaults can use every GPU.
pub fn rules(cluster: &Cluster, built_in: &Policy) -> Text {
    // Whole GPUs have no key.
    let mut least: BTreeMap<Option<&str>, Share> = BTreeMap::new();
    for (_, node) in cluster.nodes.iter() {
        let is_gpu =
            |resource: &str| built_in.gpus.is_gpu(resource) || is_extended_resource(resource) && is_other_gpu(resource);
        let gpus = Vec::from_iter(node.offers.iter().filter(|it| it.amount < MAX_GPUS && is_gpu(&it.resource)));
        let count = gpus.iter().map(|offer| offer.amount.count_of(Quantity::ONE)).sum();
        let Some(share) = Share::of(node, count) else { continue };
        for offer in gpus {
            let slice = Some(&*offer.resource).filter(|resource| built_in.gpus.is_slice(resource));
            least.entry(slice).and_modify(|known| *known = known.least(share)).or_insert(share);
        }
    }
    let (mut settings, mut slices) = (Text::default(), Text::default());
    let evidence = |each: &str| format!("{PERCENT_FOR_GPU_PODS}% of the least that a node has for each {each}.");
    for (slice, share) in least {
        match slice {
            None => settings.guess(&evidence("GPU"), &format!("perGpu: {}", share.as_yaml())),
            Some(name) => slices.guess(&evidence("slice"), &format!("{}: {}", scalar(name), share.as_yaml())),
        }
    }
    settings.append(slices.under("perResource"));
    if !settings.is_empty() {
        settings.comment("For containers without a GPU too, add base: {cpu: 1, memory: 2Gi}");
    }
    settings.under("resource-defaults")
}

impl Share {
    /// Nothing for a node without GPUs, or one that has next to nothing for each.
    fn of(node: &Node, gpus: u64) -> Option<Self> {
        let each = |resource, unit: &str| {
            let total = node.amount(resource)?.count_of(unit.parse().ok()?);
            (total.saturating_mul(PERCENT_FOR_GPU_PODS) / 100).checked_div(gpus).filter(|amount| *amount >= 16)
        };
        Some(Self { millicores: each(CPU, "1m")?, mebibytes: each(MEMORY, "1Mi")? })
    }

    fn least(self, other: Self) -> Self {
        Self { millicores: self.millicores.min(other.millicores), mebibytes: self.mebibytes.min(other.mebibytes) }
    }

    /// Rounded down.
    fn as_yaml(self) -> String {
        let amount = |count: u64, small: &str, per_large: u64, large: &str| match count / per_large {
            0 | 1 => format!("{count}{small}"),
            whole => format!("{whole}{large}"),
        };
        format!(
            "{{cpu: {}, memory: {}}}",
            amount(self.millicores, "m", 1000, ""),
            amount(self.mebibytes, "Mi", 1024, "Gi")
        )
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::cluster::{Fact, Kind};
    use crate::yaml::{Dialect, load};

    fn drafted(nodes: &[Value]) -> Option<Value> {
        let mut cluster = Cluster::default();
        for (at, capacity) in nodes.iter().enumerate() {
            let node = json!({"metadata": {"name": format!("n{at}")}, "status": {"capacity": capacity}});
            let (key, fact) = Fact::read(Kind::Node, &node.to_string()).unwrap();
            cluster.put(key, fact);
        }
        let yaml = rules(&cluster, &Policy::default()).finish();
        Some(load(&yaml, Dialect::Literal).unwrap().pop()?.value["resource-defaults"].take())
    }

    #[test]
    fn each_amount_is_the_least_of_any_node_and_slices_have_their_own() {
        let nodes = [
            json!({"cpu": 2, "memory": "4Gi"}),
            json!({"cpu": 64, "memory": "1Ti", "nvidia.com/gpu": 8, "nvidia.com/vram": 49152, "rdma/ib": 63}),
            json!({"cpu": 96, "memory": "200Gi", "amd.com/gpu": 2}),
            json!({"cpu": 16, "memory": "28Gi", "nvidia.com/mig-1g.10gb": 14}),
            json!({"nvidia.com/gpu": 8}),
        ];
        let expected = json!({
            "perGpu": {"cpu": 7, "memory": "90Gi"},
            "perResource": {"nvidia.com/mig-1g.10gb": {"cpu": "1028m", "memory": "1843Mi"}},
        });
        assert_eq!(drafted(&nodes), Some(expected));
        assert_eq!(drafted(&nodes[..1]), None);
    }
}
