use schemars::JsonSchema;
use serde::Deserialize;

use super::add_tolerations;
use crate::model::names::{ARCH_LABEL, is_arch_label};
use crate::model::{Effect, Operator, Pod, Requirement, Toleration, TolerationSpec};
use crate::placement::Needs;
use crate::rules::images::cuda_labels::before_narrowing;
use crate::rules::restore::Restore;
use crate::rules::{Context, Descriptor, Grant, Mode, Notes, Rule, settings};

pub static RULE: Descriptor =
    Descriptor::new::<Arm64Toleration>("arm64-toleration", Mode::Enforce, include_str!("arm64_toleration.md"));

const ARM64: &str = "arm64";

#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Arm64Toleration {
    /// Added to pods that can only run on arm64.
    #[serde(deserialize_with = "settings::tolerations")]
    #[schemars(with = "Vec<TolerationSpec>")]
    pub tolerations: Vec<Toleration<'static>>,
}

impl Default for Arm64Toleration {
    fn default() -> Self {
        let (key, operator, value) = (ARCH_LABEL.into(), "Equal".into(), ARM64.into());
        let effect = Effect::NoSchedule.name().into();
        Self { tolerations: vec![Toleration { key, operator, value, effect, toleration_seconds: None }] }
    }
}

impl Rule for Arm64Toleration {
    fn is_configured(&self) -> bool {
        !self.tolerations.is_empty()
    }

    fn grants<'r>(&'r self, pod: &Pod, cx: &Context<'r>) -> Vec<Grant<'r>> {
        if names_arm64(pod) || fits_only_arm64(pod, cx) {
            self.tolerations.iter().map(Grant::Borrowed).collect()
        } else {
            Vec::new()
        }
    }

    fn mutate(&self, pod: &Pod, cx: &Context, notes: &mut Notes) {
        add_tolerations(pod, self.grants(&before_narrowing(pod), cx), notes);
    }

    fn restore(pod: &mut Restore) {
        pod.tolerations();
    }
}

/// Holds without any node, so that an autoscaler can start the first.
fn names_arm64(pod: &Pod) -> bool {
    let only_arm64 = |requirement: &Requirement| {
        is_arch_label(&requirement.key)
            && requirement.operator == Operator::In
            && requirement.values.iter().all(|value| *value == ARM64)
    };
    let terms = pod.required_terms().filter(|terms| !terms.is_empty());
    pod.spec.node_selector.iter().any(|(key, value)| is_arch_label(key) && *value == ARM64)
        || terms.is_some_and(|terms| terms.iter().all(|term| term.match_expressions.iter().any(only_arm64)))
}

fn fits_only_arm64(pod: &Pod, cx: &Context) -> bool {
    let arm64 = cx.fleet.labelled(ARCH_LABEL, ARM64);
    let has_a_requirement = !pod.spec.node_name.is_empty()
        || !pod.spec.node_selector.is_empty()
        || pod.required_terms().is_some()
        || pod.extended_resources().next().is_some();
    if !has_a_requirement || arm64.is_clear() || arm64.is_disjoint(&cx.fleet.chosen_by(pod)) {
        return false;
    }
    let possible = Needs::of_devices(pod, cx.scope()).nodes();
    !possible.is_clear() && possible.is_subset(&arm64)
}
