//! Looks images up in their registries, for the rules that ask for it.
//!
//! ```text
//! look-up ─▶ tracker (known? just failed? running?) ─▶ inspect ─▶ session (hosts, redirects, auth) ─▶ transport
//! ```
//!
//! A look-up is a task of its own. Admissions wait for it only briefly, and a late answer serves the next ones.
//!
//! The registry protocol is implemented here, and not with oci-client, because that crate follows any redirect and any token realm
//! and reads answers of any size.

mod auth;
mod credentials;
mod documents;
mod failure;
mod inspect;
mod reference;
mod session;
mod tracker;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use arc_swap::{ArcSwap, Guard};
use parking_lot::Mutex;
use tokio::sync::{OnceCell, watch};
use tokio::time::{Instant, timeout, timeout_at};

use super::transport::Transport;
use crate::model::wording::{clipped, one_line};
use crate::rules::{ImageFacts, ImageLookup, KnownImages};
use crate::sources::{ReadCounter, clock};
use auth::Tokens;
use failure::Failure;
use session::Session;
use tracker::{InFlight, LookupState, LookupTracker, Task};

/// Counted from the start of a look-up, so that a slow one holds up only the first admissions that want it.
const MAX_WAIT: Duration = Duration::from_millis(1500);
const MAX_LOOKUP_TIME: Duration = Duration::from_secs(20);

/// Holds nothing until the first look-up.
pub struct Registries {
    shared: OnceLock<Arc<Shared>>,
    metrics: Arc<dyn ReadCounter>,
}

#[derive(Default)]
struct Shared {
    /// Replaced only while the tracker is locked.
    known: ArcSwap<KnownImages>,
    tracker: Mutex<LookupTracker>,
    transport: OnceCell<Transport>,
    tokens: Tokens,
}

impl Registries {
    pub fn new(metrics: Arc<dyn ReadCounter>) -> Self {
        Self { shared: OnceLock::new(), metrics }
    }

    pub fn known(&self) -> Option<Guard<Arc<KnownImages>>> {
        self.shared.get().map(|shared| shared.known.load())
    }

    /// Restates by `deadline` at the latest, and says whether more may be known now.
    pub async fn look_up(&self, lookups: &[ImageLookup], deadline: Instant) -> bool {
        let shared = self.shared.get_or_init(Arc::default);
        let (mut awaited, mut is_answered) = (Vec::new(), false);
        for task in Task::all_for(lookups) {
            let mut tracker = shared.tracker.lock();
            let known = shared.known.load();
            if known.get(&task.image).is_some_and(|facts| task.is_answered_by(facts, clock::now())) {
                is_answered = true;
                continue;
            }
            match tracker.request(&task, Instant::now()) {
                LookupState::Start(in_flight, finish) => {
                    awaited.push(in_flight);
                    tokio::spawn(shared.clone().run_lookup(task, finish, self.metrics.clone()));
                }
                LookupState::Join(in_flight) => awaited.push(in_flight),
                LookupState::FailedRecently => {}
                LookupState::Throttled => self.metrics.image_lookup("throttled"),
            }
        }
        for InFlight { started, finished } in &mut awaited {
            let _ = timeout_at(deadline.min(*started + MAX_WAIT), finished.changed()).await;
        }
        is_answered || !awaited.is_empty()
    }
}

impl Shared {
    /// Dropping `_finish` wakes whoever waits, also after a panic.
    async fn run_lookup(self: Arc<Self>, task: Task, _finish: watch::Sender<()>, metrics: Arc<dyn ReadCounter>) {
        let result = timeout(MAX_LOOKUP_TIME, self.read(&task)).await;
        let Err(failure) = result.unwrap_or(Err(Failure::TooSlow)) else { return metrics.image_lookup("answered") };
        self.tracker.lock().fail(&task, failure.pause_for(&task.address), Instant::now());
        let (image, error) = (&*task.image, one_line(clipped(&failure.to_string(), 400)));
        if failure.is_about_the_image() {
            tracing::info!(image, error, "image not checked");
        } else {
            tracing::warn!(image, error, "image not checked");
        }
        metrics.image_lookup(failure.outcome());
    }

    async fn read(&self, task: &Task) -> Result<(), Failure> {
        let transport = self.transport.get_or_init(Transport::from_environment).await;
        let session = Session::new(transport, &self.tokens, task);
        let earlier = self.known.load().get(&task.image).cloned();
        if let Some(earlier) = earlier.filter(|facts| facts.cuda.is_some() || !task.wants_cuda)
            && inspect::still_has_digest(&session, &task.reference, &earlier.digest).await?
        {
            self.publish(task, ImageFacts { read_at: clock::now(), ..(*earlier).clone() });
            return Ok(());
        }
        // An index names the architectures by itself, which is worth having even if the rest cannot be read.
        let (facts, cuda_builds) = inspect::top(&session, &task.reference).await?;
        self.publish(task, facts.clone());
        if task.wants_cuda && facts.cuda.is_none() {
            let cuda = Some(inspect::least_cuda(&session, &cuda_builds).await?);
            self.publish(task, ImageFacts { cuda, ..facts });
        }
        Ok(())
    }

    fn publish(&self, task: &Task, facts: ImageFacts) {
        let _writing = self.tracker.lock();
        self.known.store(Arc::new(tracker::with_facts(&self.known.load(), &task.image, facts)));
    }
}
