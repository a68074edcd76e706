//! Which storage classes make volumes that only one node can use.

use serde_json::Value;

use super::text::{Text, scalar};
use crate::cluster::{Cluster, Volume};

const LOCAL_PROVISIONERS: [&str; 6] = ["local", "topolvm", "hostpath", "lvm", "directpv", "zfs.csi.openebs"];

pub fn rules(classes: &[Value], cluster: &Cluster) -> Text {
    let mut local = Text::default();
    for class in classes {
        let [name, provisioner] =
            [&class["metadata"]["name"], &class["provisioner"]].map(|it| it.as_str().unwrap_or_default());
        let mut volumes =
            cluster.volumes.iter().map(|(_, volume)| volume).filter(|it| *it.storage.class == *name).peekable();
        let evidence = if LOCAL_PROVISIONERS.iter().any(|word| provisioner.contains(word)) {
            format!("{provisioner} makes node-local volumes")
        } else if volumes.peek().is_some() {
            if !volumes.all(is_on_one_node) {
                continue;
            }
            "each volume of this class is on one node".to_owned()
        } else if provisioner == "kubernetes.io/no-provisioner" && class["volumeBindingMode"] == "WaitForFirstConsumer"
        {
            "this is how a class of local volumes is set up".to_owned()
        } else {
            continue;
        };
        let setting = format!("{}: {{accessModes: [ReadWriteOnce, ReadWriteOncePod]}}", scalar(name));
        local.guess(&format!("{evidence}, so nodes cannot share one."), &setting);
    }
    local.under("classes").under("pvc-binding")
}

fn is_on_one_node(volume: &Volume) -> bool {
    let Some([term]) = volume.node_terms.as_ref().map(|terms| terms.as_slice()) else { return false };
    let names_node = |key: &str| ["hostname", "/node", "nodename", "nodeid"].iter().any(|end| key.ends_with(end));
    term.match_expressions.iter().any(|requirement| names_node(&requirement.key) && requirement.values.len() == 1)
}
