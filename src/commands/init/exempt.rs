//! Drafts `exempt.namespaces`: those whose pods serve the nodes or the whole cluster.

use std::collections::BTreeMap;

use super::inventory::{Inventory, Program};
use super::software::{self, Role};
use super::text::Text;
use crate::commands::UNGUARDED_NAMESPACES;
use crate::policy::Policy;

const GPU: &str = "GPU";
const MONITORING: &str = "monitoring";

/// The words in the names and images of each part of a node's software.
#[rustfmt::skip]
const NODE_SOFTWARE: [(&str, &[&str]); 4] = [
    (GPU, &[
        "device-plugin", "gpu-feature-discovery", "dcgm", "nvidia-driver", "container-toolkit", "gpu-operator",
        "mig-manager", "dra-driver", "node-feature-discovery", "hami",
    ]),
    ("network", &[
        "calico", "cilium", "flannel", "multus", "antrea", "kube-ovn", "ovn-kubernetes", "weave", "kube-router",
        "metallb", "sriov", "whereabouts", "mofed", "doca-driver", "rdma-shared", "cni",
    ]),
    ("storage", &["csi", "longhorn", "rook", "openebs", "linstor", "piraeus", "portworx", "local-volume", "topolvm"]),
    (MONITORING, &[
        "exporter", "cadvisor", "node-problem-detector", "fluent-bit", "fluentd", "promtail", "alloy", "grafana",
        "filebeat", "metricbeat", "vector", "datadog", "falco", "opentelemetry", "otel",
    ]),
];

pub fn draft(inventory: &Inventory, built_in: &Policy) -> Text {
    let is_exempt = |name: &str| built_in.exempt_namespaces.matches(name) || UNGUARDED_NAMESPACES.contains(&name);
    // For each namespace: what is in it, and whether a node needs that in order to start.
    let mut found: BTreeMap<&str, (String, bool)> = BTreeMap::new();
    // Users mount datasets from the host too, and may give a pod any name.
    let may_serve_nodes =
        |program: &&Program| program.kind == "DaemonSet" || inventory.cluster_rights.contains_key(&program.account);
    let candidates = inventory.programs.iter().filter(may_serve_nodes);
    for (part, program) in candidates.filter_map(|it| Some((part_of_node(it)?, it))) {
        let evidence = format!("{} looks like part of the {part} system, and has access to its node.", program.title());
        let held = found.entry(program.namespace()).or_insert((evidence.clone(), false));
        if part != MONITORING && !held.1 {
            *held = (evidence, true);
        }
    }
    // Anybody can run these images, but only an admin can bind a ClusterRole in the whole cluster.
    let is_system =
        |role, program: &Program| role == Role::System && inventory.cluster_rights.contains_key(&program.account);
    for (software, program) in software::installed(inventory).filter(|(it, program)| is_system(it.role, program)) {
        let evidence = format!("{} is {}, whose pods may have no limits.", program.title(), software.name);
        found.entry(program.namespace()).or_insert((evidence, false));
    }
    found.retain(|namespace, _| !is_exempt(namespace));

    let mut list = Text::default();
    for (namespace, (evidence, is_needed_to_start)) in &found {
        // The GPU Operator's own tests request GPUs.
        let has_users =
            *namespace == "default" || !is_needed_to_start && inventory.namespaces_with_gpu_pods.contains(*namespace);
        if has_users {
            let advice =
                "is not exempt, because users work there. Move this to a namespace of its own, and exempt that.";
            list.comment(&format!("{evidence} Namespace {namespace} {advice}"));
            continue;
        }
        let advice = if *is_needed_to_start { " Exclude the namespace from the webhooks too." } else { "" };
        list.guess_item(&format!("{evidence}{advice}"), namespace);
    }
    let mut without_limits = BTreeMap::new();
    for (software, program) in software::installed(inventory).filter(|(_, program)| program.lacks_limits) {
        if !is_exempt(program.namespace()) && !found.contains_key(program.namespace()) {
            without_limits.entry((program.namespace(), software.name)).or_insert(program);
        }
    }
    for ((_, name), program) in without_limits {
        let advice = "Set limits where you install it, or exempt its namespace if no user's pod runs there.";
        let problem = "has no limits, so it would be denied, or be capped by resource-defaults.";
        list.comment(&format!("{} ({name}) {problem} {advice}", program.title()));
    }
    list.under("namespaces")
}

fn part_of_node(program: &Program) -> Option<&'static str> {
    // Whole words only: "rook" does not count in "brooklyn".
    let names = program.images.iter().chain([&program.name]);
    let words: String = names.map(|text| format!("-{}-", text.replace(['/', ':', '.', '_'], "-"))).collect();
    let has = |word: &&str| words.contains(&format!("-{word}-"));
    let (part, _) = NODE_SOFTWARE.iter().find(|(_, known)| program.uses_node && known.iter().any(has))?;
    // Users run log shippers and exporters beside their own programs too.
    (*part != MONITORING || program.kind == "DaemonSet").then_some(*part)
}
