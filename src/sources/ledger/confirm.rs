//! Before a pod is refused: do the pods that were counted against it still exist?

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use futures::{StreamExt, stream};
use serde::Deserialize;
use tokio::time::{Instant, sleep};

use super::{Entry, Ledger, POLL_INTERVAL};
use crate::cluster::{Holder, Key, Kind, NOT_ENDED, Uid, split_key};
use crate::model::WithMetadata;
use crate::sources::api::{self, ApiError};

/// Up to this many pods of a namespace are read one by one. For more, the namespace is listed.
const MAX_SINGLE_READS: usize = 4;
/// The pods of a namespace that has more are taken to exist, as are those beyond the reads.
const MAX_LIST_LENGTH: usize = 500;
const MAX_READS: usize = 32;
const CONCURRENT_READS: usize = 4;
const READ_TIMEOUT: Duration = Duration::from_secs(2);
/// A pod that has an entry and does not exist is yet to be stored, or is gone already. Only the watch can tell which.
const CATCH_UP: Duration = Duration::from_millis(500);

/// The pods that count no more, although the store or a Lease has them.
#[derive(Default)]
pub struct Gone {
    pods: HashMap<Uid, Key>,
    /// The API server did not answer about some.
    pub is_unconfirmed: bool,
}

/// A pod that was counted.
struct Counted {
    key: Key,
    uid: Uid,
    /// It may not have been stored yet.
    recent: Option<Entry>,
}

impl Gone {
    pub fn has(&self, uid: Uid) -> bool {
        self.pods.contains_key(&uid)
    }

    pub fn pods(&self) -> impl Iterator<Item = (Uid, &Key)> {
        self.pods.iter().map(|(uid, key)| (*uid, key))
    }
}

impl Ledger {
    /// One holder's pods are read by one review at a time. Those that arrived before the reads began share the answer.
    pub async fn confirm(&self, holders: &[Holder], arrived: Instant) -> Gone {
        let mut all = Gone::default();
        for holder in holders {
            let account = self.account(holder);
            let mut confirmed = account.confirmed.lock().await;
            let gone = match &*confirmed {
                Some((began, gone)) if *began >= arrived => gone,
                _ => {
                    let (began, entries) = (Instant::now(), account.watched.borrow().entries().cloned().collect());
                    &confirmed.insert((began, self.find_gone(holder, entries).await)).1
                }
            };
            all.pods.extend(gone.pods.clone());
            all.is_unconfirmed |= gone.is_unconfirmed;
        }
        all
    }

    async fn find_gone(&self, holder: &Holder, entries: Vec<Entry>) -> Gone {
        let mut reads = stream::iter(self.reads(holder, entries))
            .map(|counted| async move { (self.existing(&counted).await, counted) })
            .buffer_unordered(CONCURRENT_READS);
        let (mut gone, mut awaited) = (Gone::default(), Vec::new());
        while let Some((existing, counted)) = reads.next().await {
            gone.is_unconfirmed |= existing.is_err();
            let Ok(Some(existing)) = existing else { continue };
            for Counted { key, uid, recent } in counted.into_iter().filter(|pod| !existing.contains(&pod.uid)) {
                match recent {
                    Some(entry) => awaited.push(entry),
                    None => _ = gone.pods.insert(uid, key),
                }
            }
        }
        let started = Instant::now();
        while awaited.iter().any(|entry| !entry.is_settled(&self.store.cluster())) && started.elapsed() < CATCH_UP {
            sleep(POLL_INTERVAL).await;
        }
        gone
    }

    /// The pods that each read is to tell about. Entries come first: nothing else ends one whose pod never came.
    fn reads(&self, holder: &Holder, entries: Vec<Entry>) -> Vec<Vec<Counted>> {
        let cluster = self.store.cluster();
        let unseen = entries.into_iter().filter(|entry| !entry.is_settled(&cluster)).map(|entry| Counted {
            key: entry.key.clone(),
            uid: entry.pod.uid,
            recent: (!entry.is_expired()).then_some(entry),
        });
        let unseen = Vec::from_iter(unseen);
        let with_entry: HashSet<Uid> = unseen.iter().map(|pod| pod.uid).collect();
        let stored = holder.pods(&cluster).map(|(key, pod)| Counted { key: key.clone(), uid: pod.uid, recent: None });
        let (mut by_namespace, mut reads) = (BTreeMap::<String, Vec<Counted>>::new(), Vec::new());
        for pod in stored.chain(unseen) {
            by_namespace.entry(split_key(&pod.key).0.to_owned()).or_default().push(pod);
        }
        for (namespace, pods) in by_namespace {
            let is_large = cluster.pods.in_namespace(&namespace).nth(MAX_LIST_LENGTH).is_some();
            if pods.len() <= MAX_SINGLE_READS || is_large {
                reads.extend(pods.into_iter().map(|pod| vec![pod]));
            } else {
                reads.push(pods);
            }
        }
        reads.sort_by_key(|pods| !pods.iter().any(|pod| with_entry.contains(&pod.uid)));
        reads.truncate(MAX_READS);
        reads
    }

    /// The uids of the pods that have not ended, among them any of `counted` that exists. `None` if there are too many.
    async fn existing(&self, counted: &[Counted]) -> Result<Option<HashSet<Uid>>, ApiError> {
        #[derive(Deserialize)]
        struct List {
            metadata: Metadata,
            items: Option<Vec<WithMetadata<Metadata>>>,
        }
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Metadata {
            uid: Uid,
            r#continue: String,
        }
        let (namespace, name) = split_key(&counted[0].key);
        let fields =
            if counted.len() == 1 { format!("{NOT_ENDED},metadata.name={name}") } else { NOT_ENDED.to_owned() };
        let limit = MAX_LIST_LENGTH.to_string();
        let query = [("limit", limit.as_str()), ("fieldSelector", &fields)];
        let path = api::with_query(&api::collection(Kind::Pod, "v1", Some(namespace)), &query);
        let json = api::get_metadata(&self.server.client(), &path, api::METADATA_LIST, READ_TIMEOUT).await?;
        let List { metadata, items } = serde_json::from_str(&json).map_err(ApiError::failed)?;
        Ok(metadata.r#continue.is_empty().then(|| items.into_iter().flatten().map(|item| item.metadata.uid).collect()))
    }
}
