//! Turns documents into objects. It tells a document of another tool from a broken Kubernetes object.

use serde_json::Value;

use super::{Excerpt, Located, REPEATED_KEY, Source, kinds};
use crate::cluster::Kind;
use crate::engine::{Diagnostic, Finding, Severity};
use crate::model::names::group_of;
use crate::model::wording::{nearest, quoted};
use crate::model::{Path, Step, drop_nulls};
use crate::yaml::{AliasBudget, Document, Place, RepeatedKey, Section};

pub enum Entry {
    Object(Box<ManifestObject>),
    /// A document of some other tool, such as a chart's values.
    Foreign(Box<Located>),
    Broken(Box<Located>),
}

pub struct ManifestObject {
    /// Without nulls.
    pub value: Value,
    place: Place,
    /// What is wrong with how it is written.
    pub findings: Vec<Located>,
}

impl ManifestObject {
    pub fn api_version(&self) -> &str {
        self.value["apiVersion"].as_str().unwrap_or_default()
    }

    pub fn group(&self) -> &str {
        group_of(self.api_version())
    }

    pub fn kind(&self) -> &str {
        self.value["kind"].as_str().unwrap_or_default()
    }

    pub fn is(&self, kind: Kind) -> bool {
        (self.kind(), self.group()) == (kind.name(), kind.group())
    }

    /// The name, or its prefix where the API server is to make one up.
    pub fn name(&self) -> &str {
        self.metadata("name").or(self.metadata("generateName")).unwrap_or_default()
    }

    pub fn metadata(&self, field: &str) -> Option<&str> {
        self.value["metadata"][field].as_str().filter(|text| !text.is_empty())
    }

    pub fn locate(&self, finding: Finding, source: &Source) -> Located {
        Located { excerpt: Some(self.excerpt(&finding.path, source)), finding }
    }

    pub fn excerpt(&self, path: &Path, source: &Source) -> Excerpt {
        unless_secret(source.excerpt(self.place.nearest(path)), self.kind())
    }

    pub fn unreadable(&self, fault: Diagnostic, source: &Source) -> Located {
        self.locate(Located::unreadable(fault, None).finding, source)
    }
}

/// Hands over what a section of the file holds, one object at a time.
pub fn entries(source: &Source, section: &Section, aliases: &AliasBudget, mut each: impl FnMut(Entry)) {
    section.load(&source.text, aliases, &mut |document| match document {
        Ok(Document { mut value, place, repeated_keys }) => {
            drop_nulls(&mut value);
            Opener { source, repeated_keys: &repeated_keys }.open(value, place, Path::default(), &mut each);
        }
        Err(error) => {
            each(Entry::Broken(Located::unreadable_text(error.problem, Some(source.whole_line(error.line))).into()))
        }
    });
}

struct Opener<'a> {
    source: &'a Source,
    repeated_keys: &'a [RepeatedKey],
}

impl Opener<'_> {
    fn open(&self, mut value: Value, place: Place, at: Path, each: &mut dyn FnMut(Entry)) {
        let fault = |finding: Diagnostic| {
            let excerpt = self.source.excerpt(place.nearest(&finding.path));
            Box::new(Located::unreadable(finding, Some(excerpt)))
        };
        let (Some(api_version), Some(kind)) = (text_of(&value, "apiVersion"), text_of(&value, "kind")) else {
            let entry = if is_meant_as_object(&value) { Entry::Broken } else { Entry::Foreign };
            return each(entry(fault(lack_of_type(&value))));
        };
        if let Some(wrong) = kinds::wrong_type(api_version, kind) {
            return each(Entry::Broken(fault(Diagnostic::new(Path::of(wrong.field), wrong.problem, wrong.advice))));
        }
        // The group of a custom kind has a dot, and only there can another kind's name end in List.
        let is_list = !group_of(api_version).contains('.') || value["items"].is_array();
        let Some(item_kind) = kind.strip_suffix("List").filter(|_| is_list) else {
            let findings = self.repeated_keys.iter().filter_map(|key| self.warning(key, &at, kind)).collect();
            return each(Entry::Object(Box::new(ManifestObject { value, place, findings })));
        };
        let (api_version, item_kind) = (api_version.to_owned(), item_kind.to_owned());
        let is_list_field = |key: &String| ["apiVersion", "kind", "metadata", "items"].contains(&key.as_str());
        let items = match value["items"].take() {
            Value::Array(items) => items,
            Value::Null if value.as_object().is_some_and(|list| list.keys().all(is_list_field)) => Vec::new(),
            _ => {
                let problem = "a List has its objects in a list, items";
                return each(Entry::Broken(fault(Diagnostic::new(Path::of("items"), problem, ""))));
            }
        };
        for (index, mut item) in items.into_iter().enumerate() {
            // The items of a PodList do not repeat their kind.
            if let Some(item) = item.as_object_mut().filter(|_| !item_kind.is_empty()) {
                item.entry("apiVersion").or_insert(api_version.as_str().into());
                item.entry("kind").or_insert(item_kind.as_str().into());
            }
            let step = Path::of("items").index(index);
            self.open(item, place.nearest(&step).clone(), at.join(&step), each);
        }
    }

    fn warning(&self, key: &RepeatedKey, object: &Path, kind: &str) -> Option<Located> {
        let steps = key.path.steps().strip_prefix(object.steps())?;
        let Some(Step::Key(name)) = steps.last() else { return None };
        let advice = if steps.len() == 1 { "Merge the two, or put --- between two objects." } else { "Merge the two." };
        let problem = format!("{} is set again, so the one on line {} is lost", quoted(name), key.first.line);
        let finding =
            Diagnostic::new(steps.iter().cloned().collect(), problem, advice).by(REPEATED_KEY, Severity::Warn);
        Some(Located { finding, excerpt: Some(unless_secret(self.source.marking(&key.again), kind)) })
    }
}

/// A line of a Secret holds its value, so only its number is shown.
fn unless_secret(excerpt: Excerpt, kind: &str) -> Excerpt {
    Excerpt { marked: excerpt.marked.filter(|_| kind != "Secret"), ..excerpt }
}

fn text_of<'v>(value: &'v Value, key: &str) -> Option<&'v str> {
    value[key].as_str().filter(|text| !text.is_empty())
}

/// Charts and kustomizations have one of `apiVersion` and `kind` too, but nothing else of an object.
fn is_meant_as_object(value: &Value) -> bool {
    let has = |key: &str| value.get(key).is_some();
    match value {
        Value::Array(items) => items.iter().any(|item| item.get("apiVersion").is_some() && item.get("kind").is_some()),
        _ => ["apiVersion", "kind", "metadata", "spec", "items"].into_iter().filter(|key| has(key)).count() >= 2,
    }
}

fn lack_of_type(value: &Value) -> Diagnostic {
    let Some(map) = value.as_object() else {
        let (problem, advice) = match value {
            Value::Array(_) => {
                ("this is a list, not a Kubernetes object", "Put --- between objects, or use kind: List.")
            }
            _ => ("this is plain text, not a Kubernetes object", ""),
        };
        return Diagnostic::new(Path::default(), problem, advice);
    };
    let missing: Vec<&str> = ["apiVersion", "kind"].into_iter().filter(|key| text_of(value, key).is_none()).collect();
    if let Some((typed, meant)) = map.keys().find_map(|key| Some((key, nearest(key, missing.iter().copied())?))) {
        let problem = format!("unknown field {}", quoted(typed));
        return Diagnostic::new(Path::default().key(typed.clone()), problem, format!("Write {meant:?}."));
    }
    let problem = format!("this is not a Kubernetes object: it has no {}", missing.join(" and no "));
    Diagnostic::new(Path::default(), problem, "")
}
