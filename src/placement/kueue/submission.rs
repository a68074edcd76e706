//! What Kueue makes of a workload or a Pod: the pods that it admits together, and what it counts for each.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::model::names::CPU;
use crate::model::{CountField, KueueAdmits, Location, Meta, Path, Pod, PodSet, Quantity, Workload};
use crate::placement::queueing::{ADMISSION_GATE, PREBUILT_WORKLOAD, QUEUE_LABEL, local_queue};
use crate::placement::{Queueing, Scope};

const GROUP_SIZE: &str = "kueue.x-k8s.io/pod-group-total-count";
const FAST_ADMISSION: &str = "kueue.x-k8s.io/pod-group-fast-admission";

/// A workload with more templates than this is not judged. Kueue itself takes far fewer.
const MAX_POD_SETS: usize = 64;

/// Pods that ask one queue for quota together.
pub struct Submission<'a> {
    pub queue: &'a str,
    pub label_path: Path,
    pub pods: Vec<QueuedPods<'a>>,
    /// False where Kueue may not be queueing this at all.
    pub is_certain: bool,
}

/// Equal pods, which Kueue gives one flavor in each resource group.
#[derive(Clone)]
pub struct QueuedPods<'a> {
    pub pod: &'a Pod<'a>,
    pub location: Location,
    /// Of one pod. A request of zero is kept, since it too gets a flavor.
    pub requests: Vec<(String, Quantity)>,
    pub count: u32,
    pub count_field: CountField,
    /// An operator adds parts that are not seen here, such as tolerations.
    pub is_partial: bool,
}

impl<'a> Submission<'a> {
    pub fn all_of(workload: &'a Workload<'a>, scope: Scope<'a>) -> Vec<Self> {
        let each = workload.pod_sets.iter().filter_map(|set| Self::of_pod_set(workload, set, scope));
        let mut all: Vec<Self> = each.filter(|submission| submission.pods[0].count > 0).collect();
        let is_together = matches!(workload.kind.quirks.kueue, KueueAdmits::Together(_));
        if is_together && matches!(scope.queueing, Queueing::WorkloadInKueue(_)) && !all.is_empty() {
            let others: Vec<QueuedPods> = all.drain(1..).flat_map(|submission| submission.pods).collect();
            all[0].pods.extend(others);
        }
        all
    }

    /// The part of a workload that comes from one template.
    pub fn of_pod_set(workload: &'a Workload<'a>, set: &'a PodSet<'a>, scope: Scope<'a>) -> Option<Self> {
        if !is_judged(workload, scope) {
            return None;
        }
        let (location, quirks) = (set.location.clone(), &workload.kind.quirks);
        let Queueing::WorkloadInKueue(queue) = scope.queueing else {
            let (queue, label_path) = (local_queue(&set.pod.metadata)?, location.locate(&label_in("metadata")));
            return Some(Self { queue, label_path, pods: vec![one(&set.pod, location)], is_certain: false });
        };
        let label_path = label_in(quirks.job_metadata);
        let KueueAdmits::Together(count_of) = quirks.kueue else {
            let is_certain = matches!(quirks.kueue, KueueAdmits::EachPod);
            return Some(Self { queue, label_path, pods: vec![one(&set.pod, location)], is_certain });
        };
        let pod = set.unmutated.as_ref().unwrap_or(&set.pod);
        let (count, count_field) = count_of(workload.object, set);
        let template = location.root.find(workload.object);
        let mut requests = template_requests(template, pod, scope);
        if quirks.kueue_cpu_field.is_some_and(|field| template.get(field).is_none()) {
            requests.retain(|(resource, _)| resource != CPU);
        }
        let pods = vec![QueuedPods { pod, location, requests, count, count_field, is_partial: set.is_partial }];
        let is_certain = quirks.kueue_opt_in_field.is_none_or(|field| *Path::of(field).find(workload.object) == true);
        Some(Self { queue, label_path, pods, is_certain })
    }

    /// `None` also for a Pod that Kueue has admitted, or whose workload was judged in its place.
    pub fn of_pod(pod: &'a Pod<'a>, scope: Scope<'a>) -> Option<Self> {
        let (metadata, queue) = (&pod.metadata, local_queue(&pod.metadata)?);
        if scope.queueing != Queueing::PodInKueue || scope.is_derived || has_prebuilt_workload(metadata) {
            return None;
        }
        let mut pods = one(pod, Location::default());
        // With fast admission Kueue takes one Pod for all of its group.
        if let Some(size) = group_size(pod).filter(|_| metadata.annotation(FAST_ADMISSION) == Some("true")) {
            (pods.count, pods.count_field) = size;
        }
        // Kueue's webhook gates every Pod that it will queue.
        let is_certain = !scope.is_admitted || pod.spec.scheduling_gates.iter().any(|gate| gate.name == ADMISSION_GATE);
        Some(Self { queue, label_path: label_in("metadata"), pods: vec![pods], is_certain })
    }
}

fn is_judged(workload: &Workload, scope: Scope) -> bool {
    let is_set = |field| Path::of(field).find(workload.object).as_object().is_some_and(|map| !map.is_empty());
    workload.pod_sets.len() <= MAX_POD_SETS
        && !scope.is_derived
        && !has_prebuilt_workload(&workload.metadata)
        && !workload.kind.quirks.existing_pods_field.is_some_and(is_set)
}

/// How many Pods its group has, and where that is written.
pub fn group_size(pod: &Pod) -> Option<(u32, CountField)> {
    let size = pod.metadata.annotation(GROUP_SIZE)?.parse().ok().filter(|size| *size > 1)?;
    Some((size, Path::of("metadata.annotations").key(GROUP_SIZE).into()))
}

/// Kueue then counts that Workload, and not this object.
fn has_prebuilt_workload(metadata: &Meta) -> bool {
    metadata.labels.contains(PREBUILT_WORKLOAD) || metadata.annotations.contains(PREBUILT_WORKLOAD)
}

fn label_in(metadata: &'static str) -> Path {
    Path::of(metadata).key("labels").key(QUEUE_LABEL)
}

fn one<'a>(pod: &'a Pod<'a>, location: Location) -> QueuedPods<'a> {
    let count_field = location.locate(&Path::of("spec")).into();
    QueuedPods { pod, location, requests: requests_of(pod), count: 1, count_field, is_partial: false }
}

/// Where a request is missing, Kueue takes a LimitRange's default before the limit. The API server does the reverse.
fn template_requests(template: &Value, defaulted: &Pod, scope: Scope) -> Vec<(String, Quantity)> {
    let mut limit_ranges = scope.cluster.limit_ranges.in_namespace(scope.namespace).peekable();
    let written = limit_ranges.peek().and_then(|_| Pod::deserialize(template).ok());
    let Some(mut pod) = written.filter(|pod| !pod.spec.containers.is_empty()) else { return requests_of(defaulted) };
    limit_ranges.for_each(|(_, limit_range)| limit_range.apply_to(&mut pod));
    pod.spec.resources.requests.fill_from(&pod.spec.resources.limits);
    pod.spec.overhead = defaulted.spec.overhead.owned();
    requests_of(&pod)
}

fn requests_of(pod: &Pod) -> Vec<(String, Quantity)> {
    let mut requests = BTreeMap::from_iter(pod.requests());
    for (resource, _) in pod.containers().flat_map(|(_, container)| container.resources.asked()) {
        requests.entry(resource).or_default();
    }
    requests.into_iter().map(|(resource, amount)| (resource.to_owned(), amount)).collect()
}
