//! Keeps the facts about the cluster current.
//!
//! ```text
//! stream (list and watch) ─▶ watcher (one task a kind) ─▶ store (one writer thread) ─▶ `on_change`
//!                                                           └─▶ live_reads: confirm a finding, within read_budget
//! ```

mod live_reads;
mod read_budget;
mod release;
mod store;
mod stream;
mod watcher;

use std::sync::Arc;

pub use live_reads::LiveReader;
pub use read_budget::Priority;
pub use release::binds_by_attributes_class;
pub use store::{Availability, KindHealth, Store};
pub use stream::{Scope, Selection, WatchEvent, list_and_watch};

use super::{ApiServer, supervise};
use crate::cluster::{Cluster, Kind};

/// Watches every kind for as long as the runtime runs. `on_change` is called on a thread of its own, and may be slow.
pub fn start(server: &Arc<ApiServer>, on_change: impl Fn(&Cluster) + Send + 'static) -> Arc<Store> {
    let (store, writer) = Store::start(on_change);
    supervise::task("the check of the Kubernetes release", release::follow(server.client(), writer.clone()));
    supervise::task("the retry of refused reads", live_reads::forget_refusals(writer.clone()));
    for kind in Kind::ALL {
        let watcher = watcher::Watcher::new(kind, server.clone(), store.clone(), writer.clone());
        supervise::task("a watch", watcher.run());
    }
    store
}
