//! An answer from what `serve` has published, for a user who may not read all nodes and pods.

use std::collections::BTreeMap;

use super::{Cause, Diagnosis, Related, Stored};
use crate::inspect::notices::{COMPONENT, Reason, WITHDRAWN};
use crate::inspect::pools::PoolStatus;
use crate::inspect::stored::text;
use crate::model::{Pod, Quantity};

const MAX_POOLS: usize = 10;

/// From gpuvet's latest event on a pod that has no node.
pub fn from_event(stored: &Stored, related: &Related) -> Option<Diagnosis> {
    let causes = [(Reason::NeverSchedulable, Cause::Never), (Reason::WaitingForGpus, Cause::Busy)];
    let events = related.events.iter().filter(|event| {
        event["involvedObject"]["uid"] == stored.uid()
            && event["source"]["component"] == COMPONENT
            && event["message"] != WITHDRAWN
    });
    let told =
        events.filter_map(|event| Some((event, causes.iter().find(|(reason, _)| event["reason"] == reason.name())?.1)));
    let (event, cause) = told.max_by_key(|(event, _)| text(&event["lastTimestamp"]))?;
    let message = text(&event["message"]).strip_prefix("This pod ")?;
    let (summary, details) = message.split_once(". ").unwrap_or((message.trim_end_matches('.'), ""));
    let detail = format!("gpuvet reported at {}: {details}", text(&event["lastTimestamp"]));
    Some(Diagnosis::of(cause, summary, (!details.is_empty()).then_some(detail)))
}

/// Pools know nothing of taints, cpu or memory, so they prove a wait and never that it will end.
pub fn from_pools(pod: &Pod, related: &Related) -> Option<Diagnosis> {
    let requests = BTreeMap::from_iter(pod.requests());
    let is_usable = |pool: &&PoolStatus| {
        let chosen = pool.product_label.as_deref().and_then(|label| pod.spec.node_selector.get(label));
        requests.get(&*pool.resource).is_some_and(|amount| amount.is_positive())
            && chosen.is_none_or(|chosen| Some(chosen.as_str()) == pool.product.as_deref())
    };
    let usable: Vec<&PoolStatus> = related.pools.iter().filter(is_usable).collect();
    let line = |pool: &&PoolStatus| {
        let (product, PoolStatus { resource, total, .. }) = (pool.product.as_deref().unwrap_or("GPUs"), pool);
        let (free, most) = (pool.free?, pool.most_free_on_one_node?);
        Some(format!("{product}: {free} of {total} {resource} are free, at most {most} on one node."))
    };
    let lines: Vec<String> =
        usable.iter().map(line).collect::<Option<_>>().filter(|lines: &Vec<_>| !lines.is_empty())?;
    let needed = |pool: &PoolStatus| requests[&*pool.resource].count_of(Quantity::ONE);
    let is_full = usable.iter().all(|pool| pool.most_free_on_one_node < Some(needed(pool)));
    let lines = lines.into_iter().take(MAX_POOLS);
    Some(if is_full && usable.iter().any(|pool| pool.per_node >= needed(pool)) {
        Diagnosis::of(Cause::Busy, "is waiting: no node has enough of its GPUs free", lines)
    } else {
        Diagnosis::of(Cause::Unknown, "is Pending, and the GPU pools do not tell why", lines)
    })
}
