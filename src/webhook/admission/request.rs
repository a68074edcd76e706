//! A review as it arrived, and the request for the engine that it holds.

use std::ops::Deref;

use serde_json::value::RawValue;

use super::envelope::{Envelope, Fields};
use crate::engine::{Author, MAX_OBJECT_MEMORY, Phase, Request, RequestObject};
use crate::model::wording::{clipped, one_line, quoted};
use crate::model::{Json, JsonText, Pod};
use crate::policy::Policy;
use crate::sources::clock;

#[derive(Debug, thiserror::Error)]
#[error("not an AdmissionReview of admission.k8s.io/v1: {0}")]
pub struct NotAReview(String);

/// A shorter review cannot need much memory, so it is not worth an estimate.
pub const MIN_LENGTH_TO_ESTIMATE: usize = 16 << 10;

pub struct Review<'a> {
    text: &'a str,
    fields: Fields<'a>,
    skips_old_object: bool,
}

impl<'a> Deref for Review<'a> {
    type Target = Fields<'a>;

    fn deref(&self) -> &Fields<'a> {
        &self.fields
    }
}

impl<'a> Review<'a> {
    /// Also returns the object if it is a Pod that could be read on the way.
    pub fn parse(text: &'a str) -> Result<(Self, Option<Box<Pod<'a>>>), NotAReview> {
        let refuse = |cause: String| NotAReview(one_line(clipped(&cause, 300)));
        let (Envelope { api_version, kind, request }, pod) = match read_with_pod(text) {
            Some(envelope) => envelope.take_object(),
            None => (serde_json::from_str(text).map_err(|error| refuse(error.to_string()))?, None),
        };
        if api_version != "admission.k8s.io/v1" || kind != "AdmissionReview" {
            return Err(refuse(format!("it is a {} of {}", quoted(&kind), quoted(&api_version))));
        }
        if request.uid.is_empty() {
            return Err(refuse("request.uid is empty".to_owned()));
        }
        if !matches!(request.operation.as_str(), "CREATE" | "UPDATE" | "DELETE" | "CONNECT") {
            return Err(refuse(format!("{} is not an operation", quoted(&request.operation))));
        }
        Ok((Self { text, fields: request, skips_old_object: false }, pod))
    }

    /// Whether the request stores an object. No other is ever refused.
    pub fn writes(&self) -> bool {
        self.operation == "CREATE" || self.operation == "UPDATE"
    }

    pub fn is_dry_run(&self) -> bool {
        self.dry_run == Some(true)
    }

    pub fn object(&self) -> &'a str {
        self.object.map_or_else(|| self.object_text().get(), RawValue::get)
    }

    fn object_text(&self) -> JsonText<'a> {
        JsonText::InReview(self.text)
    }

    /// An estimate of the memory that reading and judging the objects takes.
    pub fn memory_needed(&self, policy: &Policy) -> usize {
        let is_workload = policy.workload(&self.kind.group, &self.kind.kind).is_some();
        let objects =
            [self.object()].into_iter().chain(self.old_object.filter(|_| !self.skips_old_object).map(RawValue::get));
        objects.map(|json| RequestObject::memory_needed(json, is_workload)).sum()
    }

    /// Where both objects together need too much memory, an update is judged as if everything in it were new.
    pub fn skip_old_object_unless_it_fits(&mut self, policy: &Policy) {
        self.skips_old_object = self.memory_needed(policy) > MAX_OBJECT_MEMORY;
    }

    /// The object, and on an update the one that it replaces.
    pub fn read_objects<'r>(
        &'r self,
        pod: Option<Box<Pod<'r>>>,
        policy: &'r Policy,
    ) -> (RequestObject<'r>, Option<RequestObject<'r>>) {
        let read = |json: &'r str| RequestObject::read(&self.kind.group, &self.kind.kind, Json::text(json), policy);
        let object =
            pod.map_or_else(|| read(self.object()), |pod| RequestObject::of_pod(pod, Json::Text(self.object_text())));
        let old_object = |json| match self.skips_old_object {
            true => RequestObject::unread(&self.kind.group, &self.kind.kind, Json::text(json)),
            false => read(json),
        };
        (object, (self.operation == "UPDATE").then(|| old_object(self.old_object.map_or("null", RawValue::get))))
    }

    pub fn to_request<'r>(
        &'r self,
        phase: Phase,
        (object, old_object): &'r (RequestObject<'r>, Option<RequestObject<'r>>),
        policy: &Policy,
    ) -> Request<'r> {
        Request {
            phase,
            subresource: &self.sub_resource,
            namespace: &self.namespace,
            user: &self.user_info.username,
            groups: self.user_info.groups.as_deref().unwrap_or_default(),
            author: Author::of(&self.user_info.username, policy),
            is_dry_run: self.is_dry_run(),
            object,
            old_object: old_object.as_ref(),
            now: clock::now(),
            unanswered: &[],
        }
    }
}

/// Nearly every review is about a Pod, and finding the end of its JSON first would cost more than all the rules together.
/// A large Pod needs an estimate before it is read, and one that cannot be read still gets a verdict.
fn read_with_pod(text: &str) -> Option<Envelope<'_, Box<Pod<'_>>>> {
    if text.len() >= MIN_LENGTH_TO_ESTIMATE {
        return None;
    }
    let envelope: Envelope<Box<Pod>> = serde_json::from_str(text).ok()?;
    (envelope.request.kind.group.is_empty() && envelope.request.kind.kind == "Pod").then_some(envelope)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn review(request: &Value) -> String {
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}).to_string()
    }

    #[test]
    fn a_pod_is_the_same_in_any_order_of_the_fields() {
        let (kind, object) = (json!({"kind": "Pod"}), testbed::objects::pod("p"));
        let usual = review(&json!({"uid": "1", "kind": kind, "operation": "CREATE", "object": object}));
        let reversed = review(&json!({"object": object, "operation": "CREATE", "kind": kind, "uid": "1"}));
        let alone = format!("{:?}", serde_json::from_str::<Pod>(&object.to_string()).unwrap());
        for text in [usual, reversed] {
            let (review, pod) = Review::parse(&text).unwrap();
            assert_eq!((review.object(), format!("{:?}", pod.unwrap())), (&*object.to_string(), alone.clone()));
        }
    }

    #[test]
    fn another_kind_and_a_faulty_or_large_pod_are_left_as_json() {
        for (kind, object) in [
            ("Job", json!({"kind": "Pod", "spec": {}})),
            ("Pod", json!({"spec": {"containers": 7}})),
            ("Pod", json!({"spec": {"containers": vec![json!({}); 10_000]}})),
        ] {
            let text = review(&json!({"uid": "1", "kind": {"kind": kind}, "operation": "CREATE", "object": object}));
            let (review, pod) = Review::parse(&text).unwrap();
            assert!(pod.is_none() && review.object() == object.to_string().as_str(), "{kind}");
        }
    }
}
