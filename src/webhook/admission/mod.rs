//! From the body of a review to the body of its response.

mod decision;
mod envelope;
mod long;
mod policy_check;
mod quota;
mod record;
mod request;
mod response;
mod scale;

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, timeout_at};

pub use request::{NotAReview, Review};
pub use response::respond;

use crate::engine::{Phase, SCALE, Verdict};
use crate::model::Pod;
use crate::sources::ledger::Ledger;
use crate::sources::owners::Owners;
use crate::sources::registry::Registries;
use crate::sources::watch::LiveReader;
use crate::webhook::telemetry::{Metrics, RequestOutcome};
use crate::webhook::{CurrentWorld, Route};
use decision::Decision;
use long::{LongReviews, Size, Turn};
use request::MIN_LENGTH_TO_ESTIMATE;
use scale::Scaling;

/// A review that needs more memory than this is long. So is one that runs out of a short budget.
const SHORT_REVIEW_MEMORY: usize = 4 << 20;

pub struct Admission {
    pub(super) world: Arc<CurrentWorld>,
    online: Option<Online>,
    registries: Registries,
    long: LongReviews,
    metrics: Arc<Metrics>,
}

/// What a review can ask the API server.
pub struct Online {
    pub live_reader: LiveReader,
    pub owners: Owners,
    pub ledger: Arc<Ledger>,
}

/// One call from the API server.
#[derive(Clone, Copy)]
struct Call {
    route: Route,
    timeout: Duration,
    started: Instant,
}

pub enum ReviewError {
    NotAReview(NotAReview),
    /// It is long, and its namespace has too many of those, or it got no turn in time.
    Busy,
}

/// Asks the server whether this review may wait, holding its body and this many more bytes.
pub type MayWait<'a> = &'a mut (dyn FnMut(usize) -> bool + Send);

impl Admission {
    /// Offline, the rules that need the cluster's state are skipped.
    pub fn new(world: Arc<CurrentWorld>, online: Option<Online>, metrics: Arc<Metrics>) -> Arc<Self> {
        let (registries, long) = (Registries::new(metrics.clone()), LongReviews::new());
        Arc::new(Self { world, online, registries, long, metrics })
    }

    /// `timeout` is how long the API server waits for the answer.
    pub async fn review(
        self: &Arc<Self>,
        route: Route,
        body: &Arc<String>,
        timeout: Duration,
        may_wait: MayWait<'_>,
    ) -> Result<Vec<u8>, ReviewError> {
        let call = Call { route, timeout, started: Instant::now() };
        let (review, pod) = self.parse(call, body)?;
        if review.sub_resource == SCALE && review.kind.kind == "Scale" {
            return Box::pin(self.review_scale(call, &review, body, may_wait)).await;
        }
        self.review_parsed(call, body, review, pod, may_wait).await
    }

    async fn review_parsed(
        self: &Arc<Self>,
        call: Call,
        body: &Arc<String>,
        review: Review<'_>,
        pod: Option<Box<Pod<'_>>>,
        may_wait: MayWait<'_>,
    ) -> Result<Vec<u8>, ReviewError> {
        let memory =
            if body.len() < MIN_LENGTH_TO_ESTIMATE { 0 } else { review.memory_needed(&self.world.get().policy) };
        if memory <= SHORT_REVIEW_MEMORY
            && let Some(response) = self.answer(call, &review, pod, None, may_wait).await
        {
            return Ok(response);
        }
        // Where there is room, its body stops counting against those that are still arriving.
        may_wait(0);
        let (this, size, body) = (self.clone(), Size { body: body.len(), memory }, body.clone());
        let answer = move |turn| async move {
            let (mut review, pod) = this.parse(call, &body)?;
            review.skip_old_object_unless_it_fits(&this.world.get().policy);
            this.answer(call, &review, pod, Some(turn), &mut |_| true).await.ok_or(ReviewError::Busy)
        };
        let answer =
            Box::pin(timeout_at(call.started + call.timeout, self.long.run(&review.namespace, size, answer))).await;
        answer.ok().flatten().unwrap_or(Err(ReviewError::Busy))
    }

    async fn review_scale(
        self: &Arc<Self>,
        call: Call,
        review: &Review<'_>,
        body: &str,
        may_wait: MayWait<'_>,
    ) -> Result<Vec<u8>, ReviewError> {
        let (world, deadline) = (self.world.get(), call.started + call.timeout / 2);
        match scale::resolve(review, body, &world, self.online.as_ref().map(|online| &online.live_reader), deadline)
            .await
        {
            Scaling::OfWorkload(body) => {
                let (review, pod) = self.parse(call, &body)?;
                self.review_parsed(call, &body, review, pod, may_wait).await
            }
            Scaling::Decided(findings) => {
                let verdict = Verdict { findings, ..Verdict::default() };
                let outcome =
                    record::verdict(review, &review.read_objects(None, &world.policy).0, &verdict, &self.metrics);
                self.metrics.admission(call.route, outcome, call.started.elapsed());
                Ok(respond(&review.uid, &verdict.findings, &[], world.policy.help_url.as_deref()))
            }
        }
    }

    fn parse<'b>(&self, call: Call, body: &'b str) -> Result<(Review<'b>, Option<Box<Pod<'b>>>), ReviewError> {
        Review::parse(body)
            .inspect_err(|_| self.metrics.admission(call.route, RequestOutcome::Invalid, call.started.elapsed()))
            .map_err(ReviewError::NotAReview)
    }

    /// Nothing if the review is too long to run without a turn, or has been cancelled.
    async fn answer(
        &self,
        Call { route, timeout, started }: Call,
        review: &Review<'_>,
        pod: Option<Box<Pod<'_>>>,
        turn: Option<Turn>,
        may_wait: MayWait<'_>,
    ) -> Option<Vec<u8>> {
        let world = self.world.get();
        let objects = review.read_objects(pod, &world.policy);
        let mut verdict = match route {
            _ if !review.writes() => Verdict::default(),
            Route::ValidatePolicy => policy_check::check(review),
            Route::Mutate | Route::Validate => {
                let phase = if route == Route::Mutate { Phase::Mutate } else { Phase::Validate };
                let request = review.to_request(phase, &objects, &world.policy);
                let may_wait = &mut || may_wait(review.memory_needed(&world.policy));
                Decision { admission: self, request, timeout, turn, may_wait, spent: 0 }
                    .decide(Arc::clone(&world))
                    .await?
            }
        };
        // Templates are mutated in memory only; the stored object is unchanged.
        if route != Route::Mutate {
            (verdict.patch, verdict.applied) = Default::default();
        }
        let outcome = record::verdict(review, &objects.0, &verdict, &self.metrics);
        let response = respond(&review.uid, &verdict.findings, &verdict.patch, world.policy.help_url.as_deref());
        self.metrics.admission(route, outcome, started.elapsed());
        Some(response)
    }
}
