//! Asks Prometheus how busy the GPUs of each pod have been. Whatever goes wrong, that is unknown.

mod answer;
mod poll;
mod promql;

use std::path::{Path, PathBuf};
use std::time::Duration;

use http::header::{ACCEPT, AUTHORIZATION};
use http::{HeaderValue, Request, StatusCode};
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

pub use poll::follow;

use super::api::with_query;
use super::clock;
use super::transport::{Transport, TransportError};
use crate::cluster::{ActivityQuery, Cluster, GpuActivity};
use crate::policy::Prometheus;

/// A row for a GPU has some 250 bytes.
const MAX_ANSWER_BYTES: usize = 16 << 20;
const MAX_FILE_BYTES: u64 = 1 << 20;

#[derive(Debug, thiserror::Error)]
pub enum PrometheusError {
    #[error("cannot use {}: {cause}", path.display())]
    File { path: PathBuf, cause: String },
    #[error(transparent)]
    Transport(#[from] TransportError),
    #[error("it answered {0}, and gpuvet follows no redirect")]
    Redirect(StatusCode),
    #[error("it answered {0}")]
    Status(StatusCode),
    #[error("it cannot run the query: {0}")]
    Query(String),
    #[error("its answer has warnings, so it may be partial")]
    Partial,
    #[error("its answer is not that of Prometheus' query API")]
    Malformed,
    #[error("its answer has a reading that is negative or not a number")]
    NotANumber,
    #[error("the url and the query are too long together")]
    TooLong,
}

/// For the pods of `cluster` that have devices.
pub async fn ask(
    prometheus: &Prometheus,
    query: &ActivityQuery,
    cluster: &Cluster,
    time: Duration,
) -> Result<GpuActivity, PrometheusError> {
    let url = with_query(&format!("{}/api/v1/query", prometheus.url), &[("query", &promql::of(query))]);
    let request = Request::get(url).header(ACCEPT, "application/json").body(());
    let mut request = request.map_err(|_| PrometheusError::TooLong)?;
    request.headers_mut().extend(prometheus.headers.clone());
    if let Some(path) = &prometheus.token_file {
        request.headers_mut().insert(AUTHORIZATION, read_file(path, bearer_token).await?);
    }
    let transport = match &prometheus.ca_file {
        Some(path) => Transport::trusting(read_file(path, authorities).await?),
        None if request.uri().scheme_str() == Some("https") => Transport::from_environment().await,
        None => Transport::trusting(RootCertStore::empty()),
    };
    let asked_at = clock::now();
    let answer = transport.send(request, time, MAX_ANSWER_BYTES).await?;
    let has_devices = |key: &str| cluster.pods.get(key).is_some_and(|pod| pod.has_devices());
    let mut pods = answer::read(answer.status, &answer.body, has_devices)?;
    if query.promql.is_some() {
        // The admin's query answers for all of a pod's GPUs.
        pods.values_mut().for_each(|pod| pod.gpus = u64::MAX);
    }
    Ok(GpuActivity { asked_at, pods })
}

async fn read_file<T>(path: &Path, parse: fn(&[u8]) -> Result<T, &'static str>) -> Result<T, PrometheusError> {
    let read = async {
        let metadata = tokio::fs::metadata(path).await.map_err(|error| error.to_string())?;
        if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
            return Err("it is not a regular file of at most 1 MiB".to_owned());
        }
        parse(&tokio::fs::read(path).await.map_err(|error| error.to_string())?).map_err(str::to_owned)
    };
    read.await.map_err(|cause| PrometheusError::File { path: path.to_owned(), cause })
}

fn bearer_token(file: &[u8]) -> Result<HeaderValue, &'static str> {
    let token = Some(file.trim_ascii()).filter(|token| !token.is_empty() && token.iter().all(u8::is_ascii_graphic));
    let header = token.and_then(|token| HeaderValue::from_bytes(&[b"Bearer ", token].concat()).ok());
    let mut header = header.ok_or("it must hold one token and nothing else")?;
    header.set_sensitive(true);
    Ok(header)
}

fn authorities(file: &[u8]) -> Result<RootCertStore, &'static str> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(CertificateDer::pem_slice_iter(file).flatten());
    if roots.is_empty() { Err("it holds no certificate in PEM") } else { Ok(roots) }
}

#[cfg(test)]
mod tests;
