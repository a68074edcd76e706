//! The requests of one look-up. Every one of them passes the check of its host in [`Session::send`].

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use http::header::{ACCEPT, AUTHORIZATION};
use http::uri::Scheme;
use http::{HeaderValue, Method, Request, StatusCode, Uri};
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;

use super::auth::{Challenge, Grant, Tokens};
use super::credentials;
use super::documents::MANIFEST_TYPES;
use super::failure::Failure;
use super::tracker::Task;
use crate::sources::transport::{Answer, Transport, TransportError, address_of};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_ANSWER_BYTES: usize = 1 << 20;
const MAX_REDIRECTS: usize = 5;
const USUAL_PAUSE: Duration = Duration::from_secs(60);
const MAX_PAUSE: Duration = Duration::from_secs(900);

pub struct Session<'a> {
    transport: &'a Transport,
    tokens: &'a Tokens,
    task: &'a Task,
    repository: &'a str,
    is_plain: AtomicBool,
}

impl<'a> Session<'a> {
    pub fn new(transport: &'a Transport, tokens: &'a Tokens, task: &'a Task) -> Self {
        Self { transport, tokens, task, repository: &task.reference.repository, is_plain: task.is_plain.into() }
    }

    /// One of the repository's `manifests` or `blobs`. Anything but 200 is a failure.
    pub async fn fetch(&self, method: Method, collection: &str, name: &str) -> Result<Answer, Failure> {
        let path = format!("/v2/{}/{collection}/{name}", self.repository);
        let scope = format!("{}/{}", self.task.address, self.repository);
        let mut answer = self.ask_registry(&method, &path, self.tokens.get(&scope)).await?;
        // Only the registry itself may say where its credentials go.
        if answer.status == StatusCode::UNAUTHORIZED && answer.address == self.task.address {
            let grant = self.meet(&answer).await?;
            answer = self.ask_registry(&method, &path, Some(grant.header.clone())).await?;
            self.tokens.set(scope, Some(grant).filter(|_| answer.status != StatusCode::UNAUTHORIZED));
        }
        successful(answer)
    }

    async fn meet(&self, refusal: &Answer) -> Result<Grant, Failure> {
        let login = credentials::login(&self.task.address, self.repository).await?;
        match (Challenge::of(refusal), login) {
            (Some(Challenge::Bearer { realm, service }), login) => {
                let url = Challenge::token_url(&realm, service.as_deref(), self.repository);
                Grant::from_token(&successful(self.follow(&Method::GET, parse_url(&url)?, login).await?)?.body)
            }
            (Some(Challenge::Basic), Some(login)) => Ok(Grant::from_login(login)),
            _ => Err(Failure::Status { address: refusal.address.clone(), status: refusal.status }),
        }
    }

    /// On loopback, a registry that has no TLS is tried over plain HTTP, as container runtimes do.
    async fn ask_registry(&self, method: &Method, path: &str, auth: Option<HeaderValue>) -> Result<Answer, Failure> {
        let url = |scheme: &str| parse_url(&format!("{scheme}://{}{path}", self.task.address));
        if !self.is_plain.load(Relaxed) {
            match self.follow(method, url("https")?, auth.clone()).await {
                Err(Failure::Transport(TransportError::Unreachable { address, .. }))
                    if self.task.is_loopback && address == self.task.address =>
                {
                    self.is_plain.store(true, Relaxed);
                }
                result => return result,
            }
        }
        self.follow(method, url("http")?, auth).await
    }

    async fn follow(&self, method: &Method, mut url: Uri, mut auth: Option<HeaderValue>) -> Result<Answer, Failure> {
        for _ in 0..=MAX_REDIRECTS {
            let answer = self.send(method, &url, auth.as_ref()).await?;
            let Some(location) = answer.header("location").filter(|_| answer.status.is_redirection()) else {
                return Ok(answer);
            };
            let next = resolve(&url, location)?;
            auth = auth.filter(|_| (next.scheme(), next.authority()) == (url.scheme(), url.authority()));
            url = next;
        }
        Err(Failure::Malformed("too many redirects"))
    }

    async fn send(&self, method: &Method, url: &Uri, auth: Option<&HeaderValue>) -> Result<Answer, Failure> {
        let (is_tls, authority) = (url.scheme() == Some(&Scheme::HTTPS), url.authority().map_or("", |it| it.as_str()));
        if !self.task.hosts.allow(is_tls, authority) {
            return Err(Failure::Unlisted(format!("{}{}", if is_tls { "" } else { "http://" }, address_of(url))));
        }
        let mut request = Request::new(());
        (*request.method_mut(), *request.uri_mut()) = (method.clone(), url.clone());
        let accepted = if url.path().rsplit('/').nth(1) == Some("manifests") { MANIFEST_TYPES } else { "*/*" };
        request.headers_mut().insert(ACCEPT, HeaderValue::from_static(accepted));
        request.headers_mut().extend(auth.map(|header| (AUTHORIZATION, header.clone())));
        Ok(self.transport.send(request, REQUEST_TIMEOUT, MAX_ANSWER_BYTES).await?)
    }
}

fn successful(answer: Answer) -> Result<Answer, Failure> {
    match answer.status {
        StatusCode::OK => Ok(answer),
        StatusCode::TOO_MANY_REQUESTS => {
            let pause = pause(answer.header("retry-after"), Timestamp::now());
            Err(Failure::RateLimited { address: answer.address, pause })
        }
        status => Err(Failure::Status { address: answer.address, status }),
    }
}

fn pause(retry_after: Option<&str>, now: Timestamp) -> Duration {
    let until = |date: &str| Some(DateTimeParser::new().parse_timestamp(date).ok()?.duration_since(now).as_secs());
    let seconds = retry_after.and_then(|text| text.parse().ok().or_else(|| until(text)));
    seconds.map_or(USUAL_PAUSE, |seconds: i64| Duration::from_secs(seconds.max(1).unsigned_abs()).min(MAX_PAUSE))
}

fn parse_url(text: &str) -> Result<Uri, Failure> {
    let is_web = |url: &Uri| matches!(url.scheme_str(), Some("http" | "https"));
    text.parse().ok().filter(is_web).ok_or(Failure::Malformed("an address that is no HTTP URL"))
}

fn resolve(base: &Uri, location: &str) -> Result<Uri, Failure> {
    let (scheme, authority) = (base.scheme_str().unwrap_or_default(), base.authority().map_or("", |it| it.as_str()));
    match location.strip_prefix('/') {
        Some(rest) if rest.starts_with('/') => parse_url(&format!("{scheme}:{location}")),
        Some(_) => parse_url(&format!("{scheme}://{authority}{location}")),
        None => parse_url(location),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pause_is_what_the_registry_asks_within_bounds() {
        let now = "2030-01-01T00:00:00Z".parse().unwrap();
        for (retry_after, seconds) in [
            (None, 60),
            (Some("soon"), 60),
            (Some("7"), 7),
            (Some("-7"), 1),
            (Some("86400"), 900),
            (Some("Tue, 01 Jan 2030 00:02:00 GMT"), 120),
        ] {
            assert_eq!(pause(retry_after, now), Duration::from_secs(seconds), "{retry_after:?}");
        }
    }

    #[test]
    fn locations_are_resolved_against_the_request() {
        let base = parse_url("https://a.example:5000/v2/x").unwrap();
        for (location, expected) in [
            ("/y?z=1", Some("https://a.example:5000/y?z=1")),
            ("//b.example/y", Some("https://b.example/y")),
            ("http://b.example/y", Some("http://b.example/y")),
            ("b.example", None),
            ("ftp://b.example/y", None),
        ] {
            assert_eq!(resolve(&base, location).ok().map(|url| url.to_string()).as_deref(), expected, "{location}");
        }
    }
}
