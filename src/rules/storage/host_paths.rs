use std::collections::HashMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::path_segments;
use crate::model::wording::{listed, quoted};
use crate::model::{Path, Pod};
use crate::rules::{Context, Descriptor, Mode, Notes, Rule, SettingError, settings};

pub static RULE: Descriptor = Descriptor::new::<HostPaths>("host-paths", Mode::Enforce, include_str!("host_paths.md"));

const NAMESPACE: &str = "{namespace}";
const USER: &str = "{user}";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HostPaths {
    /// The only host paths that a pod may have. An empty list allows none.
    allow: Option<Vec<Allowed>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Allowed {
    /// An absolute path, in which {namespace} and {user} stand for the request's.
    path: String,
    /// Every mount of it must be read-only.
    #[serde(default, deserialize_with = "settings::flag")]
    read_only: bool,
    /// Also allow what lies below. Unsafe where users can write a symlink.
    #[serde(default, deserialize_with = "settings::flag")]
    subtree: bool,
}

impl Rule for HostPaths {
    fn is_configured(&self) -> bool {
        self.allow.is_some()
    }

    fn check_settings(&self) -> Result<(), SettingError> {
        self.allowed().enumerate().try_for_each(|(at, entry)| {
            let problem = if !entry.path.starts_with('/') {
                "must start with /"
            } else if entry.path.replace(NAMESPACE, "").replace(USER, "").contains(['{', '}', '*']) {
                "only {namespace} and {user} expand; for what lies below a path, set subtree: true"
            } else {
                return Ok(());
            };
            Err(SettingError::new(Path::of("allow").index(at).key("path"), problem))
        })
    }

    fn check_pod(&self, pod: &Pod, cx: &Context, notes: &mut Notes) {
        let mut read_only: HashMap<&str, &str> = HashMap::new();
        for (index, volume, path) in pod.host_paths() {
            match self.needs_read_only(path, cx) {
                Some(true) => drop(read_only.insert(&volume.name, path)),
                Some(false) => {}
                None => {
                    let problem = format!("the host path {} is not allowed", quoted(path));
                    let field = Path::of("spec.volumes").index(index).key("hostPath").key("path");
                    notes.report(field, problem, self.advice(&path_segments(path), cx)).identified_by(path);
                }
            }
        }
        for (slot, container) in pod.all_containers() {
            for (index, mount) in container.volume_mounts.iter().enumerate().filter(|(_, mount)| !mount.read_only) {
                let Some(path) = read_only.get(&*mount.name) else { continue };
                let (title, path) = (container.title(), quoted(path));
                let problem = format!("{title} could write to the host path {path}, which is read-only");
                notes.report(slot.path().key("volumeMounts").index(index), problem, "Add readOnly: true.");
            }
        }
    }
}

impl HostPaths {
    pub fn allows(&self, path: &str, cx: &Context) -> bool {
        self.needs_read_only(path, cx).is_some()
    }

    /// `None` for a path that no entry allows.
    fn needs_read_only(&self, path: &str, cx: &Context) -> Option<bool> {
        let segments = path_segments(path);
        // `..` after a symlink leads somewhere else than it seems to.
        let is_plain = path.starts_with('/') && !path.split('/').any(|segment| segment == "..");
        let allows = |entry: &&Allowed| entry.depth_of(&segments, cx).is_some_and(|depth| depth == 0 || entry.subtree);
        self.allowed().filter(allows).map(|entry| entry.read_only).min().filter(|_| is_plain)
    }

    /// The names that stand in `path` where an entry has `{user}`.
    pub fn users_named_by<'p>(&self, path: &'p str, namespace: &str) -> Vec<&'p str> {
        let pairs = self.allowed().flat_map(|entry| path_segments(&entry.path).into_iter().zip(path_segments(path)));
        pairs.filter_map(|(pattern, segment)| user_in(segment, &pattern.replace(NAMESPACE, namespace))).collect()
    }

    fn allowed(&self) -> impl Iterator<Item = &Allowed> {
        self.allow.iter().flatten()
    }

    fn advice(&self, segments: &[&str], cx: &Context) -> String {
        let above = self.allowed().filter_map(|entry| entry.depth_of(segments, cx)).filter(|depth| *depth > 0).min();
        if let Some(depth) = above {
            let (parent, below) = segments.split_at(segments.len() - depth);
            let (parent, below) = (quoted(&format!("/{}", parent.join("/"))), quoted(&below.join("/")));
            return format!("Use the path {parent}, and subPath: {below} in the mount.");
        }
        let shown = |entry: &Allowed| {
            let path = entry.path.replace(NAMESPACE, cx.namespace);
            if cx.subject.is_derived { path } else { path.replace(USER, cx.user) }
        };
        let mut paths: Vec<String> = self.allowed().map(shown).collect();
        let shared_start = |path: &String| path_segments(path).iter().zip(segments).take_while(|(a, b)| a == b).count();
        paths.sort_by_key(|path| std::cmp::Reverse(shared_start(path)));
        if paths.is_empty() {
            "Use a PersistentVolumeClaim.".to_owned()
        } else {
            format!("Use {}.", listed(paths, "or"))
        }
    }
}

impl Allowed {
    /// How far below this entry a path lies, if it does: 0 for the entry itself.
    fn depth_of(&self, segments: &[&str], cx: &Context) -> Option<usize> {
        let matches = |(pattern, segment): (&&str, &&str)| {
            let pattern = pattern.replace(NAMESPACE, cx.namespace);
            // The controller is not the user, whose name was checked on the workload.
            if cx.subject.is_derived && pattern.contains(USER) {
                return user_in(segment, &pattern).is_some_and(|user| !user.is_empty());
            }
            pattern.replace(USER, cx.user) == *segment
        };
        let patterns = path_segments(&self.path);
        segments.len().checked_sub(patterns.len()).filter(|_| patterns.iter().zip(segments).all(matches))
    }
}

/// What `segment` has where `pattern` has `{user}`.
fn user_in<'s>(segment: &'s str, pattern: &str) -> Option<&'s str> {
    let (start, end) = pattern.split_once(USER)?;
    segment.strip_prefix(start)?.strip_suffix(end)
}
