//! A file of cluster objects: what `kubectl get -o json` or `gpuvet snapshot` printed.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, anyhow, bail, ensure};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::Scope;
use super::snapshot::{self, Holding, Traits};
use crate::cluster::Kind;
use crate::model::names::group_of;
use crate::sources::files::{MAX_MANIFEST_BYTES, name_of, read_bytes};
use crate::sources::type_names::{WrongType, impossible_type, near_miss};
use crate::yaml::{self, span_of};

const MAX_JSON_BYTES: usize = 1 << 30;
const HOW_TO_MAKE_ONE: &str = "Give the output of kubectl get -o json, or of gpuvet snapshot";

/// Objects stay text until they are needed, so memory is about the size of the file.
#[derive(Default)]
pub struct Dump {
    pub name: String,
    json: String,
    items: Vec<Item>,
    /// What a snapshot says that it holds. Any other file can only be judged by its objects.
    holdings: Option<Vec<Holding>>,
    pub(super) traits: Traits,
    /// The kinds of lists such as `NodeList`, which make a kind known even when they are empty.
    listed_kinds: Vec<String>,
}

pub struct Item {
    pub api_version: String,
    kind: String,
    pub namespace: String,
    pub name: String,
    bytes: Range<usize>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "a Kubernetes object")]
struct Header<'a> {
    api_version: String,
    kind: String,
    metadata: Option<Names>,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
    #[serde(borrow)]
    holds: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
struct Names {
    namespace: Option<String>,
    name: Option<String>,
}

impl Dump {
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let name = name_of(path);
        let read = || Self::parse(name.clone(), yaml::decode(&read_bytes(path, MAX_JSON_BYTES)?)?.into_owned());
        read().with_context(|| format!("cannot read {name}"))
    }

    fn parse(name: String, text: String) -> anyhow::Result<Self> {
        let json = as_json(text)?;
        let (mut dump, mut is_empty) = (Self::default(), true);
        for document in serde_json::Deserializer::from_str(&json).into_iter::<&RawValue>() {
            dump.add(document?.get(), &Header::default(), &json, 0)?;
            is_empty = false;
        }
        ensure!(!is_empty, "it is empty. {HOW_TO_MAKE_ONE}");
        Ok(Self { name, json, ..dump })
    }

    pub fn items_of<'d>(&'d self, group: &'d str, kind: &'d str) -> impl Iterator<Item = &'d Item> {
        self.items.iter().filter(move |item| item.kind == kind && group_of(&item.api_version) == group)
    }

    pub fn json(&self, item: &Item) -> &str {
        &self.json[item.bytes.clone()]
    }

    /// Where the file has all objects of `kind`.
    pub(super) fn scope_of(&self, kind: Kind) -> Option<Scope> {
        if let Some(holdings) = &self.holdings {
            return holdings.iter().find(|held| held.kind == kind.name()).map(Holding::scope);
        }
        let namespaces: BTreeSet<&str> = self.items_of(kind.group(), kind.name()).map(|it| &*it.namespace).collect();
        match (kind.is_namespaced(), namespaces.len()) {
            (false, 0) => self.listed_kinds.iter().any(|it| it == kind.name()).then_some(Scope::Everywhere),
            (true, 0) => None,
            // kubectl lists one namespace or all of them.
            (true, 1) => Some(Scope::of(namespaces.first().copied())),
            _ => Some(Scope::Everywhere),
        }
    }

    fn add(&mut self, object: &str, list: &Header, whole: &str, depth: usize) -> anyhow::Result<()> {
        ensure!(object.starts_with('{') && depth < 8, "it holds something that is no object. {HOW_TO_MAKE_ONE}");
        let mut header = serde_json::from_str::<Header>(object).map_err(|_| {
            anyhow!("the apiVersion, kind, name or items of an object is empty or of the wrong type. {HOW_TO_MAKE_ONE}")
        })?;
        let is_misnamed = header.holds.is_some() && header.metadata.is_none() && header.kind != snapshot::KIND;
        ensure!(
            !is_misnamed,
            "it looks like a snapshot, but its kind is {:?}. Write kind: {}",
            header.kind,
            snapshot::KIND
        );
        if header.kind.is_empty() {
            header.kind = list.kind.strip_suffix("List").unwrap_or_default().to_owned();
            header.api_version.clone_from(&list.api_version);
        }
        let Names { namespace, name } = header.metadata.take().unwrap_or_default();
        if header.kind == snapshot::KIND {
            let version = &header.api_version;
            ensure!(version == snapshot::API_VERSION, "it is a snapshot of format {version:?}. Use a newer gpuvet");
            let holds = header.holds.context("the snapshot does not say what it holds")?;
            let holdings: Vec<Holding> = serde_json::from_str(holds.get()).context("its list \"holds\" is broken")?;
            self.holdings.get_or_insert_default().extend(holdings);
            self.traits = serde_json::from_str(object).context("the snapshot is broken")?;
        } else if let Some(kind) = header.kind.strip_suffix("List").filter(|_| name.is_none()) {
            ensure!(header.items.is_some() || object.contains("\"items\""), "a list has no items. {HOW_TO_MAKE_ONE}");
            self.listed_kinds.push(kind.to_owned());
        } else {
            let Header { api_version, kind, .. } = header;
            let is_typed = !kind.is_empty() && !api_version.is_empty();
            let name = match name {
                Some(name) if is_typed => name,
                Some(name) => bail!("the object {name:?} lacks its apiVersion or kind"),
                None if is_typed => bail!("an object of kind {kind:?} has no name. {HOW_TO_MAKE_ONE}"),
                None => bail!("a document lacks its apiVersion or kind. {HOW_TO_MAKE_ONE}"),
            };
            // Left out, it would count as absent.
            let misnaming = near_miss(group_of(&api_version), &kind, super::kinds());
            if let Some(WrongType { problem, advice, .. }) = impossible_type(&api_version, &kind).or(misnaming) {
                bail!("the object {name:?}: {problem}. {advice}");
            }
            let needs_namespace = super::kind_of(group_of(&api_version), &kind).is_some_and(Kind::is_namespaced);
            ensure!(namespace.is_some() || !needs_namespace, "{kind} {name:?} has no metadata.namespace");
            let namespace = namespace.unwrap_or_default();
            self.items.push(Item { api_version, kind, namespace, name, bytes: span_of(object, whole) });
            return Ok(());
        }
        header.items.iter().flatten().try_for_each(|item| self.add(item.get(), &header, whole, depth + 1))
    }
}

fn as_json(text: String) -> anyhow::Result<String> {
    let mut values = serde_json::Deserializer::from_str(&text).into_iter::<&RawValue>();
    let is_json = text.trim_start().starts_with('{');
    let error = match values.find_map(Result::err) {
        None if is_json => return Ok(text),
        error => error.filter(|_| is_json),
    };
    let as_yaml = || {
        ensure!(text.len() <= MAX_MANIFEST_BYTES, "it is YAML of over {} MiB. Use -o json", MAX_MANIFEST_BYTES >> 20);
        let mut lines = Vec::new();
        yaml::load_each(&text, |document| lines.push(document.map(|document| format!("{}\n", document.value))));
        Ok(lines.into_iter().collect::<Result<String, _>>()?)
    };
    as_yaml().map_err(|yaml_error| error.map_or(yaml_error, anyhow::Error::from))
}
