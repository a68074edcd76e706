//! Keeps the GpuPools equal to what this replica sees.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use http::Method;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::Leader;
use super::totals::{self, Totals};
use crate::cluster::Kind;
use crate::inspect::Preview;
use crate::inspect::pools::{GPU_POOLS, PoolStatus, pools};
use crate::inspect::stored::text;
use crate::model::items;

const INTERVAL: Duration = Duration::from_secs(5);
/// Somebody may have deleted or changed a pool.
const LIST_INTERVAL: Duration = Duration::from_secs(60);
const KIND: &str = "GpuPool";

type Pools = BTreeMap<String, PoolStatus>;

pub async fn publish(leader: Arc<Leader>) {
    let mut stored: Option<(Pools, Instant)> = None;
    loop {
        stored.take_if(|(_, listed)| !leader.leads() || listed.elapsed() >= LIST_INTERVAL);
        let wanted = if leader.leads() { leader.inspect(wanted).await.flatten() } else { None };
        let (wanted, totals) = wanted.unzip();
        leader.metrics.gpus(totals.unwrap_or_default());
        let Some(wanted) = wanted else {
            sleep(Duration::from_secs(1)).await;
            continue;
        };
        if stored.is_none() {
            stored = list(&leader).await.map(|pools| (pools, Instant::now()));
        }
        if let Some((stored, _)) = &mut stored {
            update(&leader, stored, wanted).await;
        }
        sleep(INTERVAL).await;
    }
}

/// `None` while a list that is still running, or a broken watch, would make pools vanish.
fn wanted(preview: &Preview) -> Option<(Pools, Totals)> {
    let cluster = &preview.world.cluster;
    let has_devices = [Kind::DeviceClass, Kind::ResourceSlice]
        .into_iter()
        .all(|kind| cluster.is_complete(kind) || cluster.is_unavailable(kind));
    (cluster.nodes.is_complete() && has_devices && !cluster.pods.is_partial()).then(|| {
        let pools = preview.in_context("", pools);
        let totals = totals::of(pools.values(), preview);
        (pools, totals)
    })
}

async fn list(leader: &Leader) -> Option<Pools> {
    let list = leader.send(Method::GET, GPU_POOLS, None).await;
    let list = list.inspect_err(|error| leader.warn("list the GpuPools", error)).ok()?;
    let name = |pool: &Value| text(&pool["metadata"]["name"]).to_owned();
    let status = |pool: &Value| PoolStatus::deserialize(&pool["status"]).unwrap_or_default();
    Some(items(&list["items"]).iter().map(|pool| (name(pool), status(pool))).collect())
}

async fn update(leader: &Leader, stored: &mut Pools, wanted: Pools) {
    for name in Vec::from_iter(stored.keys().filter(|name| !wanted.contains_key(*name)).cloned()) {
        if leader.write(KIND, &format!("{GPU_POOLS}/{name}"), None).await {
            stored.remove(&name);
        }
    }
    for (name, status) in wanted {
        let pool = json!({"apiVersion": "gpuvet.io/v1", "kind": KIND, "metadata": {"name": name}, "status": status});
        if stored.get(&name) != Some(&status) && leader.write(KIND, &format!("{GPU_POOLS}/{name}"), Some(&pool)).await {
            stored.insert(name, status);
        }
    }
}
