//! Volcano starts a job only if its minimum of pods is within the `capability` of its queue.

use std::collections::BTreeMap;

use crate::cluster::{Kind, Lookup, VolcanoQueue};
use crate::model::names::PODS;
use crate::model::wording::{counted, quoted};
use crate::model::{Location, Path, Pod, PodSet, Quantity, Workload, volcano_task_minimum};
use crate::placement::queueing::{DEFAULT_QUEUE, VOLCANO, VOLCANO_QUEUE_ANNOTATION, queue_of_volcano_job};
use crate::rules::{Context, Notes, Weight};

/// The pods of one task.
struct Task<'a> {
    pod: &'a Pod<'a>,
    replicas: u32,
    minimum: u32,
}

impl<'a> Task<'a> {
    fn of(set: &'a PodSet, minimum: u32) -> Self {
        Self { pod: set.unmutated.as_ref().unwrap_or(&set.pod), replicas: set.replicas.count, minimum }
    }
}

pub fn check_workload(workload: &Workload, cx: &Context, notes: &mut Notes) {
    if !workload.kind.quirks.is_volcano_job {
        return workload.pod_sets.iter().for_each(|set| check_pod(&set.pod, &set.location, cx, notes));
    }
    let spec = &workload.object["spec"];
    let name = queue_of_volcano_job(workload.object);
    let minimum = |set: &PodSet| volcano_task_minimum(set.location.root.above(1).find(workload.object));
    let tasks = workload.pod_sets.iter().map(|set| Task::of(set, minimum(set).min(set.replicas.count)));
    let of_job = spec["minAvailable"].as_f64().map(|count| count as u32).filter(|count| *count > 0);
    let path = Path::of(if of_job.is_some() { "spec.minAvailable" } else { "spec.tasks" });
    if let Some(queue) = find(name, Path::of("spec.queue"), cx, notes) {
        check(name, queue, &tasks.collect::<Vec<_>>(), of_job, path, notes);
    }
}

/// Kubeflow's operators make one group of all the pods. Another scheduler's queue may be named here too.
pub fn check_training_job(workload: &Workload, cx: &Context, notes: &mut Notes) {
    let path = Path::of("spec.runPolicy.schedulingPolicy");
    let policy = path.find(workload.object);
    // With minResources, Volcano counts those instead of the pods.
    let Some(name) = policy["queue"].as_str().filter(|_| policy["minResources"].is_null()) else { return };
    let Some(queue) = cx.cluster.volcano_queues.get(name) else { return };
    let tasks = workload.pod_sets.iter().map(|set| Task::of(set, set.replicas.minimum));
    check(name, queue, &tasks.collect::<Vec<_>>(), workload.min_available().map(|(count, _)| count), path, notes);
}

/// Volcano makes a group of one for a pod that names a queue.
pub fn check_pod(pod: &Pod, location: &Location, cx: &Context, notes: &mut Notes) {
    let name = pod.metadata.annotation(VOLCANO_QUEUE_ANNOTATION).filter(|_| pod.spec.scheduler_name == VOLCANO);
    let is_grouped = pod.metadata.annotations.contains("scheduling.k8s.io/group-name");
    let Some(name) = name.filter(|name| !name.is_empty() && !is_grouped && pod.spec.node_name.is_empty()) else {
        return;
    };
    let name_path = location.locate(&Path::of("metadata.annotations").key(VOLCANO_QUEUE_ANNOTATION));
    if let Some(queue) = find(name, name_path, cx, notes) {
        check(name, queue, &[Task { pod, replicas: 1, minimum: 1 }], None, location.locate(&Path::of("spec")), notes);
    }
}

/// Suggests no other name: Volcano's queues are not namespaced, so it could be another team's.
fn find<'a>(name: &str, path: Path, cx: &Context<'a>, notes: &mut Notes) -> Option<&'a VolcanoQueue> {
    let read = || Kind::VolcanoQueue.named(name);
    match cx.cluster.volcano_queues.look_up(name) {
        Lookup::Found(queue) => return Some(queue),
        // Volcano's scheduler creates this one when it starts.
        Lookup::Absent if name == DEFAULT_QUEUE => {}
        Lookup::Absent => {
            let problem = format!("Volcano has no queue {}", quoted(name));
            let finding = notes.report(path, problem, "Check the name, or ask an admin.");
            finding.weigh(Weight::Pending).unless_stale([read()]);
        }
        Lookup::Unknown => notes.unknown.push(read()),
    }
    None
}

fn check(name: &str, queue: &VolcanoQueue, tasks: &[Task], of_job: Option<u32>, path: Path, notes: &mut Notes) {
    let of_tasks = tasks.iter().map(|task| task.minimum).fold(0, u32::saturating_add);
    let pods = of_job.unwrap_or(of_tasks);
    let requests = Vec::from_iter(tasks.iter().map(|task| BTreeMap::from_iter(task.pod.requests())));
    // Volcano does not count pods against a capability.
    for (resource, cap) in queue.capability.iter().filter(|(resource, _)| *resource != PODS) {
        let amount = |at: usize| requests[at].get(resource).copied().unwrap_or_default();
        // The tasks' own minimums count only if the job's is not below their sum. Any pods can make up the rest.
        let fixed = |task: &Task| if pods >= of_tasks { task.minimum } else { 0 };
        let mut left = if pods >= of_tasks { pods - of_tasks } else { pods };
        let mut smallest_first: Vec<usize> = (0..tasks.len()).collect();
        smallest_first.sort_by_key(|at| amount(*at));
        let mut needed = Quantity::ZERO;
        for at in smallest_first {
            let more = left.min(tasks[at].replicas - fixed(&tasks[at]));
            left -= more;
            needed = amount(at).times(Quantity::whole((fixed(&tasks[at]) + more).into())) + needed;
        }
        if needed > *cap {
            let (queue, least) = (quoted(name), counted(pods as usize, "pod"));
            let problem = format!(
                "{needed} {resource} are needed to start {least}, and the capability of the queue {queue} is {cap}"
            );
            let finding = notes.report(path, problem, "Run fewer pods at once, or request less.");
            finding.identified_by(format!("{resource} in {queue}")).measuring(needed);
            finding.weigh(Weight::Pending).unless_stale([Kind::VolcanoQueue.named(name)]);
            return;
        }
    }
}
