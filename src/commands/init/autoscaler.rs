//! Drafts what the policy can say about nodes that do not exist yet.

use super::text::{Text, scalar};
use crate::cluster::Cluster;

const MAX_GROUPS: usize = 32;

/// Only comments: the autoscaler does not say what a group's nodes are like, and a wrong pool would cause warnings.
pub fn node_pools(cluster: &Cluster) -> Text {
    let mut text = Text::default();
    let groups = cluster.autoscaler().and_then(|status| status.empty_groups.as_deref()).unwrap_or_default();
    if !groups.is_empty() {
        let advice = "cluster-autoscaler keeps these groups at zero, so gpuvet cannot tell that a pod fits no node. \
                      To get those findings, describe ALL of them.";
        text.comment(advice);
        text.line("# nodePools:");
    }
    for name in groups.iter().take(MAX_GROUPS) {
        text.line(&format!("#   - {{name: {}, labels: {{}}, taints: [], allocatable: {{}}}}", scalar(name)));
    }
    text
}

/// The setting of `schedulable`. GKE starts the names of the node pools that it makes by itself with `nap-`.
pub fn autoprovisioning(cluster: &Cluster) -> Text {
    let mut text = Text::default();
    let mut pools = cluster.nodes.iter().filter_map(|(_, node)| node.labels.get("cloud.google.com/gke-nodepool"));
    if let Some(pool) = pools.find(|pool| pool.starts_with("nap-")) {
        text.guess(
            &format!("GKE made the node pool {pool} by itself, so any node may come."),
            "autoprovisioning: true",
        );
    }
    text
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cluster::{Fact, Kind};

    #[test]
    fn empty_groups_are_drafted_as_comments_and_autoprovisioning_as_a_guess() {
        let mut cluster = Cluster::default();
        assert!(node_pools(&cluster).is_empty() && autoprovisioning(&cluster).is_empty());
        let status = "{autoscalerStatus: Running, nodeGroups: [{name: \"h100\\nx: y\", health: {maxSize: 2}}]}";
        let node = json!({"metadata": {"name": "n", "labels": {"cloud.google.com/gke-nodepool": "nap-g2"}}});
        let map = json!({"metadata": {"name": "cluster-autoscaler-status"}, "data": {"status": status}});
        for (kind, object) in [(Kind::Node, node), (Kind::AutoscalerStatus, map)] {
            let (key, fact) = Fact::read(kind, &object.to_string()).unwrap();
            cluster.put(key, fact);
        }
        let pools = node_pools(&cluster).finish();
        assert!(pools.contains("name: \"h100") && pools.lines().all(|line| line.starts_with('#')), "{pools}");
        assert!(autoprovisioning(&cluster).finish().ends_with("\nautoprovisioning: true\n"));
    }
}
