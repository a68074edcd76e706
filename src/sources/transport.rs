//! One HTTP exchange with a registry or Prometheus, bounded in time and size. It follows no redirect.

use std::error::Error;
use std::io;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use http::header::USER_AGENT;
use http::{HeaderMap, HeaderValue, Request, StatusCode, Uri};
use http_body_util::{BodyExt, Empty};
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::legacy::connect::{Connect, HttpConnector};
use hyper_util::client::legacy::{Client, ResponseFuture};
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use rustls::{ClientConfig, RootCertStore};

use crate::model::wording::describe;

const MAX_HEAD_BYTES: usize = 64 << 10;
const IDLE_CONNECTIONS_LAST: Duration = Duration::from_secs(90);

type HttpClient<C> = Client<HttpsConnector<C>, Empty<Bytes>>;

pub struct Transport {
    direct: HttpClient<HttpConnector>,
    /// For HTTPS, where the environment names a proxy.
    tunnelled: OnceLock<HttpClient<Tunnel<HttpConnector>>>,
    proxies: Matcher,
    tls: Arc<ClientConfig>,
}

/// None holds a credential or more of the URL than its host.
#[derive(Debug, thiserror::Error)]
pub enum TransportError {
    #[error("{address} cannot be reached: {cause}")]
    Unreachable { address: String, cause: String },
    #[error("the certificate of {address} is not trusted: {cause}. Name its CA in SSL_CERT_DIR or SSL_CERT_FILE")]
    Untrusted { address: String, cause: String },
    #[error("{address} sent more than {limit} bytes")]
    TooLarge { address: String, limit: usize },
}

pub struct Answer {
    /// The host that gave it.
    pub address: String,
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Answer {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}

impl Transport {
    /// Trusts the system's authorities, or those in `SSL_CERT_FILE` and `SSL_CERT_DIR`.
    pub async fn from_environment() -> Self {
        let found = tokio::task::spawn_blocking(rustls_native_certs::load_native_certs).await.unwrap_or_default();
        for error in &found.errors {
            tracing::warn!(%error, "cannot read a certificate authority");
        }
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(found.certs);
        Self::trusting(roots)
    }

    pub fn trusting(roots: RootCertStore) -> Self {
        let tls = ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .expect("the provider has the default versions");
        let tls = Arc::new(tls.with_root_certificates(roots).with_no_client_auth());
        Self { direct: client(tcp(), &tls), tunnelled: OnceLock::new(), proxies: Matcher::from_env(), tls }
    }

    pub async fn send(&self, request: Request<()>, time: Duration, limit: usize) -> Result<Answer, TransportError> {
        let (address, mut request) = (address_of(request.uri()), request.map(|()| Empty::new()));
        let agent = HeaderValue::from_static(concat!("gpuvet/", env!("CARGO_PKG_VERSION")));
        request.headers_mut().insert(USER_AGENT, agent);
        let answer = tokio::time::timeout(time, receive(self.start(request), address.clone(), limit)).await;
        answer.unwrap_or_else(|_| {
            Err(TransportError::Unreachable { address, cause: format!("no answer in {} s", time.as_secs()) })
        })
    }

    fn start(&self, request: Request<Empty<Bytes>>) -> ResponseFuture {
        let is_tls = request.uri().scheme_str() == Some("https");
        let Some(proxy) = self.proxies.intercept(request.uri()).filter(|_| is_tls) else {
            return self.direct.request(request);
        };
        let tunnelled = self.tunnelled.get_or_init(|| {
            let tunnel = Tunnel::new(proxy.uri().clone(), tcp());
            client(proxy.basic_auth().cloned().into_iter().fold(tunnel, Tunnel::with_auth), &self.tls)
        });
        tunnelled.request(request)
    }
}

/// The host and port, without any user and password.
pub fn address_of(url: &Uri) -> String {
    url.authority().and_then(|authority| authority.as_str().rsplit('@').next()).unwrap_or_default().to_owned()
}

fn tcp() -> HttpConnector {
    let mut connector = HttpConnector::new();
    connector.enforce_http(false);
    connector.set_nodelay(true);
    connector
}

fn client<C>(connector: C, tls: &Arc<ClientConfig>) -> HttpClient<C>
where
    HttpsConnector<C>: Connect + Clone,
{
    Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .pool_idle_timeout(IDLE_CONNECTIONS_LAST)
        .pool_max_idle_per_host(2)
        .http1_max_buf_size(MAX_HEAD_BYTES)
        .build(HttpsConnector::from((connector, tls.clone())))
}

async fn receive(response: ResponseFuture, address: String, limit: usize) -> Result<Answer, TransportError> {
    let (head, mut body) = response.await.map_err(|error| broken(&address, error))?.into_parts();
    let mut content = Vec::new();
    while let Some(frame) = body.frame().await {
        let data = frame.map_err(|error| broken(&address, error))?.into_data().unwrap_or_default();
        if content.len() + data.len() > limit {
            return Err(TransportError::TooLarge { address, limit });
        }
        content.extend_from_slice(&data);
    }
    Ok(Answer { address, status: head.status, headers: head.headers, body: content.into() })
}

fn broken(address: &str, error: impl Error + 'static) -> TransportError {
    let address = address.to_owned();
    match bad_certificate(&error) {
        Some(cause) => TransportError::Untrusted { address, cause },
        None => TransportError::Unreachable { address, cause: describe(&error) },
    }
}

fn bad_certificate(error: &(dyn Error + 'static)) -> Option<String> {
    if let Some(rustls::Error::InvalidCertificate(cause)) = error.downcast_ref() {
        return Some(cause.to_string());
    }
    // The `source` of an I/O error skips the error that it wraps.
    match error.downcast_ref::<io::Error>().and_then(io::Error::get_ref) {
        Some(wrapped) => bad_certificate(wrapped),
        None => bad_certificate(error.source()?),
    }
}
