//! What keeps a pod off each of the nodes that would suit it.

use serde::{Deserialize, Serialize};

use super::{Cause, Diagnosis, Inspector, Stored};
use crate::inspect::stored::as_created;
use crate::inspect::{Case, Gaps, Requester};
use crate::model::Pod;
use crate::model::names::CORDON_TAINT;
use crate::model::wording::{counted, listed};
use crate::placement::{Availability, Hindrance, Needs, Shortage};
use crate::rules::{Context, Wait};

#[derive(Serialize)]
pub struct NodeWait {
    pub name: String,
    /// `None` where nothing that gpuvet can see is in the way.
    pub reason: Option<String>,
}

/// Tells how full nodes are, and never whose pods fill them.
pub fn diagnose(pod: &Pod, cx: &Context) -> Diagnosis {
    let needs = Needs::of(pod, cx.scope());
    let (availability, name) = (Availability::of(&needs), |node| &*cx.fleet.node(node).name);
    let wait = |node| NodeWait { name: name(node).to_owned(), reason: availability.hindrance(node).map(reason) };
    let mut nodes: Vec<NodeWait> = availability.nodes.ones().map(wait).collect();
    nodes.sort_by_key(|node| node.reason.is_some());
    let fitting = counted(nodes.len(), "node");
    let mut diagnosis = match Wait::of(&availability, pod, cx) {
        Some(Wait { problem, prospects }) => {
            let first = format!("{}{}.", problem[..1].to_uppercase(), &problem[1..]);
            let summary = format!("is only waiting: it fits {fitting}, none free now");
            Diagnosis::of(Cause::Busy, summary, [first].into_iter().chain(prospects))
        }
        None if nodes.is_empty() => Diagnosis::of(Cause::Busy, "is waiting for a new node", []),
        None if cx.cluster.pods.is_complete() => {
            let detail = "If it stays Pending, check what gpuvet does not model: pod affinity, spread, host ports, local volumes.";
            Diagnosis::of(Cause::Unknown, "fits a node that has space for it now", [detail.to_owned()])
        }
        None => {
            let detail = "You may not list all pods, so gpuvet cannot tell how full they are.".to_owned();
            Diagnosis::of(Cause::Busy, format!("fits {fitting}, and is likely waiting for space"), [detail])
        }
    };
    let pools: Vec<&str> = needs.nodes().ones().filter(|node| *node >= cx.fleet.live_count()).map(name).collect();
    if !pools.is_empty() {
        diagnosis.details.push(format!("A new node of the pool {} would do.", listed(pools, "or")));
    }
    Diagnosis { nodes, ..diagnosis }
}

/// A pod gets its tolerations and its resource names once, when it is created. Since then a reservation may have begun,
/// or the policy may have changed.
pub fn for_a_new_pod(inspector: &Inspector, stored: &Stored, old: &Pod) -> Option<String> {
    let (preview, mut object) = (inspector.preview, as_created(&stored.object));
    let requester = &Requester::maker_of(&old.metadata, preview.policy());
    let verdict = preview.judge(Case::new_pod(&stored.namespace, &object, requester), &mut Gaps::default());
    if !verdict.is_allowed() || verdict.patch.is_empty() {
        return None;
    }
    json_patch::patch(&mut object, &verdict.patch).ok()?;
    let new = Pod::deserialize(&object).ok()?;
    preview.with_pod(&new, |cx| {
        let (before, needs) = (Needs::of(old, cx.scope()).nodes(), Needs::of(&new, cx.scope()));
        let gained: Vec<usize> = Availability::of(&needs).free_nodes().filter(|node| !before.contains(*node)).collect();
        let nodes = listed(gained.iter().map(|node| &cx.fleet.node(*node).name), "or");
        let outcome = if cx.cluster.pods.is_complete() { "would run now on" } else { "could also use" };
        let again = if old.metadata.controller().is_some() {
            "so that its controller makes a new one"
        } else {
            "and create it again"
        };
        let rules = listed(&verdict.applied, "and");
        (!gained.is_empty())
            .then(|| format!("A new pod {outcome} {nodes}, because {rules} would change it. Delete this one, {again}."))
    })
}

fn reason(hindrance: Hindrance) -> String {
    let short = |Shortage { name, needed, supply }: &Shortage| {
        format!("{} of {} {name} free, needs {needed}", supply.free.round_down(), supply.total.round_down())
    };
    match hindrance {
        Hindrance::Shortages(shortages) => Vec::from_iter(shortages.iter().map(short)).join("; "),
        Hindrance::Taint(taint) => match &*taint.key {
            CORDON_TAINT => "cordoned".to_owned(),
            "node.kubernetes.io/not-ready" | "node.kubernetes.io/unreachable" => "not ready".to_owned(),
            _ => format!("tainted {taint} for now"),
        },
    }
}
