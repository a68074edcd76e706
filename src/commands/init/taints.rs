//! Drafts the rules that add tolerations, from the names of the taints and the nodes that have them.

use std::collections::BTreeMap;

use super::gpus::is_other_gpu;
use super::text::{Text, scalar};
use crate::cluster::{Cluster, Node};
use crate::model::names::ARCH_LABEL;
use crate::model::wording::listed;
use crate::model::{Effect, Quantity, Taint, Vendor};
use crate::policy::Policy;

const LARGE: Quantity = Quantity::whole(4);

const ARM_WORDS: [&str; 6] = ["arm", "arm64", "aarch64", "arch", "grace", "gh200"];
const LARGE_WORDS: [&str; 5] = ["large", "big", "multi", "multigpu", "job"];
/// A taint that names the owner of a node. Tolerating it would open that owner's nodes to everyone.
const OWNER_WORDS: [&str; 8] =
    ["reserved", "reservation", "dedicated", "team", "owner", "project", "maintenance", "spot"];

type Carriers<'c> = BTreeMap<&'c Taint, Vec<&'c Node>>;

/// With `adds_tolerations`, the API server lets a pod tolerate the taints named after the resources that it requests.
pub fn rules(cluster: &Cluster, built_in: &Policy, adds_tolerations: bool) -> Text {
    let nodes = || cluster.nodes.iter().map(|(_, node)| node);
    let mut carriers = Carriers::new();
    for node in nodes() {
        let taints = node.taints.iter().filter(|taint| !taint.key.starts_with("node-role.kubernetes.io/"));
        taints.for_each(|taint| carriers.entry(taint).or_default().push(node));
    }
    let is_arm64 = |node: &Node| node.labels.get(ARCH_LABEL) == Some("arm64");
    let is_gpu = |resource: &str| built_in.gpus.is_whole_gpu(resource) || is_other_gpu(resource);
    let has_gpus =
        |node: &Node, least| node.offers.iter().any(|offer| is_gpu(&offer.resource) && offer.amount >= least);
    let is_large = |node: &Node| has_gpus(node, LARGE);

    let is_gpu_or_slice = |resource: &str| built_in.gpus.is_gpu(resource) || is_other_gpu(resource);
    let mut text = gpu_toleration(&mut carriers, cluster, is_gpu_or_slice, adds_tolerations).under("gpu-toleration");
    let arm64 = take(&mut carriers, is_arm64, &ARM_WORDS, !nodes().all(is_arm64), is_gpu);
    text.append(tolerations(arm64, "only arm64 nodes have this taint").under("arm64-toleration"));
    let has_small = nodes().any(|node| has_gpus(node, Quantity::ONE) && !is_large(node));
    let large = take(&mut carriers, is_large, &LARGE_WORDS, has_small, is_gpu);
    let mut settings = Text::default();
    if !large.is_empty() {
        settings.guess("pods with this many GPUs may use the large nodes.", &format!("minGpus: {LARGE}"));
    }
    settings.append(tolerations(large, &format!("only nodes with {LARGE} or more GPUs have this taint")));
    text.append(settings.under("large-job-toleration"));
    if !carriers.is_empty() {
        let taints: Vec<String> = carriers.keys().map(ToString::to_string).collect();
        text.comment(&format!("No rule tolerates these taints: {}.", taints.join(", ")));
        text.comment("To keep pods from tolerating them by hand: gpuvet explain reserved-taints");
    }
    text
}

/// Takes the taints that mean no more than "this node has GPUs".
fn gpu_toleration(
    carriers: &mut Carriers,
    cluster: &Cluster,
    is_gpu: impl Fn(&str) -> bool,
    adds_tolerations: bool,
) -> Text {
    let gpus_of =
        |node: &Node| Vec::from_iter(node.offers.iter().map(|it| it.resource.to_string()).filter(|it| is_gpu(it)));
    let is_named_after = |taint: &Taint, resource: &String| {
        taint.effect == Effect::NoSchedule
            && [resource, Vendor::of_resource(resource).plain_resource()].contains(&&*taint.key)
    };
    let is_resource = |taint: &&Taint, nodes: &mut Vec<&Node>| {
        nodes.iter().any(|node| gpus_of(node).iter().any(|resource| is_named_after(taint, resource)))
    };
    let named: Carriers = carriers.extract_if(.., is_resource).collect();
    let gpu_nodes = cluster.nodes.iter().filter(|(_, node)| !gpus_of(node).is_empty()).count();
    let is_general = |taint: &&Taint, nodes: &mut Vec<&Node>| {
        let is_about_more = [&ARM_WORDS[..], &LARGE_WORDS, &OWNER_WORDS].iter().any(|words| says(taint, words));
        let is_on_gpu_nodes = nodes.len() == gpu_nodes && nodes.iter().all(|node| !gpus_of(node).is_empty());
        is_on_gpu_nodes && says(taint, &["gpu", "gpus"]) && !is_about_more
    };
    let mut general: Carriers = carriers.extract_if(.., is_general).collect();
    let is_covered = |(taint, nodes): (&&Taint, &Vec<&Node>)| {
        adds_tolerations && nodes.iter().all(|node| gpus_of(node).iter().all(|resource| **resource == *taint.key))
    };
    let mut text = Text::default();
    if general.is_empty() && named.iter().all(is_covered) {
        return text;
    }
    let taints = listed(named.keys().chain(general.keys()), "and");
    text.guess(
        &format!("GPU nodes are tainted {taints}, and nothing lets every GPU pod tolerate that."),
        "mode: enforce",
    );
    text.comment("To keep other pods off those nodes, list the keys under reserved-taints.");
    // A list replaces the rule's own tolerations.
    if !general.is_empty() {
        general.extend(named);
        text.append(tolerations(general, "GPU nodes have this taint"));
    }
    text
}

/// Takes the taints that only such nodes have: those whose name says so, or else all that could mean nothing else.
fn take<'c>(
    carriers: &mut Carriers<'c>,
    is_such: impl Fn(&Node) -> bool,
    words: &[&str],
    has_other_nodes: bool,
    is_gpu: impl Fn(&str) -> bool,
) -> Carriers<'c> {
    let only_theirs = |nodes: &[&Node]| nodes.iter().all(|node| is_such(node));
    let named: Carriers = carriers.extract_if(.., |taint, nodes| only_theirs(nodes) && says(taint, words)).collect();
    if !named.is_empty() || !has_other_nodes {
        return named;
    }
    let is_about_something_else = |taint: &Taint| says(taint, &OWNER_WORDS) || is_gpu(&taint.key);
    carriers.extract_if(.., |taint, nodes| only_theirs(nodes) && !is_about_something_else(taint)).collect()
}

/// The key's prefix is the site's domain, which says nothing.
fn says(taint: &Taint, words: &[&str]) -> bool {
    let text = format!("{} {}", taint.key.rsplit('/').next().unwrap_or_default(), taint.value).to_ascii_lowercase();
    text.split(|letter: char| !letter.is_ascii_alphanumeric()).any(|word| words.contains(&word))
}

fn tolerations(taints: Carriers, evidence: &str) -> Text {
    let mut list = Text::default();
    for (taint, nodes) in taints {
        let value = if taint.value.is_empty() { String::new() } else { format!(", value: {}", scalar(&taint.value)) };
        let item = format!("- {{key: {}{value}, effect: {}}}", scalar(&taint.key), taint.effect.name());
        list.guess(&format!("{evidence} ({}).", listed(nodes.iter().map(|node| &node.name), "and")), &item);
    }
    list.under("tolerations")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cluster::{Fact, Kind};

    /// Each node is its architecture, its GPUs and its taint keys.
    fn drafted(nodes: &[(&str, u32, &[&str])], resource: &str, adds_tolerations: bool) -> serde_json::Value {
        let mut cluster = Cluster::default();
        for (at, (arch, gpus, keys)) in nodes.iter().enumerate() {
            let taints: Vec<_> = keys.iter().map(|key| json!({"key": key, "effect": "NoSchedule"})).collect();
            let node = json!({
                "metadata": {"name": format!("n{at}"), "labels": {ARCH_LABEL: arch}},
                "spec": {"taints": taints}, "status": {"capacity": {resource: gpus}},
            });
            let (key, fact) = Fact::read(Kind::Node, &node.to_string()).unwrap();
            cluster.put(key, fact);
        }
        let yaml = rules(&cluster, &Policy::default(), adds_tolerations).finish();
        crate::yaml::load(&yaml, crate::yaml::Dialect::Literal).unwrap().pop().map(|it| it.value).unwrap_or_default()
    }

    fn guessed(nodes: &[(&str, u32, &[&str])]) -> serde_json::Value {
        let rules = drafted(nodes, "nvidia.com/gpu", false);
        let keys = |rule: &str| rules[rule]["tolerations"].as_array().into_iter().flatten().map(|it| it["key"].clone());
        json!([Vec::from_iter(keys("arm64-toleration")), Vec::from_iter(keys("large-job-toleration"))])
    }

    #[test]
    fn a_taint_with_a_fitting_name_is_preferred() {
        let nodes: [(_, _, &[&str]); 3] =
            [("arm64", 1, &["a.io/arm64", "a.io/x"]), ("amd64", 8, &["a.io/large", "a.io/y"]), ("amd64", 2, &[])];
        assert_eq!(guessed(&nodes), json!([["a.io/arm64"], ["a.io/large"]]));
    }

    #[test]
    fn gpu_toleration_is_on_only_where_nothing_else_adds_it() {
        let rule = |keys, resource, adds| {
            drafted(&[("amd64", 2, keys), ("amd64", 0, &[])], resource, adds)["gpu-toleration"].clone()
        };
        let (on, off) = (json!({"mode": "enforce"}), json!(null));
        assert_eq!(rule(&["nvidia.com/gpu"], "nvidia.com/gpu", false), on);
        assert_eq!(rule(&["nvidia.com/gpu"], "nvidia.com/gpu", true), off);
        assert_eq!(rule(&["nvidia.com/gpu"], "nvidia.com/mig-1g.10gb", true), on);
        assert_eq!(rule(&["amd.com/gpu"], "amd.com/gpu", false), on);
        assert_eq!(rule(&["a.io/reserved-gpu"], "nvidia.com/gpu", false), off);
        let listed = rule(&["a.io/gpu", "nvidia.com/gpu"], "nvidia.com/gpu", true)["tolerations"].clone();
        assert_eq!([&listed[0]["key"], &listed[1]["key"]], ["a.io/gpu", "nvidia.com/gpu"]);
    }

    #[test]
    fn a_taint_that_names_an_owner_is_not_tolerated() {
        let nodes: [(_, _, &[&str]); 4] = [
            ("arm64", 1, &["a.io/x", "node-role.kubernetes.io/control-plane"]),
            ("amd64", 8, &["a.io/reserved", "nvidia.com/gpu", "a.io/everywhere"]),
            ("amd64", 8, &["a.io/y"]),
            ("amd64", 2, &["a.io/everywhere"]),
        ];
        assert_eq!(guessed(&nodes), json!([["a.io/x"], ["a.io/y"]]));
        assert_eq!(guessed(&[("arm64", 8, &["a.io/x"])]), json!([[], []]));
    }
}
