//! What the API server would refuse before gpuvet is asked, with the right spelling.

use k8s_openapi::api::core::v1::PodTemplateSpec;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::Value;

use super::{Located, ManifestObject, Source, UNKNOWN_FIELD, kinds};
use crate::engine::{Diagnostic, Severity};
use crate::model::schema::{self, Expected, Fault, Faults};
use crate::model::wording::{listed, nearest, quoted};
use crate::model::{Path, Quantity, Step, WorkloadKind};

/// Of one object. Finding the line of each takes a scan of its map.
const MAX_MISTAKES: usize = 1000;

/// Fields of Kubernetes 1.30 to 1.37 that k8s-openapi's types for 1.33 lack.
const OTHER_VERSIONS: [(&str, &[&str]); 16] = [
    ("PodResourceClaim", &["source"]),
    ("PodSpec", &["hostnameOverride", "schedulingGroup", "evictionResponders", "workloadRef"]),
    ("JobSpec", &["scheduling"]),
    ("Container", &["restartPolicyRules"]),
    ("EnvVarSource", &["fileKeyRef"]),
    ("VolumeProjection", &["podCertificate"]),
    ("VolumeMount", &["bindMountOptions"]),
    ("EmptyDirVolumeSource", &["mode"]),
    ("GRPCAction", &["mode"]),
    ("HTTPGetAction", &["protocol"]),
    ("KeyToPath", &["user"]),
    ("ServiceAccountTokenProjection", &["user"]),
    ("ConfigMapVolumeSource", &["defaultUser"]),
    ("DownwardAPIVolumeSource", &["defaultUser"]),
    ("ProjectedVolumeSource", &["defaultUser"]),
    ("SecretVolumeSource", &["defaultUser"]),
];

/// Fields that wrong indentation puts into the wrong map: that map's type, the fields, and where they go.
const MISPLACED: [(&str, &[&str], &str); 5] = [
    ("Container", &["limits", "requests"], "Indent it under resources"),
    ("Container", &["nodeSelector", "tolerations", "affinity", "volumes"], "Move it out, beside containers"),
    ("ResourceRequirements", &["cpu", "memory", "nvidia.com/gpu"], "Indent it under limits"),
    ("PodSpec", &["limits", "requests", "env", "volumeMounts", "image", "command"], "Move it into a container"),
    ("JobSpec", &["containers", "restartPolicy", "nodeSelector", "tolerations"], "Move it under template.spec"),
];

/// `workload` is the object's kind, if it has pod templates.
pub fn mistakes_in(object: &ManifestObject, workload: Option<&WorkloadKind>, source: &Source) -> Vec<Located> {
    let faults = Faults::default();
    let built_in = kinds::find(object.api_version(), object.kind());
    let templates = workload.map(|kind| kind.templates_of(&object.value)).unwrap_or_default();
    match built_in {
        Some(kind) => (kind.check)(&object.value, Path::default(), &faults),
        None => templates
            .iter()
            .for_each(|(path, template)| schema::check::<PodTemplateSpec>(template, path.clone(), &faults)),
    }
    if built_in.is_none() && workload.is_some() {
        schema::check::<ObjectMeta>(&object.value["metadata"], Path::of("metadata"), &faults);
    }
    let locate = |(path, fault): (Path, Fault)| match fault {
        Fault::Mismatch { expected, found } => {
            let (problem, advice) = mismatch(&path, expected, &found);
            Some(object.unreadable(Diagnostic::new(path, problem, advice), source))
        }
        Fault::UnknownField { owner, known } => match unknown_field(path, owner, known)? {
            // A custom resource may have a schema that takes any field.
            (finding, true) if built_in.is_some() => Some(object.unreadable(finding, source)),
            (finding, _) => Some(object.locate(finding.by(UNKNOWN_FIELD, Severity::Warn), source)),
        },
    };
    let mut found: Vec<Located> = faults.into_inner().into_iter().filter_map(locate).take(MAX_MISTAKES).collect();
    if built_in.is_some() && !found.iter().any(Located::is_unreadable) {
        found.extend(omission(object, workload.is_some(), &templates).map(|it| object.unreadable(it, source)));
    }
    found
}

/// An object without these would pass every rule.
fn omission(object: &ManifestObject, is_workload: bool, templates: &[(Path, &Value)]) -> Option<Diagnostic> {
    let lack = |path, what, advice: &str| Diagnostic::new(path, format!("the {} has no {what}", object.kind()), advice);
    if object.name().is_empty() {
        return Some(lack(Path::of("metadata"), "name", "Add metadata.name."));
    }
    let (root, pod) = match templates.first() {
        Some((root, template)) => (root.clone(), *template),
        None if is_workload => return Some(lack(Path::of("spec"), "pod template", "Add one.")),
        None if object.kind() == "Pod" => (Path::default(), &object.value),
        None => return None,
    };
    let path = root.key("spec").key("containers");
    pod["spec"]["containers"].get(0).is_none().then(|| lack(path.clone(), "container", &format!("Add {path}.")))
}

/// Also returns whether the field is surely wrong, and not one of a newer Kubernetes.
fn unknown_field(path: Path, owner: &str, known: &[&str]) -> Option<(Diagnostic, bool)> {
    let Some(Step::Key(key)) = path.steps().last() else { return None };
    let is_listed = |listed_owner: &str, fields: &[&str]| listed_owner == owner && fields.contains(&&**key);
    if OTHER_VERSIONS.iter().any(|(owner, fields)| is_listed(owner, fields)) {
        return None;
    }
    let typed = quoted(key);
    if let Some((_, _, advice)) = MISPLACED.iter().find(|(owner, fields, _)| is_listed(owner, fields)) {
        return Some((Diagnostic::new(path, format!("{typed} does not belong here"), format!("{advice}.")), true));
    }
    Some(match nearest(key, known.iter().copied()) {
        Some(meant) => (Diagnostic::new(path, format!("unknown field {typed}"), format!("Write {meant:?}.")), true),
        None => (
            Diagnostic::new(path, format!("{owner} has no field {typed}"), "Check its indentation, or remove it."),
            false,
        ),
    })
}

/// The problem and the advice.
fn mismatch(path: &Path, expected: Expected, found: &Value) -> (String, String) {
    const AMOUNT: &str = "an amount such as 2 or 16Gi";
    let field = match path.steps() {
        [.., Step::Key(key)] => quoted(key),
        [.., Step::Key(key), Step::Index(_)] => format!("an item of {}", quoted(key)),
        _ => "this".to_owned(),
    };
    let must_be =
        |what: &str, advice: &str| (format!("{field} must be {what}, not {}", type_of(found)), advice.to_owned());
    match (expected, found) {
        (Expected::Quantity | Expected::Integer | Expected::Boolean, Value::String(text)) if is_placeholder(text) => {
            let example = match expected {
                Expected::Quantity => AMOUNT,
                Expected::Integer => "a whole number",
                _ => "true or false",
            };
            (
                format!("{} is a placeholder", quoted(text)),
                format!("Write {example}, or fill it in first, as envsubst does."),
            )
        }
        (Expected::Quantity, Value::String(text)) => match text.parse::<Quantity>() {
            Err(problem) => (problem, String::new()),
            Ok(_) => must_be(AMOUNT, ""),
        },
        (Expected::Quantity, _) => must_be(AMOUNT, ""),
        (Expected::Integer, Value::String(text)) if text.parse::<i64>().is_ok() => {
            must_be("a number", &format!("Write {text} without quotes."))
        }
        (Expected::Integer | Expected::IntegerOrText, Value::Number(number)) => {
            let problem = if number.is_f64() { "must be a whole number" } else { "is too large" };
            (format!("{field} {problem}"), String::new())
        }
        (Expected::Integer, _) => must_be("a whole number", ""),
        (Expected::IntegerOrText, _) => must_be("a number or text", ""),
        (Expected::Boolean, _) => must_be("a boolean", "Write true or false, without quotes."),
        (Expected::Text, Value::Array(_)) => must_be("text", ""),
        (Expected::Text, _) => must_be("text", "Put it in quotes."),
        (Expected::OneOf(choices), _) => {
            let meant = found.as_str().and_then(|typed| nearest(typed, choices.iter().copied()));
            let meant = meant.map_or_else(|| listed(choices, "or"), str::to_owned);
            let written = found.as_str().map_or_else(|| type_of(found).into(), quoted);
            (format!("{field} cannot be {written}"), format!("Write {meant}."))
        }
        (Expected::List, _) => must_be("a list", "Start each item with a dash."),
        (Expected::Map, Value::Array(_)) => must_be("a map", "Remove the dashes."),
        (Expected::Map, _) => must_be("a map", "Write key: value, with a space after the colon."),
    }
}

fn is_placeholder(text: &str) -> bool {
    text.contains(['$', '<', '{']) || text.starts_with("__")
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "empty",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "text",
        Value::Array(_) => "a list",
        Value::Object(_) => "a map",
    }
}
