//! Whether gpuvet records whose a pod is.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::model::names::{HUB_USER_ANNOTATION, USER_ANNOTATION, is_qualified_name};
use crate::model::{Meta, Path};
use crate::rules::SettingError;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Users {
    /// Whether workloads and GPU pods get the annotation gpuvet.io/user. A gpu-quota limit that needs it turns it on.
    pub record: bool,
    /// Annotations in which a listed controller names the person that a pod is for, besides hub.jupyter.org/username.
    annotations: Vec<String>,
}

impl Users {
    pub(super) fn checked(self, is_needed: bool) -> Result<Self, SettingError> {
        match self.annotations.iter().position(|key| !is_qualified_name(key) || key == USER_ANNOTATION) {
            Some(at) => Err(SettingError::new(
                Path::of("users.annotations").index(at),
                "write the key of a controller's annotation, such as example.com/owner",
            )),
            None => Ok(Self { record: self.record || is_needed, ..self }),
        }
    }

    /// The person that an object without an owner names. That is true only if a listed controller has made it.
    pub fn named_in<'m>(&self, metadata: &'m Meta) -> Option<&'m str> {
        let keys = self.annotations.iter().map(String::as_str).chain([HUB_USER_ANNOTATION]);
        let mut names = keys.filter_map(|key| metadata.annotation(key));
        names.find(|name| !name.is_empty()).filter(|_| metadata.owner_references.is_empty())
    }
}
