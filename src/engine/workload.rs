//! The path of a workload: each template as the Pod that it will become, and then all of them together.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use serde::Deserialize;
use serde_json::Value;

use super::report::{Report, Target};
use super::{checks, subject, update};
use crate::cluster::key_of;
use crate::model::names::VISIBLE_DEVICES;
use crate::model::{Claim, Json, Location, Meta, Path, Pod, PodSet, Template, Workload, WorkloadKind, items};
use crate::policy::Policy;
use crate::rules::{Concern, Context, Draft, History, Subject};

pub fn check(
    kind: &WorkloadKind,
    object: &Value,
    old: Option<&Value>,
    policy: &Policy,
    cx: &Context,
    report: &mut Report,
) {
    let metadata = Meta::deserialize(&object["metadata"]).unwrap_or_default();
    let mut subject = subject::of_workload(object, &metadata, kind, cx.author, policy);
    // Kueue's webhook has yet to see an object in a file, and a CronJob's Jobs.
    if kind.is("batch", "CronJob") || cx.is_file && metadata.uid.is_empty() && !subject.is_derived {
        subject.queueing = subject.queueing.or_default_queue(kind, cx.namespace, cx.cluster);
    }
    let (cx, root) = (&Context { subject, ..*cx }, Location::default());
    let whole = &Target { location: &root, allows_pending: false }.within(&metadata);

    let claim_templates =
        if kind.is("apps", "StatefulSet") { items(&object["spec"]["volumeClaimTemplates"]) } else { &[] };
    let claimed: HashSet<&str> =
        claim_templates.iter().filter_map(|claim| claim["metadata"]["name"].as_str()).collect();
    let allowance = &cx.budget.required;
    let old_templates =
        old.filter(|_| update::is_by_controller(cx)).map(|old| kind.pods_within(old, allowance)).unwrap_or_default();
    let old_templates: HashMap<&Path, &Value> =
        old_templates.iter().map(|old| (&old.location.root, &*old.json)).collect();
    let (templates, mut pod_sets, mut histories) = (kind.pods_within(object, allowance), Vec::new(), Vec::new());
    for template in templates.iter().take_while(|_| !allowance.is_used_up()) {
        // A template of another shape is left to the check of its Pods.
        let Some(mut pod) = Pod::deserialize(&*template.json).ok().filter(|_| template.json["spec"].is_object()) else {
            continue;
        };
        if let Some(old) = old_templates.get(&template.location.root).and_then(|old| Pod::deserialize(*old).ok()) {
            update::keep_placement(&mut pod, &old);
        }
        for volume in pod.spec.volumes.iter_mut().filter(|volume| claimed.contains(&*volume.name)) {
            volume.persistent_volume_claim = None;
        }
        let (pod_set, history) = mutate(pod, template, cx, whole, report);
        pod_sets.push(pod_set);
        histories.push(history);
    }

    let workload = &Workload { kind, object, metadata, pod_sets };
    let cx = &Context { workload: Some(workload), ..*cx };
    for (set, mut history) in workload.pod_sets.iter().zip(histories).take_while(|_| !allowance.is_used_up()) {
        let subject = subject_of(&set.pod, set.is_partial, cx);
        let target = Target { location: &set.location, ..whole.within(&set.pod.metadata) };
        checks::pod(&set.pod, &Context { subject, pod_set: Some(set), history: &history, ..*cx }, &target, report);
        if cx.is_file {
            report.add_patch(&mut history, &set.location);
        }
    }
    let queueing = workload.pod_sets.iter().fold(subject.queueing, |queueing, set| queueing.with_template(&set.pod));
    let together = &Context { subject: Subject { queueing, ..subject }, ..*cx };
    report.run(cx, whole, |rule, notes| rule.check_workload(workload, together, notes));
    check_claim_templates(workload, claim_templates, cx, whole, report);
    // Of what it needs in order to run, only its queue is in this cluster.
    if kind.runs_elsewhere(object) {
        report.retain(|rule| rule.concern == Concern::Permission || rule.id == "queue");
    }
}

/// Templates are mutated in memory only; the stored object is unchanged.
fn mutate<'v>(
    mut pod: Pod<'v>,
    template: &'v Template,
    cx: &Context,
    whole: &Target,
    report: &mut Report,
) -> (PodSet<'v>, History<'v>) {
    let Template { location, replicas, is_partial, .. } = template;
    if cx.subject.workload.is_some_and(|kind| kind.quirks.is_launcher(&location.root)) {
        hide_gpus_from_launcher(&mut pod, cx);
    }
    pod.metadata.name = "".into();
    let target = Target { location, ..whole.within(&pod.metadata) };
    let cx = &Context { subject: subject_of(&pod, *is_partial, cx), ..*cx };
    let mut draft = Draft::new(Cow::Owned(pod), Json::Tree(&template.json), cx.is_file, cx);
    draft.apply_defaults(cx);
    let unmutated = cx.subject.queueing.is_queued().then(|| Pod::clone(&draft.pod));
    report.add(draft.mutate(&cx.rules.active, cx), &target);
    let (location, replicas, pod) = (location.clone(), replicas.clone(), draft.pod.into_owned());
    (PodSet { location, replicas, is_partial: *is_partial, pod, unmutated }, draft.history)
}

fn subject_of<'c>(template: &Pod, is_partial: bool, cx: &Context<'c>) -> Subject<'c> {
    Subject { is_partial, queueing: cx.subject.queueing.with_template(template), ..cx.subject }
}

fn check_claim_templates(workload: &Workload, templates: &[Value], cx: &Context, whole: &Target, report: &mut Report) {
    let first_ordinal = workload.object["spec"]["ordinals"]["start"].as_u64().unwrap_or(0);
    for (index, template) in templates.iter().enumerate().take_while(|_| !cx.budget.ran_out()) {
        let Ok(mut claim) = Claim::deserialize(template) else { continue };
        claim.metadata.name = format!("{}-{}-{first_ordinal}", claim.metadata.name, workload.metadata.name).into();
        // A StatefulSet that is made again takes over the claims that it left behind.
        if cx.cluster.claims.get(&key_of(cx.namespace, &claim.metadata.name)).is_none() {
            let location = &Path::of("spec.volumeClaimTemplates").index(index).into();
            checks::volume_claim(&claim, cx, &Target { location, ..*whole }, report);
        }
    }
}

/// The MPI operator overrides the variable in a launcher's first container, whatever the template says.
fn hide_gpus_from_launcher(pod: &mut Pod, cx: &Context) {
    if let Some(launcher) = pod.spec.containers.first_mut().filter(|first| cx.gpus.asked_by(first).next().is_none()) {
        for variable in launcher.env.iter_mut().filter(|variable| variable.name == VISIBLE_DEVICES) {
            (variable.value, variable.value_from) = ("".into(), None);
        }
    }
}
