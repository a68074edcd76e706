//! The view of an object's metadata.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::names::{APPLIED_ANNOTATION, group_of};
use super::{Pairs, Text};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Meta<'a> {
    /// False where the JSON has no `metadata`, which a patch must then create.
    #[serde(skip, default = "present")]
    pub is_present: bool,
    pub name: Text<'a>,
    pub generate_name: Text<'a>,
    pub namespace: Text<'a>,
    pub uid: Text<'a>,
    pub resource_version: Text<'a>,
    pub creation_timestamp: Option<Text<'a>>,
    pub deletion_timestamp: Option<IgnoredAny>,
    pub labels: Pairs<'a, Text<'a>>,
    pub annotations: Pairs<'a, Text<'a>>,
    pub owner_references: Vec<Owner<'a>>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Owner<'a> {
    pub api_version: Text<'a>,
    pub kind: Text<'a>,
    pub name: Text<'a>,
    pub uid: Text<'a>,
    pub controller: bool,
}

/// Reads the metadata of any object, and passes over the rest.
#[derive(Default, Deserialize)]
pub struct WithMetadata<M> {
    pub metadata: M,
}

pub(super) fn present() -> bool {
    true
}

impl<'a> Meta<'a> {
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key).map(Text::as_str)
    }

    /// Whether this rule has changed the Pod.
    pub fn has_applied(&self, rule: &str) -> bool {
        self.annotation(APPLIED_ANNOTATION).is_some_and(|ids| ids.split(',').any(|id| id == rule))
    }

    /// The owner that manages the object, by the word of whoever wrote it.
    pub fn controller(&self) -> Option<&Owner<'a>> {
        self.owner_references.iter().find(|owner| owner.controller).or(self.owner_references.first())
    }

    /// The name, or its prefix where the API server has yet to make one up.
    pub fn shown_name(&self) -> &str {
        if self.name.is_empty() { &self.generate_name } else { &self.name }
    }
}

impl Owner<'_> {
    pub fn group(&self) -> &str {
        group_of(&self.api_version)
    }
}
