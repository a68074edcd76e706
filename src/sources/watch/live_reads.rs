//! Reads from the API server what the cache could have wrong.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared, join_all};
use kube::Client;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout_at};

use super::read_budget::{Priority, ReadBudget};
use super::store::{Availability, Store, Update, Writer};
use crate::cluster::{Cluster, Fact, Key, Kind, LiveRead};
use crate::model::names::is_object_name;
use crate::sources::api::{self, ApiError, Pages};
use crate::sources::keyed::Keyed;
use crate::sources::{ApiServer, ReadCounter};

/// A kind with more objects than this is not listed for one review.
const MAX_LIST_LENGTH: usize = 250;
/// Many reads run at once, and tenants decide how large their objects are. A larger one is not read.
const MAX_OBJECT_BYTES: usize = 512 << 10;
/// How long a watch is given to catch up instead.
const CATCH_UP: Duration = Duration::from_millis(300);
/// How long to wait for an equal read to end, so that all who came in the meantime can share the next one.
const MAX_GATHER_TIME: Duration = Duration::from_millis(250);
/// A read that is abandoned after this long may be on a silent connection.
const SUSPECT_AFTER: Duration = Duration::from_secs(1);
/// How often gpuvet asks again for a kind that it has no right to.
const REFUSAL_TIME: Duration = Duration::from_secs(300);

pub struct LiveReader {
    server: Arc<ApiServer>,
    source: Source,
    metrics: Arc<dyn ReadCounter>,
    budget: ReadBudget,
    /// The newest read of each object or list that a review is waiting for, by namespace.
    newest: Keyed<(String, LiveRead), watch::Sender<Option<Started>>>,
}

#[derive(Clone)]
struct Source {
    client: Client,
    store: Arc<Store>,
}

#[derive(Clone)]
struct Started {
    at: Instant,
    answer: Shared<BoxFuture<'static, Option<Answer>>>,
}

#[derive(Clone)]
enum Answer {
    One(Key, Option<Fact>),
    All(Vec<(Key, Fact)>),
    /// The watch has caught up, and these are its facts.
    Watched(Arc<Cluster>),
    /// For a kind that is not watched. `None` if gpuvet may not ask.
    Exists(Key, Option<bool>),
}

impl LiveReader {
    pub fn new(server: Arc<ApiServer>, store: Arc<Store>, metrics: Arc<dyn ReadCounter>) -> Self {
        let source = Source { client: server.client(), store };
        Self { server, source, metrics, budget: ReadBudget::new(), newest: Keyed::new() }
    }

    /// Puts the answers into `cluster`, and returns the reads that got none, or one with an object that cannot be read.
    pub async fn read(
        &self,
        reads: &[(Priority, LiveRead)],
        namespace: &str,
        cluster: &mut Cluster,
        deadline: Instant,
    ) -> Vec<LiveRead> {
        let answers = join_all(reads.iter().map(|(priority, read)| self.answer(read, *priority, namespace, deadline)));
        let mut unanswered = Vec::new();
        for ((_, read), answer) in reads.iter().zip(answers.await) {
            let is_answered = answer.map(|answer| answer.put_into(cluster, read.kind, namespace)).is_some();
            if !is_answered || cluster.has_unknown_object_in(read, namespace) {
                unanswered.push(read.clone());
            }
        }
        unanswered
    }

    /// One object of a kind that is not watched. The error has the status code, if there was an answer.
    pub async fn get(&self, path: &str, namespace: &str, deadline: Instant) -> Result<String, Option<u16>> {
        let _permit = self.budget.acquire(namespace, Priority::Decisive, deadline).await.ok_or(None)?;
        let time = deadline.saturating_duration_since(Instant::now());
        api::get_at_most(&self.source.client, path, time, MAX_OBJECT_BYTES).await.map_err(|error| error.code())
    }

    /// Counts a read that a review has to do without.
    pub fn skip(&self, read: &LiveRead) {
        self.metrics.live_read(read.kind.name(), "throttled");
    }

    async fn answer(&self, read: &LiveRead, priority: Priority, namespace: &str, deadline: Instant) -> Option<Answer> {
        let kind = read.kind;
        if kind.is_namespaced() && !is_object_name(namespace) {
            return None;
        }
        if let Some(name) = read.name.as_ref().filter(|name| kind.is_watched() && !is_object_name(name)) {
            return Some(Answer::One(kind.key(namespace, name), None));
        }
        let newest = self.newest.entry((scope(kind, namespace).to_owned(), read.clone()));
        let Some(started) = self.join_or_start(&newest, read, priority, namespace, deadline).await else {
            self.skip(read);
            return None;
        };
        let answer = timeout_at(deadline, started.answer).await;
        if answer.is_err() && started.at.elapsed() >= SUSPECT_AFTER {
            self.server.drop_idle_connections();
        }
        let answer = answer.ok().flatten();
        self.metrics.live_read(kind.name(), if answer.is_some() { "answered" } else { "failed" });
        answer
    }

    /// A read that started before the review arrived cannot be shared: it may miss what the same user has just created.
    async fn join_or_start(
        &self,
        newest: &watch::Sender<Option<Started>>,
        read: &LiveRead,
        priority: Priority,
        namespace: &str,
        deadline: Instant,
    ) -> Option<Started> {
        let (earlier, mut later) = {
            let mut later = newest.subscribe();
            let earlier = later.borrow_and_update().clone();
            (earlier, later)
        };
        let join = async {
            later.changed().await.ok()?;
            later.borrow().clone()
        };
        let start = async {
            if let Some(earlier) = earlier {
                let _ = timeout_at(deadline.min(earlier.at + MAX_GATHER_TIME), earlier.answer).await;
            }
            let permit = self.budget.acquire(namespace, priority, deadline).await?;
            let (source, read, namespace) = (self.source.clone(), read.clone(), namespace.to_owned());
            let answer = async move {
                let _permit = permit;
                source.read(&read, &namespace).await.ok().flatten()
            };
            // The request is sent when the future is first polled, which is after this.
            let started = Started { at: Instant::now(), answer: answer.boxed().shared() };
            newest.send_replace(Some(started.clone()));
            Some(started)
        };
        tokio::select! {
            biased;
            started = join => started,
            started = start => started,
        }
    }
}

impl Source {
    async fn read(&self, read: &LiveRead, namespace: &str) -> Result<Option<Answer>, ApiError> {
        if let Some(name) = read.name.as_ref().filter(|_| !read.kind.is_watched()) {
            return self.read_existence(read.kind, namespace, name).await.map(Some);
        }
        let (kind, watch) = (read.kind, *self.store.watch(read.kind));
        let version = watch.version.unwrap_or(kind.versions()[0]);
        // If a watched version gives 404, the kind may have moved to another version, objects and all.
        let is_not_served = watch.availability == Availability::NotServed;
        let Some(name) = &read.name else {
            return match self.read_all(kind, api::list_path(kind, version, Some(namespace))).await {
                Err(error) if error.code() == Some(404) && is_not_served => Ok(Some(Answer::All(Vec::new()))),
                answer => answer,
            };
        };
        let path = format!("{}/{name}", api::collection(kind, version, Some(namespace)));
        let fact = match api::get_at_most(&self.client, &path, Duration::from_secs(30), MAX_OBJECT_BYTES).await {
            Ok(json) => Some(Fact::read_stored(kind, &json).1),
            // Only the answer for a missing object quotes its name.
            Err(ApiError::Refused { code: 404, message })
                if is_not_served || message.contains(&format!("\"{name}\"")) =>
            {
                None
            }
            Err(error) => return Err(error),
        };
        Ok(Some(Answer::One(kind.key(namespace, name), fact)))
    }

    async fn read_existence(&self, kind: Kind, namespace: &str, name: &str) -> Result<Answer, ApiError> {
        let exists = match api::exists(&self.client, kind, namespace, name, Duration::from_secs(30)).await {
            Err(error) if error.code() == Some(403) => {
                self.store.writer.send(vec![Update::Unavailable(kind)]).await;
                None
            }
            answer => Some(answer?),
        };
        Ok(Answer::Exists(kind.key(namespace, name), exists))
    }

    async fn read_all(&self, kind: Kind, path: String) -> Result<Option<Answer>, ApiError> {
        let cached = || self.store.cluster().count(kind);
        let is_large = !kind.is_namespaced() && cached() > MAX_LIST_LENGTH;
        let mut pages = Pages::new(&self.client, path, if is_large { 1 } else { 2 * MAX_LIST_LENGTH });
        pages.max_object_bytes = MAX_OBJECT_BYTES;
        let mut facts = Vec::new();
        let keep = |json: &str| {
            let (key, fact) = Fact::read_stored(kind, json);
            facts.extend(key.map(|key| (key, fact)));
        };
        match pages.next(keep).await? {
            false => return Ok(Some(Answer::All(facts))),
            true if kind.is_namespaced() => return Ok(None),
            true => {}
        }
        // The count tells whether the watch is behind.
        let (total, started) = (facts.len() + pages.remaining(), Instant::now());
        while cached() < total && started.elapsed() < CATCH_UP {
            sleep(Duration::from_millis(10)).await;
        }
        let cluster = self.store.cluster();
        let is_current = self.store.watch(kind).is_open && cluster.is_complete(kind) && cluster.count(kind) >= total;
        Ok(is_current.then_some(Answer::Watched(cluster)))
    }
}

impl Answer {
    fn put_into(self, cluster: &mut Cluster, kind: Kind, namespace: &str) {
        match self {
            Self::One(key, Some(fact)) => cluster.put(key, fact),
            Self::One(key, None) => cluster.remove(kind, &key),
            Self::Exists(key, Some(exists)) => cluster.set_exists(kind, key, exists),
            Self::Exists(_, None) => {}
            Self::Watched(later) => cluster.adopt(kind, &later),
            Self::All(facts) => {
                let listed: HashSet<Key> = facts.iter().map(|(key, _)| key.clone()).collect();
                let prefix = kind.key(namespace, "");
                cluster.retain(kind, |key| !key.starts_with(&*prefix) || listed.contains(key));
                facts.into_iter().for_each(|(key, fact)| cluster.put(key, fact));
                // A review looks into its own namespace only.
                cluster.mark_complete(kind);
            }
        }
    }
}

/// By default gpuvet has no right to the kinds that it does not watch. An admin may grant it at any time.
pub(super) async fn forget_refusals(writer: Writer) {
    loop {
        sleep(REFUSAL_TIME).await;
        writer.send(Kind::UNWATCHED.map(Update::Stale).into()).await;
    }
}

fn scope(kind: Kind, namespace: &str) -> &str {
    if kind.is_namespaced() { namespace } else { "" }
}
