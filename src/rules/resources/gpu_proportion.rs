use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::node_share::NodeShares;
use crate::cluster::Kind;
use crate::model::names::{CPU, MEMORY};
use crate::model::{Path, Pod, Quantity};
use crate::rules::{Context, Descriptor, Mode, Notes, Rule, SettingError, Weight};

pub static RULE: Descriptor =
    Descriptor::new::<GpuProportion>("gpu-proportion", Mode::Enforce, include_str!("gpu_proportion.md"))
        .warning_for_controllers();

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct GpuProportion {
    /// The most cpu and memory that a GPU pod may request, as a multiple of its share of a node.
    pub max_factor: Option<Quantity>,
}

impl Rule for GpuProportion {
    fn is_configured(&self) -> bool {
        self.max_factor.is_some()
    }

    fn check_settings(&self) -> Result<(), SettingError> {
        if self.max_factor.is_some_and(|factor| !factor.is_positive()) {
            return Err(SettingError::new(Path::of("maxFactor"), "must be above 0, such as 1.25"));
        }
        Ok(())
    }

    fn check_pod(&self, pod: &Pod, cx: &Context, notes: &mut Notes) {
        let Some(factor) = self.max_factor.filter(|_| pod.extended_resources().any(|it| cx.gpus.is_gpu(it))) else {
            return;
        };
        if !cx.fleet.is_known() {
            return notes.unknown.push(Kind::Node.all());
        }
        let requests = BTreeMap::from_iter(pod.requests());
        let Some(shares) = NodeShares::of(pod, &requests, cx) else { return };
        let written = cx.pod_set.and_then(|set| set.unmutated.as_ref()).map(Pod::requests);
        let in_queue = written.as_ref().and_then(|_| shares.in_queue(pod));
        // The workload was judged with every flavor, and the queue has chosen one.
        let weight =
            if cx.subject.queueing.is_kueue() && cx.subject.is_derived { Weight::Advice } else { Weight::Violation };
        for resource in [CPU, MEMORY] {
            let Some(&asked) = requests.get(resource) else { continue };
            // A default is fitted to the flavor later, in the Pods.
            let is_written = written.as_ref().is_some_and(|requests| requests.contains(&(resource, asked)));
            let shares = in_queue.as_ref().filter(|_| is_written).unwrap_or(&shares);
            let Some(most) = shares.exceeded(resource, factor, asked) else { continue };
            let problem = format!(
                "the pod requests {asked} {resource}, more than {} times its GPUs' share of any node that it could use",
                factor.as_decimal()
            );
            let advice = format!("Request at most {} {resource}, or more GPUs.", most.round_down());
            let finding = notes.report(Path::of("spec.containers"), problem, advice);
            finding.identified_by(resource).measuring(asked.over(most)).weigh(weight);
        }
    }
}
