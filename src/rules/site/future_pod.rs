//! The Pod that a template or a file will become, as a value for site rules.

use json_patch::PatchOperation;
use serde_json::json;

use crate::cel::{Selected, Value};
use crate::model::names::REQUIRED;
use crate::model::{ImageName, Pod, Resources, Step};

/// The `wanted` parts of `written`, with gpuvet's edits and the API server's usual defaults. `pod` is its view, which
/// has both. Other parts are incomplete. Nothing if it is too large.
pub fn value(
    written: &serde_json::Value,
    edits: &[PatchOperation],
    pod: &Pod,
    namespace: &str,
    wanted: Selected,
) -> Option<Value<'static>> {
    let mut value = wanted.copy_from(written)?;
    value.field_or("spec", empty_map())?.retain_fields(|field| !is_omitted(field, &written["spec"][field]));
    for edit in edits {
        // An edit of resources that only the defaults made fails here. Resources are taken from the view below.
        value.patch(edit);
    }
    value.set_field("apiVersion", "v1".into());
    value.set_field("kind", "Pod".into());
    value.field_or("metadata", empty_map())?.set_field("namespace", Value::copy_of(namespace));
    let account = written["spec"]["serviceAccount"].as_str().filter(|name| !name.is_empty());
    complete_spec(value.field_mut("spec")?, pod, account.unwrap_or("default"), wanted.field("spec"));
    write_view_at(&[], &mut value, pod, wanted)?;
    Some(value)
}

/// The API server leaves these out of a spec when they are false or empty.
fn is_omitted(field: &str, value: &serde_json::Value) -> bool {
    match field {
        "hostNetwork" | "hostPID" | "hostIPC" => *value == false,
        "securityContext" | "affinity" | "resources" => false,
        _ => {
            *value == ""
                || value.as_array().is_some_and(Vec::is_empty)
                || value.as_object().is_some_and(serde_json::Map::is_empty)
        }
    }
}

fn complete_spec(spec: &mut Value<'static>, pod: &Pod, account: &str, wanted: Selected) {
    for (field, default) in [
        ("dnsPolicy", "ClusterFirst".into()),
        ("enableServiceLinks", true.into()),
        ("restartPolicy", "Always".into()),
        ("schedulerName", "default-scheduler".into()),
        ("securityContext", empty_map()),
        ("serviceAccountName", Value::copy_of(account)),
        ("terminationGracePeriodSeconds", 30.into()),
    ] {
        if wanted.has(field) {
            spec.field_or(field, default);
        }
    }
    for (slot, container) in pod.containers() {
        let is_wanted = wanted.field(slot.role.field()).items().has("imagePullPolicy");
        let value = spec.field_mut(slot.role.field()).and_then(|list| list.item_mut(slot.index));
        if let Some(value) = value.filter(|_| is_wanted) {
            value.field_or("imagePullPolicy", default_pull_policy(&container.image));
        }
    }
}

/// Takes the fields that decide a pod's nodes from its view: defaults and trials change them without a patch.
pub fn write_view_at(path: &[Step], value: &mut Value<'static>, pod: &Pod, wanted: Selected) -> Option<()> {
    match path {
        [Step::Key(key), rest @ ..] => return write_view_at(rest, value.field_mut(key)?, pod, wanted.field(key)),
        [Step::Index(index), rest @ ..] => return write_view_at(rest, value.item_mut(*index)?, pod, wanted.items()),
        [] => {}
    }
    for (field, entries) in [("labels", &pod.metadata.labels), ("annotations", &pod.metadata.annotations)] {
        if let Some(held) = value.field_mut("metadata").and_then(|metadata| metadata.field_mut(field)) {
            held.retain_fields(|key| entries.contains(key));
        }
    }
    let (spec, view, wanted) = (value.field_mut("spec")?, &pod.spec, wanted.field("spec"));
    for (field, name) in [
        ("nodeName", &view.node_name),
        ("runtimeClassName", &view.runtime_class_name),
        ("priorityClassName", &view.priority_class_name),
    ] {
        write_field(spec, field, wanted, !name.is_empty(), || Some(Value::copy_of(name)))?;
    }
    let selector = view.node_selector.iter().map(|(key, label)| (Value::copy_of(key), Value::copy_of(label)));
    write_field(spec, "nodeSelector", wanted, !view.node_selector.is_empty(), || Some(Value::map(selector)))?;
    let tolerations = || Value::of_json(&json!(view.tolerations));
    write_field(spec, "tolerations", wanted, !view.tolerations.is_empty(), tolerations)?;
    if let Some(affinity) = spec.field_mut("affinity").and_then(|affinity| affinity.field_mut("nodeAffinity")) {
        let (terms, wanted) = (pod.required_terms(), wanted.field("affinity").field("nodeAffinity"));
        let required = || Value::of_json(&json!({"nodeSelectorTerms": terms}));
        write_field(affinity, REQUIRED, wanted, terms.is_some(), required)?;
    }
    if let Some(resources) = spec.field_mut("resources") {
        write_resources(resources, &view.resources, wanted.field("resources"));
    }
    for (slot, container) in pod.containers() {
        let value = spec.field_mut(slot.role.field()).and_then(|list| list.item_mut(slot.index));
        if let Some(resources) = value.and_then(|value| value.field_or("resources", empty_map())) {
            let wanted = wanted.field(slot.role.field()).items().field("resources");
            write_resources(resources, &container.resources, wanted);
        }
    }
    Some(())
}

/// Unless it `is_set`, the field is removed. Nothing if what `build` makes is too large.
fn write_field(
    parent: &mut Value<'static>,
    field: &'static str,
    wanted: Selected,
    is_set: bool,
    build: impl FnOnce() -> Option<Value<'static>>,
) -> Option<()> {
    match (wanted.has(field), is_set) {
        (true, true) => parent.set_field(field, build()?),
        (true, false) => parent.retain_fields(|other| other != field),
        (false, _) => {}
    }
    Some(())
}

/// The API server writes each quantity as a string, where a file may have a number.
fn write_resources(value: &mut Value<'static>, resources: &Resources, wanted: Selected) {
    for (side, amounts) in [("limits", &resources.limits), ("requests", &resources.requests)] {
        let entries = amounts.iter().map(|(name, amount)| (Value::copy_of(name), amount.to_string().into()));
        write_field(value, side, wanted, !amounts.is_empty(), || Some(Value::map(entries)));
    }
}

fn empty_map() -> Value<'static> {
    Value::map(std::iter::empty::<(&str, Value)>())
}

fn default_pull_policy(image: &str) -> &'static str {
    let tag = ImageName::split(image).tag;
    if tag == "latest" || tag.is_empty() && !image.contains('@') { "Always" } else { "IfNotPresent" }
}
