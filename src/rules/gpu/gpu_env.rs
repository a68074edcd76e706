use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::device_names::visibilities;
use crate::model::names::VISIBLE_DEVICES;
use crate::model::{EnvVar, Path, Pod, Word};
use crate::rules::cost::EDIT_BYTES;
use crate::rules::restore::{NamedList, Restore, names_in};
use crate::rules::{Context, Descriptor, Edit, Mode, Notes, Rule, SettingError};

pub static RULE: Descriptor = Descriptor::new::<GpuEnv>("gpu-env", Mode::Enforce, include_str!("gpu_env.md"));

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct GpuEnv {
    /// Variables for the GPU containers that do not set them.
    env: BTreeMap<String, Word>,
}

impl GpuEnv {
    /// Whether the variable has the value that the site gives to every GPU container.
    pub fn adds(&self, variable: &EnvVar) -> bool {
        variable.value_from.is_none() && self.env.get(&*variable.name).is_some_and(|value| variable.value == &*value.0)
    }
}

impl Rule for GpuEnv {
    fn is_configured(&self) -> bool {
        !self.env.is_empty()
    }

    fn check_settings(&self) -> Result<(), SettingError> {
        let is_valid = |name: &str| {
            name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte))
        };
        self.env.keys().try_for_each(|name| {
            let problem = if name == VISIBLE_DEVICES || name.starts_with("DOCKER_RESOURCE_GPU") {
                "this variable would override the GPUs that the device plugin gives a container"
            } else if !is_valid(name) {
                "a variable's name has letters, digits and _, and does not start with a digit"
            } else {
                return Ok(());
            };
            Err(SettingError::new(Path::of("env").key(name.clone()), problem))
        })
    }

    fn mutate(&self, pod: &Pod, cx: &Context, notes: &mut Notes) {
        for (slot, container) in cx.gpu_containers(pod).take_while(|_| cx.allowance().keep(self.env.len() * EDIT_BYTES))
        {
            for (name, value) in self.env.iter().filter(|(name, _)| container.variable(name).is_none()) {
                notes.add(Edit::AddEnv { container: slot, name: name.clone(), value: value.0.clone() });
            }
        }
    }

    /// kubectl merges a list of variables that the user wrote, so gpuvet's are lost only where the user wrote none.
    fn restore(pod: &mut Restore) {
        pod.added_to(NamedList::OfContainer("env"), |sent, old| {
            let is_visibility_variable = |name: &str| visibilities().any(|visibility| visibility.variable == name);
            let has_none = names_in(sent).all(is_visibility_variable);
            names_in(old).filter(|name| has_none && !is_visibility_variable(name)).collect()
        });
    }
}
