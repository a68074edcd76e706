//! Follows the Leases, and deletes those that are not in use.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::coordination::v1::Lease;
use kube::ResourceExt;
use kube::api::{DeleteParams, Preconditions};
use kube::runtime::watcher::{self, Event};
use tokio::time::{Instant, sleep, timeout};

use super::lease::{self, Content, MAX_AGE};
use super::{Ledger, StoredLease, WRITE_TIMEOUT, Watched};
use crate::model::wording::describe;
use crate::sources::api_server::MAX_SILENCE;

const POLICY_INTERVAL: Duration = Duration::from_millis(200);
const RETRY_PAUSE: Duration = Duration::from_secs(1);
/// By then every entry has expired. The holder's next pod makes a new Lease.
const IDLE_TIME: Duration = Duration::from_secs(15);
const SWEEP_INTERVAL: Duration = Duration::from_secs(3);

impl Ledger {
    pub(super) async fn follow(self: Arc<Self>, is_needed: impl Fn() -> bool) {
        while !is_needed() {
            sleep(POLICY_INTERVAL).await;
        }
        let watch = async {
            let mut has_logged = false;
            loop {
                let error = tokio::select! {
                    error = self.watch(&mut has_logged) => error,
                    () = self.list_again.notified() => continue,
                };
                self.is_listed.send_replace(false);
                if !std::mem::replace(&mut has_logged, true) {
                    tracing::warn!(error, "cannot watch the quota Leases, so GPU pods under a limit are refused");
                }
                sleep(RETRY_PAUSE).await;
            }
        };
        let sweep = async {
            loop {
                sleep(SWEEP_INTERVAL).await;
                self.sweep().await;
            }
        };
        tokio::select! { () = watch => {}, () = sweep => {} }
    }

    async fn watch(&self, has_logged: &mut bool) -> String {
        let config = watcher::Config::default().labels(lease::LABEL).timeout(MAX_SILENCE.as_secs() as u32 - 4);
        let (mut events, mut listed) = (watcher::watcher(self.leases.clone(), config).boxed(), HashSet::new());
        while let Some(event) = events.next().await {
            match event {
                Err(error) => return describe(&error),
                Ok(Event::Init) => listed.clear(),
                Ok(Event::InitApply(lease)) => {
                    listed.insert(lease.name_any());
                    self.change(&lease, |watched| watched.take(&lease));
                }
                Ok(Event::InitDone) => {
                    for (_, account) in self.accounts.lock().iter().filter(|(name, _)| !listed.contains(*name)) {
                        account.watched.send_modify(Watched::inherit);
                    }
                    *has_logged = false;
                    self.is_listed.send_replace(true);
                }
                Ok(Event::Apply(lease)) => self.change(&lease, |watched| watched.take(&lease)),
                Ok(Event::Delete(lease)) => self.change(&lease, Watched::inherit),
            }
        }
        "the watch has ended".to_owned()
    }

    fn change(&self, lease: &Lease, change: impl FnOnce(&mut Watched)) {
        self.accounts.lock().entry(lease.name_any()).or_default().watched.send_modify(change);
    }

    /// Every replica does this. A Lease that has changed in the meantime stays.
    async fn sweep(&self) {
        let mut idle = Vec::new();
        self.accounts.lock().retain(|name, account| {
            account.watched.send_if_modified(|watched| {
                watched.inherited.take_if(|(_, since)| since.elapsed() > MAX_AGE.unsigned_abs()).is_some()
            });
            let watched = account.watched.borrow();
            let unchanged = watched.lease.as_ref().filter(|lease| lease.seen_at.elapsed() > IDLE_TIME);
            idle.extend(unchanged.map(|lease| (name.clone(), lease.version.clone())));
            watched.lease.is_some() || watched.inherited.is_some() || Arc::strong_count(account) > 1
        });
        for (name, version) in idle {
            let preconditions = Preconditions { resource_version: Some(version), uid: None };
            let params = DeleteParams::default().preconditions(preconditions);
            let _ = timeout(WRITE_TIMEOUT, self.leases.delete(&name, &params)).await;
        }
    }
}

impl Watched {
    fn take(&mut self, lease: &Lease) {
        let (uid, version) = (lease.uid().unwrap_or_default(), lease.resource_version().unwrap_or_default());
        let content = Content::of(lease);
        if content.is_none() || self.lease.as_ref().is_some_and(|earlier| earlier.uid != uid) {
            self.inherit();
        }
        self.content = content.unwrap_or_default();
        if let Some((inherited, _)) = &mut self.inherited {
            inherited.entries.retain(|old| self.content.entries.iter().all(|entry| entry.pod.uid != old.pod.uid));
        }
        self.lease = Some(StoredLease { uid, version, seen_at: Instant::now() });
    }

    /// The Lease is gone, and the pods that it stood for may still come.
    fn inherit(&mut self) {
        if self.lease.take().is_some() {
            let content = Content { entries: self.entries().cloned().collect(), revision: self.revision() };
            (self.content, self.inherited) = (Content::default(), Some((content, Instant::now())));
        }
    }
}
