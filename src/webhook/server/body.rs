//! Reads a request body within its limits.

use axum::body::{Body, HttpBody};
use http::{Request, StatusCode, Version};
use http_body_util::BodyExt;
use tokio::time::timeout;

use super::buffers::{Exhausted, Lease};
use super::limits::{BODY_BYTES, BODY_TIMEOUT, BUFFERS, LINGER_TIMEOUT, MAX_REVIEW_TIMEOUT, REQUEST_OVERHEAD_BYTES};
use crate::model::wording::describe;
use crate::webhook::telemetry::Rejection;

#[derive(Debug, thiserror::Error)]
pub enum BodyError {
    #[error("the body is larger than {} MiB", BODY_BYTES >> 20)]
    TooLarge,
    #[error("the body did not arrive within {BODY_TIMEOUT:?}")]
    Timeout,
    #[error("cannot read the body: {}", describe(.0))]
    Unreadable(axum::Error),
    #[error("too many large requests at once; try again")]
    Busy,
}

impl BodyError {
    pub fn classify(&self) -> (StatusCode, Rejection) {
        match self {
            Self::TooLarge => (StatusCode::PAYLOAD_TOO_LARGE, Rejection::BodyTooLarge),
            Self::Timeout => (StatusCode::REQUEST_TIMEOUT, Rejection::BodyTimeout),
            Self::Unreadable(_) => (StatusCode::BAD_REQUEST, Rejection::BodyUnreadable),
            Self::Busy => (StatusCode::SERVICE_UNAVAILABLE, Rejection::BufferLimit),
        }
    }
}

impl From<Exhausted> for BodyError {
    fn from(_: Exhausted) -> Self {
        Self::Busy
    }
}

pub async fn read(request: Request<Body>, lease: &mut Lease) -> Result<Vec<u8>, BodyError> {
    let (version, mut body) = (request.version(), request.into_body());
    // A large body waits for all of its memory first. Many half-read ones could otherwise block each other.
    let declared = body.size_hint().exact().and_then(|length| usize::try_from(length).ok());
    if let Some(length) = declared.filter(|length| (BUFFERS.large_request..=BODY_BYTES).contains(length)) {
        timeout(MAX_REVIEW_TIMEOUT, Box::pin(lease.queue_for(REQUEST_OVERHEAD_BYTES + length)))
            .await
            .unwrap_or(Err(Exhausted))?;
    }
    let result = timeout(BODY_TIMEOUT, collect(&mut body, lease)).await.unwrap_or(Err(BodyError::Timeout));
    if version == Version::HTTP_2 && matches!(result, Err(BodyError::TooLarge)) {
        // An early answer resets the stream, and curl then reports the reset in place of the 413.
        let _ = timeout(LINGER_TIMEOUT, async { while let Some(Ok(_)) = body.frame().await {} }).await;
    }
    result
}

/// Other bodies take memory as they arrive, so that headers alone cannot use up the share of small requests.
async fn collect(body: &mut Body, lease: &mut Lease) -> Result<Vec<u8>, BodyError> {
    let declared = body.size_hint().exact();
    let limit = match declared {
        Some(length) if length > BODY_BYTES as u64 => return Err(BodyError::TooLarge),
        Some(length) => length as usize,
        None => BODY_BYTES,
    };
    let mut buffer = Vec::new();
    while let Some(frame) = body.frame().await {
        let Ok(data) = frame.map_err(BodyError::Unreadable)?.into_data() else { continue };
        let length = buffer.len() + data.len();
        if length > limit {
            return Err(BodyError::TooLarge);
        }
        if length > buffer.capacity() {
            let capacity = (2 * buffer.capacity()).clamp(length, limit);
            lease.grow_to(REQUEST_OVERHEAD_BYTES + capacity).await?;
            buffer.reserve_exact(capacity - buffer.len());
        }
        buffer.extend_from_slice(&data);
    }
    Ok(buffer)
}
