//! The object of a request, read once into the form that its rules need.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::Value;

use crate::cluster::{Reservation, Watched};
use crate::model::reading::{Unreadable, path_of_fault, tree, view};
use crate::model::size::{self, Shape};
use crate::model::{Claim, EnvSource, Json, Meta, Path, Pod, WithMetadata, WorkloadKind};
use crate::policy::Policy;

pub struct RequestObject<'a> {
    pub group: &'a str,
    pub kind: &'a str,
    pub json: Json<'a>,
    pub(super) view: Result<View<'a>, Unreadable>,
}

/// The large ones are boxed, since a review moves its objects many times.
pub(super) enum View<'a> {
    Pod(Box<Pod<'a>>),
    Claim(Box<Claim<'a>>),
    Workload(&'a WorkloadKind, Cow<'a, Value>),
    /// A ConfigMap or Secret.
    EnvSource(Box<EnvSource<'a>>),
    Reservation(String, Reservation),
    /// No rule is about it.
    Other,
}

impl<'a> RequestObject<'a> {
    /// Never fails: an object that cannot be understood gets a verdict too.
    pub fn read(group: &'a str, kind: &'a str, json: Json<'a>, policy: &'a Policy) -> Self {
        let view = match (group, kind) {
            ("", "Pod") => view(json, |tree| path_of_fault::<Pod>(tree)).map(View::Pod),
            ("", "PersistentVolumeClaim") => view(json, |tree| path_of_fault::<Claim>(tree)).map(View::Claim),
            ("", "ConfigMap" | "Secret") => {
                EnvSource::read(json, kind == "Secret").map(Box::new).map(View::EnvSource).ok_or_else(|| Unreadable {
                    path: Path::default(),
                    cause: "its metadata, data or stringData has the wrong type".into(),
                })
            }
            ("gpuvet.io", "GpuReservation") => Ok(reservation(json).unwrap_or(View::Other)),
            _ => policy
                .workload(group, kind)
                .map_or(Ok(View::Other), |kind| tree(json).map(|it| View::Workload(kind, it))),
        };
        Self { group, kind, json, view }
    }

    /// For an old object that there is no memory for beside the new one.
    pub fn unread(group: &'a str, kind: &'a str, json: Json<'a>) -> Self {
        Self { group, kind, json, view: Err(Unreadable { path: Path::default(), cause: "it is too large".into() }) }
    }

    pub fn memory_needed(json: &str, is_workload: bool) -> usize {
        size::memory_needed(json, if is_workload { Shape::Tree } else { Shape::View })
    }

    /// A Pod that was read together with its review.
    pub fn of_pod(pod: Box<Pod<'a>>, json: Json<'a>) -> Self {
        Self { group: "", kind: "Pod", json, view: Ok(View::Pod(pod)) }
    }

    /// The name, or the `generateName` of an object that has yet to get one.
    pub fn name(&self) -> &str {
        match &self.view {
            Ok(View::Pod(pod)) => pod.metadata.shown_name(),
            Ok(View::Claim(claim)) => claim.metadata.shown_name(),
            Ok(View::Reservation(name, _)) => name,
            Ok(View::EnvSource(source)) => source.metadata.shown_name(),
            Ok(View::Workload(_, tree)) => {
                ["name", "generateName"].iter().find_map(|field| tree["metadata"][field].as_str()).unwrap_or_default()
            }
            Ok(View::Other) | Err(_) => "",
        }
    }

    /// Of a Pod or a workload, even if the rest of it cannot be read.
    pub(super) fn metadata(&self) -> Option<Cow<'_, Meta<'_>>> {
        match (&self.view, self.json) {
            (Ok(View::Pod(pod)), _) => Some(Cow::Borrowed(&pod.metadata)),
            (Ok(View::Workload(_, tree)), _) => Meta::deserialize(&tree["metadata"]).ok().map(Cow::Owned),
            (Err(_), Json::Text(text)) => {
                serde_json::from_str(text.get()).ok().map(|any: WithMetadata<Meta>| Cow::Owned(any.metadata))
            }
            _ => None,
        }
    }

    pub fn pod(&self) -> Option<&Pod<'a>> {
        if let Ok(View::Pod(pod)) = &self.view { Some(pod) } else { None }
    }

    pub(super) fn env_source(&self) -> Option<&EnvSource<'a>> {
        if let Ok(View::EnvSource(source)) = &self.view { Some(source) } else { None }
    }

    pub(super) fn workload(&self) -> Option<&Value> {
        if let Ok(View::Workload(_, tree)) = &self.view { Some(tree) } else { None }
    }
}

/// One that cannot be read is left to its CustomResourceDefinition, since this check only ever warns.
fn reservation(json: Json<'_>) -> Option<View<'static>> {
    let text = tree(json).ok()?.to_string();
    let (metadata, reservation) = Reservation::read(&text).ok()?;
    Some(View::Reservation(metadata.shown_name().to_owned(), reservation))
}
