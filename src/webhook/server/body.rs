//! Reads a request body within its limits.

use axum::body::{Body, HttpBody};
use http::{Request, StatusCode, Version};
use http_body_util::BodyExt;
use tokio::time::timeout;

use super::buffers::{Exhausted, Lease};
use super::limits::{BODY_BYTES, BODY_TIMEOUT, BUFFERS, LINGER_TIMEOUT, MAX_REVIEW_TIMEOUT, REQUEST_OVERHEAD_BYTES};
use super::rejections::Refusal;
use crate::model::wording::describe;
use crate::webhook::telemetry::Rejection;

pub async fn read(request: Request<Body>, lease: &mut Lease) -> Result<Vec<u8>, Refusal> {
    let (version, mut body) = (request.version(), request.into_body());
    // A large body waits for all of its memory first. Many half-read ones could otherwise block each other.
    let declared = body.size_hint().exact().and_then(|length| usize::try_from(length).ok());
    if let Some(length) = declared.filter(|length| (BUFFERS.large_request..=BODY_BYTES).contains(length)) {
        timeout(MAX_REVIEW_TIMEOUT, Box::pin(lease.queue_for(REQUEST_OVERHEAD_BYTES + length)))
            .await
            .unwrap_or(Err(Exhausted))?;
    }
    let result = timeout(BODY_TIMEOUT, collect(&mut body, lease)).await.unwrap_or_else(|_| Err(too_slow()));
    if version == Version::HTTP_2 && result.as_ref().is_err_and(|refusal| refusal.reason == Rejection::BodyTooLarge) {
        // An early answer resets the stream, and curl then reports the reset in place of the 413.
        let _ = timeout(LINGER_TIMEOUT, async { while let Some(Ok(_)) = body.frame().await {} }).await;
    }
    result
}

/// Other bodies take memory as they arrive, so that headers alone cannot use up the share of small requests.
async fn collect(body: &mut Body, lease: &mut Lease) -> Result<Vec<u8>, Refusal> {
    let declared = body.size_hint().exact();
    let limit = match declared {
        Some(length) if length > BODY_BYTES as u64 => return Err(too_large()),
        Some(length) => length as usize,
        None => BODY_BYTES,
    };
    let mut buffer = Vec::new();
    while let Some(frame) = body.frame().await {
        let Ok(data) = frame.map_err(unreadable)?.into_data() else { continue };
        let length = buffer.len() + data.len();
        if length > limit {
            return Err(too_large());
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

fn too_large() -> Refusal {
    let cause = format!("the body is larger than {} MiB", BODY_BYTES >> 20);
    Refusal { status: StatusCode::PAYLOAD_TOO_LARGE, reason: Rejection::BodyTooLarge, cause }
}

fn too_slow() -> Refusal {
    let cause = format!("the body did not arrive within {BODY_TIMEOUT:?}");
    Refusal { status: StatusCode::REQUEST_TIMEOUT, reason: Rejection::BodyTimeout, cause }
}

fn unreadable(error: axum::Error) -> Refusal {
    let cause = format!("cannot read the body: {}", describe(&error));
    Refusal { status: StatusCode::BAD_REQUEST, reason: Rejection::BodyUnreadable, cause }
}
