//! Workload kinds that the policy adds.

use schemars::JsonSchema;
use serde::Deserialize;

use super::read_each;
use crate::model::names::is_object_name;
use crate::model::{Class, Path, TemplatePath, WorkloadKind};
use crate::rules::SettingError;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Workload {
    /// The API group, without a version.
    group: String,
    kind: String,
    /// The plural name, which the webhook is registered for.
    resource: String,
    /// Which caps and time limit its pods have: service unless set.
    class: Option<WorkloadClass>,
    /// The paths of its pod templates, such as spec.workers[*].template.
    templates: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum WorkloadClass {
    Batch,
    Service,
}

/// The policy's kinds come first, so that they can redefine a known one.
pub fn with_known(added: Vec<Workload>) -> Result<Vec<WorkloadKind>, SettingError> {
    let mut kinds = read_each(Path::of("workloads"), added, Workload::into_kind)?;
    for known in WorkloadKind::known() {
        if !kinds.iter().any(|kind| kind.is(&known.group, &known.kind)) {
            kinds.push(known);
        }
    }
    Ok(kinds)
}

impl Workload {
    fn into_kind(self) -> Result<WorkloadKind, SettingError> {
        if !self.group.is_empty() && !is_object_name(&self.group) {
            return Err(SettingError::new(Path::of("group"), "write the group alone, such as ray.io"));
        }
        if !is_object_name(&self.resource) {
            return Err(SettingError::new(Path::of("resource"), "write the plural in lower case, such as rayjobs"));
        }
        let templates = read_each(Path::of("templates"), self.templates, |path| {
            path.parse::<TemplatePath>().map_err(|problem| SettingError::new(Path::default(), problem))
        })?;
        let class = if matches!(self.class, Some(WorkloadClass::Batch)) { Class::Batch } else { Class::Service };
        Ok(WorkloadKind::new(self.group, self.kind, self.resource, class, templates))
    }
}
