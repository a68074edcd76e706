//! The first pass over the files: it finds what is unreadable, and the facts that other objects depend on.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use jiff::Timestamp;
use rayon::prelude::*;

use super::definitions::{self, Definition};
use super::inputs::{Input, inputs};
use super::manifest::{self, Entry, Excerpt, Located, ManifestObject, Source};
use super::policy;
use super::report::Report;
use crate::cluster::{Fact, Key, Kind};
use crate::engine::Diagnostic;
use crate::model::names::is_object_name;
use crate::model::wording::{counted, quoted};
use crate::model::{EnvSource, Json, Path};
use crate::policy::Policy;
use crate::sources::files::{MAX_MANIFEST_BYTES, name_of, read_bytes};
use crate::sources::state::{self, Scope};
use crate::sources::type_names::near_miss;
use crate::yaml::{self, AliasBudget, Section};

/// Of the text whose parsed objects are kept for the second pass. They take up to fifty times as much memory.
const MAX_KEPT_BYTES: usize = 2 << 20;

pub struct Options {
    pub policy: Arc<Policy>,
    /// For objects that name none.
    pub namespace: String,
    /// Whether a named file may hold something other than Kubernetes objects, as one in a folder may.
    pub skips_foreign: bool,
    pub wants_diff: bool,
}

#[derive(Default)]
pub struct Batch {
    pub pieces: Vec<Piece>,
    pub definitions: Vec<Definition>,
    /// Of the objects that are to be judged.
    namespaces: BTreeSet<String>,
    pub report: Report,
    /// Those among the inputs that have overrides, with the names of their files.
    pub policies: Vec<(String, Policy)>,
    object_count: usize,
    foreign_count: usize,
    has_policy: bool,
}

pub struct File {
    pub name: String,
    pub source: Source,
    skips_foreign: bool,
    /// One for each pass.
    aliases: [AliasBudget; 2],
}

/// A section of a file that has an object to judge.
pub struct Piece {
    pub file: Arc<File>,
    section: Section,
    /// `None` where they have to be parsed again.
    kept: Option<Vec<ManifestObject>>,
}

impl Options {
    /// Empty for an object of the whole cluster.
    pub fn namespace_of<'o>(&'o self, object: &'o ManifestObject) -> &'o str {
        if object.is(Kind::Reservation) { "" } else { object.metadata("namespace").unwrap_or(&self.namespace) }
    }

    /// Whether the API server would send it to the webhook.
    fn is_judged(&self, object: &ManifestObject) -> bool {
        match (object.group(), object.kind()) {
            ("", "Pod" | "PersistentVolumeClaim") => true,
            ("", kind @ ("ConfigMap" | "Secret")) => {
                EnvSource::read(Json::Tree(&object.value), kind == "Secret").is_some_and(|it| !it.entries.is_empty())
            }
            (group, kind) => object.is(Kind::Reservation) || self.policy.workload(group, kind).is_some(),
        }
    }

    /// Adds the mistakes of an object to its findings. Returns its fact, if it is readable and of a watched kind.
    fn inspect(&self, object: &mut ManifestObject, source: &Source) -> Option<(Kind, Key, Fact)> {
        let (group, kind, namespace) = (object.group(), object.kind(), self.namespace_of(object));
        let fault = |field, problem: String, advice: &str| {
            object.unreadable(Diagnostic::new(Path::of(field), problem, advice), source)
        };
        let mut found = manifest::mistakes_in(object, self.policy.workload(group, kind), source);
        let workloads = self.policy.workloads.iter().map(|kind| (&*kind.group, &*kind.kind));
        let wrong_type = near_miss(group, kind, workloads.chain(state::kinds()));
        found.extend(wrong_type.map(|wrong| fault(wrong.field, wrong.problem, &wrong.advice)));
        if !namespace.is_empty() && !is_object_name(namespace) && self.is_judged(object) {
            let problem = format!("{} cannot be a namespace", quoted(namespace));
            found.push(fault("metadata.namespace", problem, "Use lower-case letters, digits and -."));
        }
        let unwatched = || Kind::UNWATCHED.into_iter().find(|it| group.is_empty() && it.name() == kind);
        let watched =
            state::kind_of(group, kind).or_else(unwatched).filter(|_| !found.iter().any(Located::is_unreadable));
        let fact = watched.and_then(|kind| match state::read_fact(kind, &as_stored(object, namespace)) {
            Ok((key, fact)) => Some((kind, key, fact)),
            Err(problem) => {
                found.push(fault("kind", format!("cannot read the {}: {problem}", kind.name()), ""));
                None
            }
        });
        object.findings.append(&mut found);
        fact
    }

    fn can_judge(&self, object: &ManifestObject) -> bool {
        self.is_judged(object) && !object.findings.iter().any(Located::is_unreadable)
    }
}

impl Batch {
    pub fn read(paths: &[PathBuf], options: &Options) -> Self {
        let kept_bytes = &AtomicUsize::new(0);
        let files = inputs(paths).into_par_iter().map(|input| Self::of_file(input, options, kept_bytes));
        let mut batch = files.reduce(Self::default, Self::followed_by);
        definitions::report_conflicts(&batch.definitions, &mut batch.report);
        // A `helm template` that failed leaves an empty pipe, which must not pass.
        if batch.object_count == 0 && batch.report.errors.is_empty() && !options.skips_foreign {
            for path in paths {
                let error = Located::unreadable_text("there is no Kubernetes object in it", None);
                batch.report.add(&name_of(path), [error]);
            }
        } else if batch.foreign_count > 0 {
            let count = counted(batch.foreign_count, "document");
            batch.report.notes.push(format!("Skipped {count} without apiVersion and kind."));
        }
        batch
    }

    /// The namespaces whose state matters.
    pub fn scope(&self) -> Scope {
        Scope::Namespaces(self.namespaces.iter().filter(|name| !name.is_empty()).cloned().collect())
    }

    fn of_file(input: Input, options: &Options, kept_bytes: &AtomicUsize) -> Self {
        let (name, skips_foreign) = (name_of(&input.path), input.is_found || options.skips_foreign);
        let file = match open(input) {
            Ok(source) => Arc::new(File { name, source, skips_foreign, aliases: Default::default() }),
            Err(error) => {
                let mut batch = Self::default();
                batch.report.add(&name, [*error]);
                return batch;
            }
        };
        let read = |section| Self::of_section(&file, section, options, kept_bytes);
        let mut batch =
            yaml::sections(&file.source.text).into_par_iter().map(read).reduce(Self::default, Self::followed_by);
        if std::mem::take(&mut batch.has_policy) {
            batch.note_policy(&file.name, policy::validate_file(&file.source));
        }
        batch
    }

    fn of_section(file: &Arc<File>, section: Section, options: &Options, kept_bytes: &AtomicUsize) -> Self {
        let mut batch = Self::default();
        let mut kept = (kept_bytes.load(Ordering::Relaxed) + section.size() <= MAX_KEPT_BYTES).then(Vec::new);
        manifest::entries(&file.source, &section, &file.aliases[0], |entry| match entry {
            Entry::Object(object) => {
                if let (Some(object), Some(kept)) = (batch.take(*object, file, options), &mut kept) {
                    kept.push(object);
                }
            }
            Entry::Foreign(_) if file.skips_foreign => batch.foreign_count += 1,
            Entry::Foreign(error) | Entry::Broken(error) => batch.report.add(&file.name, [*error]),
        });
        if !batch.namespaces.is_empty() {
            kept_bytes.fetch_add(if kept.is_some() { section.size() } else { 0 }, Ordering::Relaxed);
            batch.pieces.push(Piece { file: file.clone(), section, kept });
        }
        batch
    }

    /// Returns the object if it is to be judged.
    fn take(&mut self, mut object: ManifestObject, file: &File, options: &Options) -> Option<ManifestObject> {
        self.object_count += 1;
        if policy::is_policy(&object) {
            self.has_policy = true;
            return None;
        }
        if let Some(validity) = policy::validate_config_map(&object, &file.source) {
            self.note_policy(&file.name, validity);
        }
        if let Some((kind, key, fact)) = options.inspect(&mut object, &file.source) {
            let name = object.metadata("name").map(|_| object.excerpt(&Path::of("metadata.name"), &file.source));
            self.definitions.push(Definition { kind, key, fact, file: file.name.clone(), name });
        }
        if !options.can_judge(&object) {
            object.findings.sort_by_key(Located::line);
            self.report.add(&file.name, object.findings);
            return None;
        }
        self.namespaces.insert(options.namespace_of(&object).to_owned());
        Some(object)
    }

    fn note_policy(&mut self, file: &str, validity: Result<Policy, Box<Located>>) {
        match validity {
            Ok(policy) => {
                self.report.valid_policies += 1;
                self.policies.extend(policy.has_overrides().then(|| (file.to_owned(), policy)));
            }
            Err(error) => self.report.add(file, [*error]),
        }
    }

    fn followed_by(mut self, later: Self) -> Self {
        self.pieces.extend(later.pieces);
        self.definitions.extend(later.definitions);
        self.policies.extend(later.policies);
        self.namespaces.extend(later.namespaces);
        self.report.append(later.report);
        self.object_count += later.object_count;
        self.foreign_count += later.foreign_count;
        self.has_policy |= later.has_policy;
        self
    }
}

impl Piece {
    pub fn size(&self) -> usize {
        self.section.size()
    }

    /// Hands over the objects to judge. All else was reported in the first pass.
    pub fn objects(self, options: &Options, mut each: impl FnMut(ManifestObject)) {
        if let Some(kept) = self.kept {
            return kept.into_iter().for_each(each);
        }
        manifest::entries(&self.file.source, &self.section, &self.file.aliases[1], |entry| {
            let Entry::Object(mut object) = entry else { return };
            options.inspect(&mut object, &self.file.source);
            if options.can_judge(&object) {
                each(*object);
            }
        });
    }
}

fn open(input: Input) -> Result<Source, Box<Located>> {
    let bytes = input.failure.map_or_else(|| read_bytes(&input.path, MAX_MANIFEST_BYTES), Err);
    let bytes = bytes.map_err(|error| Located::unreadable_text(format!("cannot read it: {error}"), None))?;
    let unreadable = |problem, line| Located::unreadable_text(problem, Some(Excerpt { line, marked: None }));
    Source::decode(&bytes).map_err(|error| unreadable(error.problem, error.line).into())
}

/// With what the API server fills in. The time decides which of two default classes wins.
fn as_stored(object: &ManifestObject, namespace: &str) -> String {
    static NOW: LazyLock<Timestamp> = LazyLock::new(Timestamp::now);
    let mut stored = object.value.clone();
    let filled = serde_json::json!({"namespace": namespace, "creationTimestamp": format!("{:.0}", *NOW)});
    json_patch::merge(&mut stored["metadata"], &filled);
    stored.to_string()
}
