//! The newest facts about the cluster, the state of each watch, and the one thread that applies changes.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use tokio::sync::mpsc;

use crate::cluster::{ActivityQuery, Cluster, Fact, GpuActivity, Key, Kind};
use crate::sources::supervise;

/// Batches of updates that may wait for the writer. With more, the watches wait.
const BACKLOG: usize = 4;

pub struct Store {
    cluster: ArcSwap<Cluster>,
    watches: Mutex<[WatchState; Kind::ALL.len()]>,
    pub(super) writer: Writer,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Availability {
    #[default]
    Available,
    /// gpuvet may not list the kind.
    Forbidden,
    /// The cluster serves no version of the kind that gpuvet reads.
    NotServed,
}

pub struct KindHealth {
    pub kind: &'static str,
    pub objects: usize,
    /// While the watch is broken, the time since it was last known to work.
    pub age: Duration,
    pub availability: Availability,
    pub lists: u64,
    pub unreadable: u64,
}

#[derive(Clone, Copy, Default)]
pub(super) struct WatchState {
    /// Readiness no longer waits for this kind.
    is_settled: bool,
    /// Changes arrive as they happen: the watch is not broken, and no list is running.
    pub is_open: bool,
    pub broken_since: Option<Instant>,
    pub availability: Availability,
    /// The API version of the last list.
    pub version: Option<&'static str>,
    pub lists: u64,
    pub unreadable: u64,
}

pub(super) enum Update {
    Put(Key, Fact),
    Remove(Kind, Key),
    /// A list has ended, and these were all the objects in it.
    Listed(Kind, Seen),
    /// The watch works again, and has missed nothing.
    Resumed(Kind),
    Stale(Kind),
    Unavailable(Kind),
    BindsByAttributesClass(bool),
    GpuActivity(ActivityQuery, Option<GpuActivity>),
    PodRevision(u64),
}

/// The keys of a list, as hashes: a second copy of 100,000 names would add a tenth to the memory.
/// The hasher's key is random, so a deleted object survives a list about once in 10¹⁴ times.
#[derive(Default)]
pub(super) struct Seen {
    hasher: RandomState,
    hashes: Vec<u64>,
}

impl Seen {
    pub fn insert(&mut self, key: &str) {
        self.hashes.push(self.hasher.hash_one(key));
    }

    fn into_filter(mut self) -> impl Fn(&str) -> bool {
        self.hashes.sort_unstable();
        move |key| self.hashes.binary_search(&self.hasher.hash_one(key)).is_ok()
    }
}

#[derive(Clone)]
pub(super) struct Writer(mpsc::Sender<Vec<Update>>);

impl Writer {
    pub async fn send(&self, updates: Vec<Update>) {
        if !updates.is_empty() {
            // Without its writer, the process is ending.
            let _ = self.0.send(updates).await;
        }
    }
}

impl Store {
    pub(super) fn start(on_change: impl Fn(&Cluster) + Send + 'static) -> (Arc<Self>, Writer) {
        let watches = Mutex::new([WatchState::default(); Kind::ALL.len()]);
        let (sender, mut receiver) = mpsc::channel(BACKLOG);
        let store = Arc::new(Self { cluster: ArcSwap::default(), watches, writer: Writer(sender.clone()) });
        let written = store.clone();
        supervise::thread("the cache's writer", move || {
            let mut batches = Vec::new();
            while receiver.blocking_recv_many(&mut batches, BACKLOG) > 0 {
                written.apply(batches.drain(..).flatten(), &on_change);
            }
        });
        (store, Writer(sender))
    }

    /// Whether every required kind has been listed, and every other kind has been listed or has failed.
    pub fn is_synced(&self, waits_for_pods: bool) -> bool {
        self.watches
            .lock()
            .iter()
            .zip(Kind::ALL)
            .all(|(watch, kind)| watch.is_settled || kind == Kind::Pod && !waits_for_pods)
    }

    /// `None` drops the last answer to `query`.
    pub async fn set_gpu_activity(&self, query: ActivityQuery, activity: Option<GpuActivity>) {
        self.writer.send(vec![Update::GpuActivity(query, activity)]).await;
    }

    pub fn health(&self) -> Vec<KindHealth> {
        let (cluster, watches) = (self.cluster(), *self.watches.lock());
        let health = |(kind, watch): (Kind, WatchState)| KindHealth {
            kind: kind.name(),
            objects: cluster.count(kind),
            age: watch.broken_since.map_or(Duration::ZERO, |since| since.elapsed()),
            availability: watch.availability,
            lists: watch.lists,
            unreadable: watch.unreadable,
        };
        Kind::ALL.into_iter().zip(watches).map(health).collect()
    }

    pub fn cluster(&self) -> Arc<Cluster> {
        self.cluster.load_full()
    }

    pub(super) fn watch(&self, kind: Kind) -> MappedMutexGuard<'_, WatchState> {
        MutexGuard::map(self.watches.lock(), |watches| &mut watches[kind as usize])
    }

    fn apply(&self, updates: impl Iterator<Item = Update>, on_change: impl Fn(&Cluster)) {
        let (mut cluster, mut settled) = (Cluster::clone(&self.cluster()), Vec::new());
        for update in updates {
            match update {
                Update::Put(key, fact) => cluster.put(key, fact),
                Update::Remove(kind, key) => cluster.remove(kind, &key),
                Update::Listed(kind, seen) => {
                    cluster.retain(kind, seen.into_filter());
                    cluster.mark_complete(kind);
                    settled.push(kind);
                }
                Update::Resumed(kind) => cluster.mark_complete(kind),
                Update::Stale(kind) => {
                    cluster.mark_stale(kind);
                    // The kind's own operator may be what is broken, and its pods need gpuvet to start.
                    settled.extend(kind.is_optional().then_some(kind));
                }
                Update::Unavailable(kind) => {
                    cluster.mark_unavailable(kind);
                    settled.push(kind);
                }
                Update::PodRevision(revision) => cluster.pod_revision = revision,
                Update::GpuActivity(query, Some(answer)) => drop(cluster.gpu_activity.insert(query, answer.into())),
                Update::GpuActivity(query, None) => drop(cluster.gpu_activity.remove(&query)),
                Update::BindsByAttributesClass(binds) => cluster.binds_by_attributes_class = binds,
            }
        }
        on_change(&cluster);
        self.cluster.store(Arc::new(cluster));
        settled.into_iter().filter(|kind| kind.is_watched()).for_each(|kind| self.watch(kind).is_settled = true);
    }
}
