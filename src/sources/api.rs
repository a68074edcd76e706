//! Plain reads from the API server, as JSON text: typed objects would be built only to be thrown away.

use std::time::Duration;

use http_body_util::BodyExt;
use kube::Client;
use kube::client::Body;
use serde::Deserialize;

pub use super::pages::Pages;
use crate::cluster::Kind;
use crate::model::names::is_object_name;
use crate::model::wording::{clipped, one_line};

pub const JSON: &str = "application/json";
pub const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";
pub const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";
const TABLE: &str = "application/json;as=Table;g=meta.k8s.io;v=v1";
/// etcd stores 1.5 MiB by default and 10 MiB at most, and JSON takes six bytes for a `<`.
pub const MAX_OBJECT_BYTES: usize = 64 << 20;
/// Of an answer that is an error.
const MAX_STATUS_BYTES: usize = 64 << 10;

#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    #[error("the API server answered {code}: {message}")]
    Refused { code: u16, message: String },
    #[error("the request failed")]
    Failed(#[source] Box<dyn std::error::Error + Send + Sync>),
    #[error("the API server did not answer within {0:?}")]
    TimedOut(Duration),
    #[error("the API server sent an object of over {} KiB", .0 >> 10)]
    TooLarge(usize),
}

impl ApiError {
    pub fn code(&self) -> Option<u16> {
        if let Self::Refused { code, .. } = self { Some(*code) } else { None }
    }

    pub fn failed(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Failed(error.into())
    }

    /// From a `Status`, or from whatever a proxy sent in its place.
    pub fn refused(http_code: u16, body: &[u8]) -> Self {
        #[derive(Deserialize)]
        struct Status {
            code: Option<u16>,
            message: String,
        }
        let fallback = || Status { code: None, message: String::from_utf8_lossy(body).trim().to_owned() };
        let Status { code, message } = serde_json::from_slice(body).unwrap_or_else(|_| fallback());
        Self::Refused { code: code.unwrap_or(http_code), message: one_line(clipped(&message, 400)) }
    }
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => (*status).into(),
            other => Self::failed(other),
        }
    }
}

impl From<kube::core::Status> for ApiError {
    fn from(status: kube::core::Status) -> Self {
        Self::Refused { code: status.code, message: one_line(clipped(status.message.trim(), 400)) }
    }
}

/// The URL path of the objects of a kind, in one namespace or in all.
pub fn collection(kind: Kind, version: &str, namespace: Option<&str>) -> String {
    let root = if kind.group().is_empty() { "/api".to_owned() } else { format!("/apis/{}", kind.group()) };
    match namespace.filter(|_| kind.is_namespaced()) {
        Some(namespace) => format!("{root}/{version}/namespaces/{namespace}/{}", kind.plural()),
        None => format!("{root}/{version}/{}", kind.plural()),
    }
}

/// As [`collection`], for a list of those objects that matter.
pub fn list_path(kind: Kind, version: &str, namespace: Option<&str>) -> String {
    with_query(&collection(kind, version, namespace), &[("fieldSelector", kind.api().field_selector)])
}

/// `path` may have a query already. A parameter with an empty value is left out.
pub fn with_query(path: &str, parameters: &[(&str, &str)]) -> String {
    let (path, query) = path.split_once('?').unwrap_or((path, ""));
    let mut url = form_urlencoded::Serializer::for_suffix(format!("{path}?{query}"), path.len() + 1);
    url.extend_pairs(parameters.iter().filter(|(_, value)| !value.is_empty())).finish()
}

/// The body of a successful GET, still to be read.
pub(super) async fn open(client: &Client, path: &str, accept: &str) -> Result<Body, ApiError> {
    let request = http::Request::get(path).header(http::header::ACCEPT, accept).body(Body::empty());
    let response = client.send(request.map_err(ApiError::failed)?).await.map_err(ApiError::failed)?;
    if response.status().is_success() {
        return Ok(response.into_body());
    }
    let code = response.status().as_u16();
    Err(ApiError::refused(code, &read(response.into_body(), MAX_STATUS_BYTES).await.unwrap_or_default()))
}

pub async fn get(client: &Client, path: &str, time: Duration) -> Result<String, ApiError> {
    get_at_most(client, path, time, MAX_OBJECT_BYTES).await
}

pub async fn get_at_most(client: &Client, path: &str, time: Duration, max_bytes: usize) -> Result<String, ApiError> {
    get_as(client, path, JSON, time, max_bytes).await
}

/// Asks for a table's row without its object. Even a Secret's metadata can hold its values, in kubectl's annotation.
pub async fn exists(
    client: &Client,
    kind: Kind,
    namespace: &str,
    name: &str,
    time: Duration,
) -> Result<bool, ApiError> {
    if !is_object_name(name) || !is_object_name(namespace) {
        return Ok(false);
    }
    let path = format!("{}/{name}?includeObject=None", collection(kind, kind.versions()[0], Some(namespace)));
    match get_as(client, &path, TABLE, time, MAX_STATUS_BYTES).await {
        Ok(_) => Ok(true),
        Err(error) if error.code() == Some(404) => Ok(false),
        Err(error) => Err(error),
    }
}

/// `accept` is [`METADATA`] or [`METADATA_LIST`].
pub async fn get_metadata(client: &Client, path: &str, accept: &str, time: Duration) -> Result<String, ApiError> {
    get_as(client, path, accept, time, MAX_OBJECT_BYTES).await
}

async fn get_as(client: &Client, path: &str, accept: &str, time: Duration, most: usize) -> Result<String, ApiError> {
    let answer = async { read(open(client, path, accept).await?, most).await.map(repaired_text) };
    tokio::time::timeout(time, answer).await.unwrap_or(Err(ApiError::TimedOut(time)))
}

async fn read(mut body: Body, max_bytes: usize) -> Result<Vec<u8>, ApiError> {
    let mut bytes = Vec::new();
    while let Some(frame) = body.frame().await {
        bytes.extend_from_slice(&frame.map_err(ApiError::failed)?.into_data().unwrap_or_default());
        if bytes.len() > max_bytes {
            return Err(ApiError::TooLarge(max_bytes));
        }
    }
    Ok(bytes)
}

/// Each byte that is not UTF-8 becomes a `?`. The API server stores such bytes in `managedFields`, and passes them on.
pub fn repaired_text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|error| {
        let (mut bytes, mut at) = (error.into_bytes(), 0);
        while let Err(error) = std::str::from_utf8(&bytes[at..]) {
            at += error.valid_up_to();
            bytes[at] = b'?';
        }
        String::from_utf8(bytes).expect("every faulty byte is replaced")
    })
}
