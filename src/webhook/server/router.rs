//! The routes of the webhook port: from an HTTP request to a review, and from its answer to an HTTP response.

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Extension, Router};
use bytes::Bytes;
use futures::FutureExt;
use http::StatusCode;
use http::header::{CONTENT_TYPE, HeaderValue};

use super::body;
use super::buffers::{Buffers, Exhausted, Lease};
use super::limits::{BUFFERS, DEFAULT_REVIEW_TIMEOUT, MAX_REVIEW_TIMEOUT, REQUEST_OVERHEAD_BYTES};
use super::pool::Client;
use super::rejections::{Refusal, Rejections};
use crate::sources::api::repaired_text;
use crate::webhook::Route;
use crate::webhook::admission::{Admission, ReviewError};
use crate::webhook::telemetry::Rejection;

struct Shared {
    admission: Arc<Admission>,
    buffers: Arc<Buffers>,
    rejections: Arc<Rejections>,
}

/// Each request must carry its connection's `Arc<Client>` as an extension.
pub fn new(admission: Arc<Admission>, rejections: Arc<Rejections>) -> Router {
    let no_route = |status, cause: &'static str| {
        move |State(shared): State<Arc<Shared>>, Extension(client): Extension<Arc<Client>>| async move {
            shared.reject(&client, Refusal { status, reason: Rejection::NoRoute, cause: cause.into() })
        }
    };
    let reviews = |route| post(move |state, request| review(route, state, request));
    Router::new()
        .route("/mutate", reviews(Route::Mutate))
        .route("/validate", reviews(Route::Validate))
        .route("/validate-policy", reviews(Route::ValidatePolicy))
        .method_not_allowed_fallback(no_route(
            StatusCode::METHOD_NOT_ALLOWED,
            "this path takes an AdmissionReview by POST",
        ))
        .fallback(no_route(StatusCode::NOT_FOUND, "this port serves /mutate, /validate and /validate-policy"))
        .with_state(Arc::new(Shared { admission, buffers: Buffers::new(BUFFERS), rejections }))
}

async fn review(route: Route, State(shared): State<Arc<Shared>>, mut request: Request) -> Response {
    let client: Arc<Client> = request.extensions_mut().remove().expect("the connection adds its client");
    // Pinned here, because this future is large and each wrapper that owned it would copy it.
    let answer = contain_panic(pin!(shared.answer(route, &client, request))).await;
    answer.unwrap_or_else(|refusal| shared.reject(&client, refusal))
}

impl Shared {
    async fn answer(&self, route: Route, client: &Arc<Client>, request: Request) -> Result<Response, Refusal> {
        let mut lease = self.buffers.lease(client.clone());
        lease.grow_to(REQUEST_OVERHEAD_BYTES).await?;
        let timeout = review_timeout(request.uri().query());
        let body = Arc::new(repaired_text(body::read(request, &mut lease).await?));
        let json = match self.admission.review(route, &body, timeout, &mut |bytes| lease.start_waiting(bytes)).await {
            Ok(json) => json,
            Err(ReviewError::Busy) => return Err(Exhausted.into()),
            Err(ReviewError::NotAReview(cause)) => {
                tracing::debug!(peer = %client.peer, %cause, "not a review");
                return Ok((StatusCode::BAD_REQUEST, format!("{cause}\n")).into_response());
            }
        };
        client.was_answered();
        drop(body);
        lease.grow_to(json.capacity()).await?;
        let mut response = Response::new(Bytes::from_owner(Answer { json, _lease: lease }).into());
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        Ok(response)
    }

    fn reject(&self, client: &Client, refusal: Refusal) -> Response {
        self.rejections.record(refusal.reason, client.peer, &refusal.cause);
        (refusal.status, format!("{}\n", refusal.cause)).into_response()
    }
}

/// An answer counts against the memory limit until it is sent, which a client that does not read can delay.
struct Answer {
    json: Vec<u8>,
    _lease: Lease,
}

impl AsRef<[u8]> for Answer {
    fn as_ref(&self) -> &[u8] {
        &self.json
    }
}

/// Tokio would survive a panic too, but the client would get a reset instead of a cause.
async fn contain_panic<T>(answer: impl Future<Output = Result<T, Refusal>>) -> Result<T, Refusal> {
    AssertUnwindSafe(answer).catch_unwind().await.unwrap_or_else(|_| {
        let cause = "gpuvet failed on this request; its log has the cause".into();
        Err(Refusal { status: StatusCode::INTERNAL_SERVER_ERROR, reason: Rejection::Panic, cause })
    })
}

/// The API server appends the time it will wait, rounded up to whole seconds: `?timeout=5s`.
fn review_timeout(query: Option<&str>) -> Duration {
    let mut parameters = query.unwrap_or_default().split('&');
    let seconds = parameters.find_map(|pair| pair.strip_prefix("timeout=")?.strip_suffix('s')?.parse().ok());
    seconds.map_or(DEFAULT_REVIEW_TIMEOUT, Duration::from_secs).min(MAX_REVIEW_TIMEOUT)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_timeout_is_the_api_servers_or_its_default() {
        for (query, seconds) in [
            (Some("timeout=5s"), 5),
            (Some("a=b&timeout=1s"), 1),
            (Some("timeout=18446744073709551615s"), 30),
            (Some("timeout=-1s"), 10),
            (Some("timeout="), 10),
            (None, 10),
        ] {
            assert_eq!(review_timeout(query), Duration::from_secs(seconds), "{query:?}");
        }
    }

    #[tokio::test]
    async fn a_panic_becomes_a_500() {
        let refusal = contain_panic::<()>(async { panic!("a fault in a rule") }).await.unwrap_err();
        assert_eq!((refusal.status, refusal.reason), (StatusCode::INTERNAL_SERVER_ERROR, Rejection::Panic));
    }
}
