//! The policy: what the admin wrote, checked and merged with the built-in defaults.

pub mod defaults;
mod file;
mod lineage;
mod node_pool;
mod overrides;
mod prometheus;
mod rule_settings;
mod time;
mod unused_overrides;
mod users;
mod workload_selector;
mod workloads;

use std::sync::Arc;

use serde_json::Value;

pub use file::PolicyFile;
pub use lineage::Member;
pub use prometheus::Prometheus;

use crate::cluster::Node;
use crate::model::wording::one_line;
use crate::model::{Globs, Path, Text, WorkloadKind, drop_nulls, items};
use crate::rules::{GPU_QUOTA, GpuNames, Mode, SettingError, read_settings};
use crate::yaml::{self, Dialect, Document, Place, YamlError};
use node_pool::NodePool;
use overrides::Layers;
use users::Users;

const MAX_FILE_BYTES: usize = 1 << 20;

pub struct Policy {
    pub help_url: Option<String>,
    pub max_mode: Mode,
    pub exempt_namespaces: Globs,
    pub exempt_users: Globs,
    pub exempt_groups: Globs,
    pub controllers: Globs,
    pub users: Users,
    /// Whether any namespace can have a `gpu-quota` limit.
    pub has_gpu_limits: bool,
    pub gpus: GpuNames,
    pub node_pools: Vec<Arc<Node>>,
    pub workloads: Vec<WorkloadKind>,
    pub prometheus: Option<Prometheus>,
    layers: Layers,
}

#[derive(Debug, thiserror::Error)]
#[error("line {line}: {problem}")]
pub struct PolicyError {
    pub line: usize,
    pub problem: String,
}

impl Policy {
    pub fn parse(bytes: &[u8]) -> Result<Self, PolicyError> {
        let Document { value, place, .. } = only_document(bytes, "policy", "Policy")?;
        Self::read(&value).map_err(|error| PolicyError::at(&place, error))
    }

    pub fn exempts(&self, namespace: &str, user: &str, groups: &[Text]) -> bool {
        self.exempt_namespaces.matches(namespace)
            || self.exempt_users.matches(user)
            || groups.iter().any(|group| self.exempt_groups.matches(group))
    }

    pub fn workload(&self, group: &str, kind: &str) -> Option<&WorkloadKind> {
        self.workloads.iter().find(|workload| workload.is(group, kind))
    }

    fn read(written: &Value) -> Result<Self, SettingError> {
        let mut value = written.clone();
        drop_nulls(&mut value);
        let file: PolicyFile = read_settings(&value)?;
        let is_no_url = |url: &str| url.is_empty() || url.contains(|letter: char| letter.is_control() || letter == ' ');
        if file.help_url.as_deref().is_some_and(is_no_url) {
            return Err(SettingError::new(Path::of("helpUrl"), "must be one URL"));
        }
        let max_mode = file.max_mode.unwrap_or(Mode::Enforce);
        let added = |path, defaults, entries| defaults::with_entries(Path::of(path), defaults, entries);
        let (has_gpu_limits, limits_need_users) = gpu_limits(written);
        Ok(Self {
            has_gpu_limits,
            users: file.users.checked(limits_need_users)?,
            exempt_namespaces: added("exempt.namespaces", defaults::EXEMPT_NAMESPACES, &file.exempt.namespaces)?,
            exempt_users: file.exempt.users.iter().collect(),
            exempt_groups: file.exempt.groups.iter().collect(),
            controllers: added("controllers", defaults::CONTROLLERS, &file.controllers)?,
            gpus: defaults::gpu_names(file.gpus)?,
            node_pools: read_each(Path::of("nodePools"), file.node_pools, NodePool::into_node)?,
            workloads: workloads::with_known(file.workloads)?,
            layers: Layers::read(written, file.overrides, max_mode)?,
            max_mode,
            prometheus: file.prometheus.map(prometheus::Written::checked).transpose()?,
            help_url: file.help_url,
        })
    }
}

impl Default for Policy {
    fn default() -> Self {
        Self::parse(b"{apiVersion: gpuvet.io/v1, kind: Policy}").expect("the built-in policy is valid")
    }
}

impl PolicyError {
    /// `place` is that of the whole document.
    pub fn at(place: &Place, SettingError { path, problem }: SettingError) -> Self {
        let problem = if path.steps().is_empty() { problem } else { format!("{path}: {problem}") };
        Self { line: place.nearest(&path).name.line, problem: one_line(problem) }
    }
}

impl From<YamlError> for PolicyError {
    fn from(YamlError { line, problem }: YamlError) -> Self {
        Self { line, problem: one_line(problem) }
    }
}

/// Reads each item of the list at `path`. An error gets the place of its item.
fn read_each<T, U>(
    path: Path,
    list: Vec<T>,
    mut read: impl FnMut(T) -> Result<U, SettingError>,
) -> Result<Vec<U>, SettingError> {
    let read_at = |(at, item)| read(item).map_err(|error| error.under(&path.clone().index(at)));
    list.into_iter().enumerate().map(read_at).collect()
}

/// Whether there are any, and whether one counts by user or interactive pods. Overrides combine key by key, so each
/// entry is looked at by itself.
fn gpu_limits(policy: &Value) -> (bool, bool) {
    let all = [&policy["rules"]].into_iter().chain(items(&policy["overrides"]).iter().map(|entry| &entry["rules"]));
    let settings = Vec::from_iter(all.map(|rules| &rules[GPU_QUOTA]));
    let is_off = |mode: &Value| *mode == "off" || *mode == false;
    let is_on =
        !is_off(&settings[0]["mode"]) || settings.iter().any(|rule| rule["mode"].is_string() && !is_off(&rule["mode"]));
    let limits = settings.iter().filter_map(|rule| rule["limits"].as_object()).flat_map(|limits| limits.values());
    let limits = Vec::from_iter(limits.filter(|limit| is_on && limit.is_object()));
    (!limits.is_empty(), limits.iter().any(|limit| limit["per"] == "user" || limit["pods"] == "interactive"))
}

/// For one of gpuvet's own files, of this `kind`. Errors call it a `noun`.
pub fn only_document(bytes: &[u8], noun: &str, kind: &str) -> Result<Document, PolicyError> {
    let error = |line: usize, problem: String| Err(PolicyError { line, problem: one_line(problem) });
    if bytes.len() > MAX_FILE_BYTES {
        return error(1, "the file is larger than 1 MiB".to_owned());
    }
    let mut documents = yaml::load(&yaml::decode(bytes)?, Dialect::Literal)?.into_iter();
    // An empty file is more often a write in progress than a request for the defaults.
    let Some(document) = documents.next() else {
        let problem = format!("the file is empty. A {noun} has at least apiVersion: gpuvet.io/v1 and kind: {kind}");
        return error(1, problem);
    };
    if let Some(second) = documents.next() {
        return error(second.place.value.line, format!("a second document starts here. A {noun} is one document"));
    }
    if let Some(key) = document.repeated_keys.first() {
        return error(key.again.line, format!("{} is already set on line {}. Merge the two", key.path, key.first.line));
    }
    if !document.value.is_object() {
        let problem = format!("a {noun} is a map that starts with apiVersion: gpuvet.io/v1");
        return error(document.place.value.line, problem);
    }
    Ok(document)
}

#[cfg(test)]
mod site_rule_tests;
#[cfg(test)]
mod tests;
