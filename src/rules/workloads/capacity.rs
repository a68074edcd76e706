//! Upper bounds on how many copies of a pod can run at once in an empty cluster.

use super::quota::{self, Allowance};
use crate::cluster::{Kind, LiveRead};
use crate::model::wording::quoted;
use crate::model::{Pod, PodSet};
use crate::placement::Placement;
use crate::rules::Context;

/// The nodes that could run a pod set. `None` where that is unknown, where a pool can add more, or where there are
/// none, which is for `schedulable` to report.
pub fn placement<'a>(set: &'a PodSet<'a>, cx: &Context<'a>) -> Option<Placement<'a>> {
    let placement = Placement::known(&set.pod, cx.scope().of_pod_set(set))?;
    placement.nodes.maximum().is_some_and(|last| last < cx.fleet.live_count()).then_some(placement)
}

/// The entries of quotas that the pods count against.
pub fn allowances<'a>(set: &'a PodSet<'a>, cx: &Context<'a>) -> impl Iterator<Item = Allowance<'a>> + use<'a> {
    quota::allowances(&set.pod, set.is_partial, cx).into_iter().filter(|allowance| allowance.per_pod.is_positive())
}

/// The entry of a quota that allows the fewest copies, and how many. `pod-creation` reports one that allows none.
pub fn in_quota<'a>(set: &'a PodSet, cx: &Context<'a>) -> Option<(u64, Allowance<'a>)> {
    let copies = allowances(set, cx).map(|allowance| (allowance.hard.count_of(allowance.per_pod), allowance));
    copies.min_by_key(|(copies, _)| *copies)
}

/// The words before the number of copies that fit.
pub fn nodes_hold(pod: &Pod) -> String {
    match pod.host_ports().next() {
        Some((port, _)) => format!("with host port {port} the suitable nodes hold"),
        None => "the suitable nodes hold".to_owned(),
    }
}

/// What limits a pod set, if fewer than `enough` copies can run.
pub struct Limit {
    pub copies: u64,
    /// "the suitable nodes hold"
    pub holder: String,
    pub stale_inputs: Vec<LiveRead>,
}

pub fn limit_below(enough: u64, set: &PodSet, cx: &Context) -> Option<Limit> {
    let by_nodes = placement(set, cx).map(|placement| Limit {
        copies: placement.copies(enough),
        holder: nodes_hold(&set.pod),
        stale_inputs: placement.stale_inputs,
    });
    let by_quota = in_quota(set, cx).map(|(copies, allowance)| Limit {
        copies,
        holder: format!(
            "the quota {}, with {}, allows",
            quoted(allowance.quota),
            allowance.counted.describe(allowance.hard)
        ),
        stale_inputs: vec![Kind::ResourceQuota.all()],
    });
    let by_gpu_quota = cx.rules.shared.gpu_quota.if_on().and_then(|rule| rule.most_copies(set, cx));
    let by_gpu_quota = by_gpu_quota.map(|(copies, name)| Limit {
        copies,
        holder: format!("the GPU limit {} allows", quoted(name)),
        stale_inputs: Vec::new(),
    });
    let limits = [by_nodes, by_quota, by_gpu_quota].into_iter().flatten();
    limits.min_by_key(|limit| limit.copies).filter(|limit| (1..enough).contains(&limit.copies))
}
