//! Judges a request, and judges it again after each look-up of an image and each live read that the verdict asks for.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::Admission;
use super::long::Turn;
use crate::cluster::{Kind, LiveRead};
use crate::engine::{Request, Verdict, World, judge_within, owner_to_read};
use crate::model::Budget;
use crate::sources::watch::{LiveReader, Priority};

const MAX_READS_PER_REVIEW: usize = 8;
const MAX_LIVE_READ_TIME: Duration = Duration::from_secs(2);

pub struct Decision<'a> {
    pub admission: &'a Admission,
    pub request: Request<'a>,
    /// How long the API server waits for the answer.
    pub timeout: Duration,
    /// Only a long review has one.
    pub turn: Option<Turn>,
    /// Whether there is room for this review to wait. If not, it is answered from what is known.
    pub may_wait: &'a mut (dyn FnMut() -> bool + Send),
    /// The steps of all its verdicts so far.
    pub spent: usize,
}

impl Decision<'_> {
    /// Nothing if the review is too long to run without a turn, or has been cancelled.
    pub async fn decide(mut self, mut world: Arc<World>) -> Option<Verdict> {
        self.add_images(&mut world);
        let online = self.admission.online.as_ref();
        if let Some((online, owner)) = online.zip(owner_to_read(&world, &self.request)) {
            let user = Box::pin(self.user_of(&owner, &online.owners, &world.policy)).await;
            Arc::make_mut(&mut world).owners_user = user;
        }
        let mut verdict = self.judge(&world, &[])?;
        if !verdict.images.is_empty() {
            let wait = if (self.may_wait)() { self.timeout * 3 / 10 } else { Duration::ZERO };
            // Boxed here and below, so that an ordinary review does not carry the state of these steps.
            let look_up = Box::pin(self.admission.registries.look_up(&verdict.images, Instant::now() + wait));
            if Turn::pass_during(&mut self.turn, look_up).await {
                drop(verdict);
                self.add_images(&mut world);
                verdict = self.judge(&world, &[])?;
            }
        }
        let Some(online) = online else { return self.judge_offline(&world, verdict) };
        let mut unanswered = Vec::new();
        if !verdict.live_reads.is_empty() {
            let world = Arc::make_mut(&mut world);
            verdict = Box::pin(self.confirm(&online.live_reader, world, verdict, &mut unanswered)).await?;
        }
        if verdict.holders.is_empty() {
            return Some(verdict);
        }
        Some(Box::pin(self.count_gpus(&online.ledger, world, verdict, unanswered)).await)
    }

    fn judge(&mut self, world: &World, unanswered: &[LiveRead]) -> Option<Verdict> {
        let budget = self.turn.as_ref().map_or_else(Budget::short, Turn::budget);
        let verdict = judge_within(world, &Request { unanswered, ..self.request }, &budget);
        self.spent = self.spent.saturating_add(budget.spent());
        let is_void = self.turn.as_ref().map_or_else(|| budget.ran_out(), Turn::is_cancelled);
        (!is_void).then_some(verdict)
    }

    fn add_images(&self, world: &mut Arc<World>) {
        if let Some(known) = self.admission.registries.known() {
            Arc::make_mut(world).images = (**known).clone();
        }
    }

    /// An answer can call for another read, as when a claim that is found names a volume.
    async fn confirm(
        &mut self,
        live_reader: &LiveReader,
        world: &mut World,
        mut verdict: Verdict,
        unanswered: &mut Vec<LiveRead>,
    ) -> Option<Verdict> {
        // Counted from here: a slow registry must not use up the time for reads, whose failure can deny.
        let deadline = Instant::now() + MAX_LIVE_READ_TIME.min(self.timeout / 2);
        let mut asked = Vec::new();
        loop {
            let new = new_reads(&verdict, &asked);
            if new.is_empty() {
                return Some(verdict);
            }
            drop(verdict);
            // Each round costs another verdict.
            let is_affordable = asked.is_empty() || self.spent < Budget::FULL_STEPS.iter().sum();
            let allowed = if is_affordable { MAX_READS_PER_REVIEW.saturating_sub(asked.len()) } else { 0 };
            let (within, beyond) = new.split_at(new.len().min(allowed));
            if (self.may_wait)() {
                let mut cluster = world.cluster.clone();
                let reads = live_reader.read(within, self.request.namespace, &mut cluster, deadline);
                unanswered.extend(Turn::pass_during(&mut self.turn, reads).await);
                *world = world.with_cluster(cluster);
            } else {
                within.iter().for_each(|(_, read)| live_reader.skip(read));
                unanswered.extend(within.iter().map(|(_, read)| read.clone()));
            }
            unanswered.extend(beyond.iter().map(|(_, read)| read.clone()));
            unanswered.sort();
            asked.extend(new.into_iter().map(|(_, read)| read));
            asked.sort();
            verdict = self.judge(world, unanswered)?;
        }
    }

    /// Whoever applies a claim is told that it was not checked. Saying so of every pod would only be noise.
    fn judge_offline(&mut self, world: &World, verdict: Verdict) -> Option<Verdict> {
        let is_storage = |kind: Kind| matches!(kind, Kind::Volume | Kind::StorageClass);
        if !verdict.unjudged.iter().any(|(_, kind)| is_storage(*kind)) {
            return Some(verdict);
        }
        let unanswered: Vec<LiveRead> = verdict.live_reads.into_iter().filter(|read| is_storage(read.kind)).collect();
        self.judge(world, &unanswered)
    }
}

/// Those that can decide a denial come first. Nodes are never read live, since the fleet would have to be indexed again.
/// All the pods of a holder are read by the ledger.
fn new_reads(verdict: &Verdict, asked: &[LiveRead]) -> Vec<(Priority, LiveRead)> {
    let is_new =
        |read: &&LiveRead| read.kind != Kind::Node && **read != Kind::Pod.all() && asked.binary_search(read).is_err();
    let with_priority = |read: &LiveRead| {
        let is_decisive = verdict.decisive_reads.binary_search(read).is_ok();
        (if is_decisive { Priority::Decisive } else { Priority::Advisory }, read.clone())
    };
    let mut reads: Vec<_> = verdict.live_reads.iter().filter(is_new).map(with_priority).collect();
    reads.sort();
    reads
}
