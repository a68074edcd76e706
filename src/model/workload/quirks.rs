//! What is special about a workload kind, apart from where its pods are.

use serde_json::Value;

use super::replicas::Holder;
use super::{CountField, PodSet};
use crate::model::{Path, Step};

const MIN_PARALLELISM: &str = "kueue.x-k8s.io/job-min-parallelism";

#[derive(Clone, Copy, Debug)]
pub struct Quirks {
    pub kueue: KueueAdmits,
    /// For a kind that Kueue manages only if it is configured to: the field that it then sets to hold the job back.
    pub kueue_opt_in_field: Option<&'static str>,
    /// Kueue lets its pods be created first, and holds them back by a scheduling gate.
    pub kueue_gates_pods: bool,
    /// The metadata of the object that runs, where a queue reads its labels.
    pub job_metadata: &'static str,
    /// The field that the kind's `scale` subresource sets.
    pub scale_field: Option<&'static str>,
    /// A field that, if it is set, makes the object use pods that exist already.
    pub existing_pods_field: Option<&'static str>,
    /// The only field of a template from which Kueue takes the cpu request.
    pub kueue_cpu_field: Option<&'static str>,
    /// Volcano schedules it, in the queue that `spec.queue` names.
    pub is_volcano_job: bool,
    /// The role that starts the work in the other pods, which rightly sleep until then. The operator overrides
    /// `NVIDIA_VISIBLE_DEVICES` in its first container.
    pub launcher: Option<&'static str>,
    /// Its pods get more memory than the object shows.
    pub adds_memory: bool,
    /// The object states all GPUs of its pods, even where it shows only a part of them.
    pub states_its_gpus: bool,
}

/// Which of a kind's pods need quota from Kueue at the same time.
#[derive(Clone, Copy, Debug)]
pub enum KueueAdmits {
    /// Kueue has no integration for the kind, and may queue its Pods.
    Unknown,
    EachPod,
    Together(KueueCount),
}

/// From a workload: how many pods Kueue counts for one of its templates, and the field that says so.
type KueueCount = fn(&Value, &PodSet) -> (u32, CountField);

impl Quirks {
    pub(super) const NONE: Self = Self {
        kueue: KueueAdmits::Unknown,
        kueue_opt_in_field: None,
        kueue_gates_pods: false,
        job_metadata: "metadata",
        scale_field: None,
        existing_pods_field: None,
        kueue_cpu_field: None,
        is_volcano_job: false,
        launcher: None,
        adds_memory: false,
        states_its_gpus: false,
    };

    pub(super) const fn counting(count: KueueCount) -> Self {
        Self { kueue: KueueAdmits::Together(count), ..Self::NONE }
    }

    pub(super) fn job_spec(&self) -> Path {
        Path::of(self.job_metadata).above(1).key("spec")
    }

    /// Whether Kueue makes a Workload of each such object that has a queue, as it comes.
    pub fn is_managed_by_default(&self) -> bool {
        !matches!(self.kueue, KueueAdmits::Unknown) && self.kueue_opt_in_field.is_none()
    }

    /// Whether a pod of this kind can have Kueue's admission when it is created.
    pub fn is_admitted_before_its_pods(&self) -> bool {
        matches!(self.kueue, KueueAdmits::Together(_)) && !self.kueue_gates_pods
    }

    pub fn is_launcher(&self, template: &Path) -> bool {
        self.launcher.is_some_and(|role| is_under(template, role))
    }
}

fn is_under(template: &Path, key: &'static str) -> bool {
    template.steps().contains(&Step::Key(key.into()))
}

pub(super) fn all_pods(_: &Value, set: &PodSet) -> (u32, CountField) {
    (set.replicas.count, set.replicas.count_field.clone())
}

/// A Job that allows partial admission needs only its minimum.
pub(super) fn job_pods(object: &Value, set: &PodSet) -> (u32, CountField) {
    let path = set.location.root.above(2).key("metadata").key("annotations").key(MIN_PARALLELISM);
    let minimum = path.find(object).as_str().and_then(|text| text.parse().ok());
    match minimum.filter(|minimum| (1..set.replicas.count).contains(minimum)) {
        Some(minimum) => (minimum, path.into()),
        // Fewer pods than its command waits for would hold their GPUs for ever.
        None if set.replicas.minimum > 0 => (set.replicas.count, set.replicas.minimum_field.clone()),
        None => all_pods(object, set),
    }
}

pub(super) fn ray_pods(object: &Value, set: &PodSet) -> (u32, CountField) {
    let template = &set.location.root;
    let holder = Holder::above(object, template, 1);
    if is_under(template, "workerGroupSpecs") {
        // Kueue reads `replicas` as written, where Ray keeps it between the minimum and the maximum.
        let pods_each = holder.number("numOfHosts", 1).max(1);
        (holder.number("replicas", 0).saturating_mul(pods_each), CountField { pods_each, ..holder.field("replicas") })
    } else if is_under(template, "submitterPodTemplate") {
        let has_submitter = holder.value["submissionMode"].as_str().is_none_or(|mode| mode == "K8sJobMode");
        (has_submitter.into(), set.replicas.count_field.clone())
    } else {
        all_pods(object, set)
    }
}

/// Kueue counts no executors unless their number is written.
pub(super) fn spark_pods(object: &Value, set: &PodSet) -> (u32, CountField) {
    let (count, field) = all_pods(object, set);
    let is_unstated = is_under(&set.location.root, "executor") && field.path.find(object).is_null();
    (if is_unstated { 0 } else { count }, field)
}
