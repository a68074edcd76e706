//! A review of `scale` holds only a count, and site rules need the workload. This reads it and makes a review of that.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;
use serde_json::value::{RawValue, to_raw_value};
use tokio::time::Instant;

use super::Review;
use crate::engine::{Author, Diagnostic, Finding, Severity, World, rules_for_scale};
use crate::model::names::is_object_name;
use crate::model::{Meta, Path, WorkloadKind};
use crate::policy::Member;
use crate::rules::{Active, Mode};
use crate::sources::clock;
use crate::sources::watch::LiveReader;

pub enum Scaling {
    /// The review to judge instead.
    OfWorkload(Arc<String>),
    Decided(Vec<Finding>),
}

#[derive(Deserialize)]
struct ScaleReview {
    request: ScaleRequest,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ScaleRequest {
    resource: Resource,
    object: Scale,
    old_object: Scale,
}

#[derive(Deserialize)]
struct Resource {
    group: String,
    version: String,
    resource: String,
}

#[derive(Deserialize)]
struct Scale {
    #[serde(default)]
    spec: ScaleSpec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ScaleSpec {
    replicas: u32,
}

/// Only a user's scaling up, under a site rule that reads the count, costs a read.
pub async fn resolve(
    review: &Review<'_>,
    body: &str,
    world: &World,
    reader: Option<&LiveReader>,
    deadline: Instant,
) -> Scaling {
    let admitted = Scaling::Decided(Vec::new());
    let Ok(ScaleReview { request: ScaleRequest { resource, object, old_object } }) = serde_json::from_str(body) else {
        return admitted;
    };
    let mut kinds = world.policy.workloads.iter();
    let Some(kind) = kinds.find(|kind| kind.group == resource.group && kind.resource == resource.resource) else {
        return admitted;
    };
    let metadata = &Meta { name: (*review.name).into(), ..Meta::default() };
    let member = Member { kind: &kind.kind, metadata, is_from_controller: false };
    let rules = world.rules_of(&review.namespace, Some(member), clock::now());
    let judging: Vec<&Active> = rules_for_scale(&rules, kind).collect();
    let (user, groups) = (&review.user_info.username, review.user_info.groups.as_deref().unwrap_or_default());
    if judging.is_empty()
        || object.spec.replicas <= old_object.spec.replicas
        || Author::of(user, &world.policy) != Author::User
        || world.policy.exempts(&review.namespace, user, groups)
    {
        return admitted;
    }
    let (namespace, name) = (&review.namespace, &review.name);
    let is_safe_path = [namespace, name, resource.version.as_str()].into_iter().all(is_object_name);
    let Some(reader) = reader.filter(|_| is_safe_path) else { return not_checked(&judging, Mode::Warn) };
    let api = if kind.group.is_empty() { "api".to_owned() } else { format!("apis/{}", kind.group) };
    let path = format!("/{api}/{}/namespaces/{namespace}/{}/{name}", resource.version, kind.resource);
    match reader.get(&path, namespace, deadline).await {
        Ok(stored) => match of_workload(review, kind, &stored, [old_object, object].map(|scale| scale.spec.replicas)) {
            Ok(review) => Scaling::OfWorkload(review.into()),
            Err(_) => not_checked(&judging, Mode::Enforce),
        },
        // A user can do nothing about gpuvet's rights.
        Err(Some(403)) => not_checked(&judging, Mode::Warn),
        Err(_) => not_checked(&judging, Mode::Enforce),
    }
}

fn of_workload(review: &Review, kind: &WorkloadKind, stored: &str, counts: [u32; 2]) -> serde_json::Result<String> {
    let keys: Vec<&str> = kind.quirks.scale_field.unwrap_or_default().split('.').collect();
    let [old, new] = counts.map(|count| with_count(stored, &keys, count));
    let user = json!({"username": review.user_info.username, "groups": review.user_info.groups});
    let request = json!({
        "uid": review.uid, "kind": {"group": kind.group, "kind": kind.kind}, "subResource": review.sub_resource,
        "operation": review.operation, "namespace": review.namespace, "name": review.name, "userInfo": user,
        "dryRun": review.dry_run,
    });
    let request = with_fields(&request.to_string(), [("object", new?), ("oldObject", old?)])?;
    let envelope = r#"{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}"#;
    Ok(with_fields(envelope, [("request", request)])?.get().into())
}

/// Works on the text: the size of a tree has to be estimated first, which the new review will do.
fn with_count(json: &str, keys: &[&str], count: u32) -> serde_json::Result<Box<RawValue>> {
    let Some((key, rest)) = keys.split_first() else { return to_raw_value(&count) };
    let fields: BTreeMap<String, &RawValue> = serde_json::from_str(json)?;
    with_fields(json, [(*key, with_count(fields.get(*key).map_or("{}", |inner| inner.get()), rest, count)?)])
}

fn with_fields<const N: usize>(json: &str, added: [(&str, Box<RawValue>); N]) -> serde_json::Result<Box<RawValue>> {
    let mut fields: BTreeMap<String, &RawValue> = serde_json::from_str(json)?;
    fields.extend(added.iter().map(|(key, value)| ((*key).to_owned(), &**value)));
    to_raw_value(&fields)
}

fn not_checked(rules: &[&Active], most: Mode) -> Scaling {
    let finding = |active: &&Active| {
        let (problem, advice) =
            ("not checked, since gpuvet could not read the workload", "Retry, or edit the workload.");
        let severity = Severity::of(active.mode.min(most));
        Finding {
            mode: active.mode,
            ..Diagnostic::new(Path::of("spec.replicas"), problem, advice).by(active.descriptor.id, severity)
        }
    };
    Scaling::Decided(rules.iter().map(finding).collect())
}
