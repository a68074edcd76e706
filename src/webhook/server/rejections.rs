//! Counts every connection or request that is rejected. Only a sample is logged, so that a flood cannot fill the log.

use std::fmt::Display;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use http::StatusCode;
use parking_lot::Mutex;

use super::buffers::Exhausted;
use crate::webhook::telemetry::{Metrics, Rejection};

const LOG_INTERVAL: Duration = Duration::from_secs(10);

/// The answer to a request that gets no review.
pub struct Refusal {
    pub status: StatusCode,
    pub reason: Rejection,
    pub cause: String,
}

impl From<Exhausted> for Refusal {
    fn from(_: Exhausted) -> Self {
        let cause = "too many large requests at once; try again".into();
        Self { status: StatusCode::SERVICE_UNAVAILABLE, reason: Rejection::BufferLimit, cause }
    }
}

pub struct Rejections {
    metrics: Arc<Metrics>,
    last_logged: Mutex<[Option<Instant>; Rejection::ALL.len()]>,
}

impl Rejections {
    pub fn new(metrics: Arc<Metrics>) -> Self {
        Self { metrics, last_logged: Mutex::default() }
    }

    pub fn record(&self, reason: Rejection, peer: IpAddr, cause: impl Display) {
        self.metrics.rejected(reason);
        let last = &mut self.last_logged.lock()[reason as usize];
        if last.is_none_or(|last| last.elapsed() >= LOG_INTERVAL) {
            *last = Some(Instant::now());
            tracing::warn!(reason = reason.as_str(), %peer, %cause, "rejected a client");
        }
    }
}
