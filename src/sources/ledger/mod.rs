//! The pods that a replica has admitted under a `gpu-quota` limit, and that the others may not have seen yet.
//!
//! A holder's count is its pods in the usage store, plus the entries in its Lease. A replica admits a pod only after it
//! has added an entry to the version of the Lease that it counted with, so two replicas never give away the same room.
//!
//! ```text
//! review ─ turn ─▶ view ─▶ judge ─▶ stage ─┐
//! review ─ turn ─▶ view ─▶ judge ─▶ stage ─┼─▶ one write ─▶ API server ─▶ watch ─▶ every replica's view
//! ```
//!
//! - An entry leaves the Lease once the writer's store has had its pod. The Lease then notes that pod's revision, and no
//!   replica counts before its own store has come as far.
//! - Leases are learnt from their watch alone. A replica has therefore seen the end of a deleted Lease before it uses
//!   the next one, and carries its entries over.

mod confirm;
mod lease;
mod watch;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use kube::Api;
use kube::api::PostParams;
use parking_lot::Mutex;
use tokio::sync::{Notify, OwnedMutexGuard, oneshot};
use tokio::time::{Instant, sleep, timeout};

pub use confirm::Gone;
pub use lease::Entry;

use super::ApiServer;
use super::watch::Store;
use crate::cluster::{Cluster, Holder, Key, Kind, PodFact, Uid};
use crate::model::wording::describe;
use lease::Content;

/// For one write, and for the watch to bring it back.
const WRITE_TIMEOUT: Duration = Duration::from_secs(3);
/// How often a store that is behind is looked at.
const POLL_INTERVAL: Duration = Duration::from_millis(2);
/// The longest that a replica leaves a Lease to the others after it has written.
const MAX_PAUSE: Duration = Duration::from_millis(50);

pub struct Ledger {
    server: Arc<ApiServer>,
    leases: Api<Lease>,
    store: Arc<Store>,
    /// By the name of the Lease.
    accounts: Mutex<HashMap<String, Arc<Account>>>,
    is_listed: tokio::sync::watch::Sender<bool>,
    list_again: Notify,
}

/// What this replica knows of one holder.
#[derive(Default)]
struct Account {
    /// Held by a review while it counts, and by the write. It is fair, so a write takes along all who came before it.
    turn: Arc<tokio::sync::Mutex<Vec<Staged>>>,
    watched: tokio::sync::watch::Sender<Watched>,
    confirmed: tokio::sync::Mutex<Option<(Instant, Gone)>>,
}

#[derive(Clone, Default)]
struct Watched {
    lease: Option<StoredLease>,
    content: Content,
    /// From Leases of this name that were deleted, and since when.
    inherited: Option<(Content, Instant)>,
}

#[derive(Clone)]
struct StoredLease {
    uid: String,
    version: String,
    seen_at: Instant,
}

/// A change that waits for the next write.
struct Staged {
    /// With the version of the Lease that it was counted against, and whom to tell how it went.
    added: Option<(Entry, String, oneshot::Sender<Outcome>)>,
    removed: Vec<Uid>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Written,
    /// Another replica was first. Count again.
    Conflict,
    Failed,
}

/// The right to count some holders' pods, and to add one.
pub struct Turn {
    ledger: Arc<Ledger>,
    holders: Vec<HolderTurn>,
    /// Its pods are at least as new as the holders' Leases need them to be.
    pub cluster: Arc<Cluster>,
}

struct HolderTurn {
    holder: Holder,
    account: Arc<Account>,
    staged: OwnedMutexGuard<Vec<Staged>>,
    watched: Watched,
}

impl Ledger {
    /// Nothing is asked of the API server until `is_needed` says so.
    pub fn start(
        server: Arc<ApiServer>,
        store: Arc<Store>,
        namespace: &str,
        is_needed: impl Fn() -> bool + Send + 'static,
    ) -> Arc<Self> {
        let (leases, (accounts, is_listed, list_again)) =
            (Api::namespaced(server.client(), namespace), Default::default());
        let ledger = Arc::new(Self { server, leases, store, accounts, is_listed, list_again });
        super::supervise::task("the watch of quota Leases", ledger.clone().follow(is_needed));
        ledger
    }

    /// The entries that this replica knows of and that have not expired, without waiting for anything.
    pub fn admitted(&self, holders: &[Holder], cluster: &Cluster) -> Vec<(Key, PodFact)> {
        let watched = Vec::from_iter(holders.iter().map(|holder| self.account(holder).watched.borrow().clone()));
        unseen(watched.iter().flat_map(Watched::entries).filter(|entry| !entry.is_expired()), cluster)
    }

    /// `holders` are in order. It may never return, and is `None` if the pods cannot be read or a Lease be made.
    pub async fn turn(self: &Arc<Self>, holders: &[Holder], will_write: bool) -> Option<Turn> {
        if self.store.cluster().is_unavailable(Kind::Pod) {
            return None;
        }
        self.is_listed.subscribe().wait_for(|is_listed| *is_listed).await.ok()?;
        let mut turns = Vec::new();
        for holder in holders {
            let account = self.account(holder);
            let staged = account.turn.clone().lock_owned().await;
            if will_write && account.watched.borrow().lease.is_none() {
                self.create(holder, &account).await?;
            }
            let watched = account.watched.borrow().clone();
            turns.push(HolderTurn { holder: holder.clone(), account, staged, watched });
        }
        let revision = turns.iter().map(|turn| turn.watched.revision()).max().unwrap_or_default();
        loop {
            let cluster = self.store.cluster();
            if cluster.pods.is_complete() && cluster.pod_revision >= revision {
                return Some(Turn { ledger: self.clone(), holders: turns, cluster });
            }
            sleep(POLL_INTERVAL).await;
        }
    }

    fn account(&self, holder: &Holder) -> Arc<Account> {
        self.accounts.lock().entry(lease::name(holder)).or_default().clone()
    }

    /// It starts empty, and is used only when the watch has brought it.
    async fn create(&self, holder: &Holder, account: &Account) -> Option<()> {
        let empty = lease::new(holder, None, &Content::default());
        match self.send(holder, self.leases.create(&PostParams::default(), &empty)).await {
            Outcome::Failed => None,
            _ => self.wait_for_watch(account, |watched| watched.lease.is_some()).await.then_some(()),
        }
    }

    async fn write(self: Arc<Self>, holder: Holder, account: Arc<Account>) {
        let mut turn = account.turn.lock().await;
        let (watched, started) = (account.watched.borrow().clone(), Instant::now());
        let version = watched.lease.as_ref().map(|lease| &*lease.version);
        let mut content = Content { entries: watched.entries().cloned().collect(), revision: watched.revision() };
        let (mut waiting, mut has_removed) = (Vec::new(), false);
        for Staged { added, removed } in turn.drain(..) {
            has_removed |= added.is_none();
            content.entries.retain(|entry| !removed.contains(&entry.pod.uid));
            match added {
                Some((_, counted_at, answer)) if version != Some(counted_at.as_str()) => {
                    _ = answer.send(Outcome::Conflict)
                }
                Some((entry, _, answer)) if !answer.is_closed() => {
                    content.entries.push(entry);
                    waiting.push(answer);
                }
                _ => {}
            }
        }
        let Some(stored) = watched.lease.as_ref().filter(|_| has_removed || !waiting.is_empty()) else { return };
        content.drop_settled(&self.store.cluster());
        let (name, lease) = (lease::name(&holder), lease::new(&holder, Some(stored), &content));
        let outcome = self.send(&holder, self.leases.replace(&name, &PostParams::default(), &lease)).await;
        waiting.into_iter().for_each(|answer| _ = answer.send(outcome));
        let pause = started.elapsed().min(MAX_PAUSE);
        if outcome != Outcome::Failed {
            let is_later = |later: &Watched| later.lease.as_ref().is_none_or(|lease| lease.version != stored.version);
            self.wait_for_watch(&account, is_later).await;
        }
        if outcome == Outcome::Written {
            // A replica that wrote without a break would always be ahead of one that has more to count.
            sleep(pause).await;
        }
    }

    async fn send(&self, holder: &Holder, request: impl Future<Output = kube::Result<Lease>>) -> Outcome {
        let error = match timeout(WRITE_TIMEOUT, request).await {
            Ok(Ok(_)) => return Outcome::Written,
            // Only the answer for a Lease that is gone quotes its name.
            Ok(Err(kube::Error::Api(status)))
                if status.code == 409 || status.code == 404 && status.message.contains(lease::PREFIX) =>
            {
                return Outcome::Conflict;
            }
            Ok(Err(error)) => describe(&error),
            Err(_) => {
                self.server.drop_idle_connections();
                "the API server did not answer in time".to_owned()
            }
        };
        tracing::warn!(holder = holder.to_string(), error, "cannot write a quota Lease, so a GPU pod is refused");
        Outcome::Failed
    }

    async fn wait_for_watch(&self, account: &Account, has_arrived: impl FnMut(&Watched) -> bool) -> bool {
        let has_arrived = timeout(WRITE_TIMEOUT, account.watched.subscribe().wait_for(has_arrived)).await.is_ok();
        if !has_arrived {
            self.list_again.notify_one();
        }
        has_arrived
    }
}

impl Watched {
    fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.content.entries.iter().chain(self.inherited.iter().flat_map(|(content, _)| &content.entries))
    }

    fn revision(&self) -> u64 {
        self.inherited.iter().map(|(content, _)| content.revision).fold(self.content.revision, u64::max)
    }
}

impl Turn {
    /// The pods that have been admitted and are not among `cluster`'s.
    pub fn admitted(&self) -> Vec<(Key, PodFact)> {
        let entries = self.holders.iter().flat_map(|turn| {
            let staged = turn.staged.iter().filter_map(|staged| Some(&staged.added.as_ref()?.0));
            turn.watched.entries().chain(staged)
        });
        unseen(entries, &self.cluster)
    }

    /// Writes the entry into each Lease that lacks it, and takes out those that are known to be `gone`.
    pub async fn add(self, entry: &Entry, gone: &Gone) -> Outcome {
        let mut answers = Vec::new();
        for turn in self.holders.into_iter().filter(|turn| !turn.has(entry.pod.uid)) {
            let (answer, answered) = oneshot::channel();
            let version = turn.watched.lease.as_ref().map(|lease| lease.version.clone()).unwrap_or_default();
            let removed = turn.watched.entries().map(|entry| entry.pod.uid).filter(|uid| gone.has(*uid)).collect();
            turn.stage(Staged { added: Some((entry.clone(), version, answer)), removed }, &self.ledger);
            answers.push(answered);
        }
        let outcomes = futures::future::join_all(answers).await;
        outcomes.into_iter().map(|outcome| outcome.unwrap_or(Outcome::Failed)).max().unwrap_or(Outcome::Written)
    }

    /// For a pod that is refused after all, when one holder had room for it and another had not.
    pub fn withdraw(self, uid: Uid) {
        for turn in self.holders.into_iter().filter(|turn| turn.has(uid)) {
            turn.stage(Staged { added: None, removed: vec![uid] }, &self.ledger);
        }
    }
}

impl HolderTurn {
    fn has(&self, uid: Uid) -> bool {
        self.watched.content.entries.iter().any(|entry| entry.pod.uid == uid)
    }

    fn stage(mut self, staged: Staged, ledger: &Arc<Ledger>) {
        if self.staged.is_empty() {
            tokio::spawn(ledger.clone().write(self.holder, self.account));
        }
        self.staged.push(staged);
    }
}

/// Each pod once.
fn unseen<'e>(entries: impl Iterator<Item = &'e Entry>, cluster: &Cluster) -> Vec<(Key, PodFact)> {
    let unseen = entries.filter(|entry| !entry.is_settled(cluster));
    let mut pods: Vec<_> = unseen.map(|entry| (entry.key.clone(), entry.pod.clone())).collect();
    pods.sort_by_key(|(_, pod)| pod.uid);
    pods.dedup_by_key(|(_, pod)| pod.uid);
    pods
}
