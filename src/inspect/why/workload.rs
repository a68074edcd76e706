//! Why a workload has no pods, or pods that wait.

use serde_json::{Value, json};

use super::inspector::never;
use super::refusals::{self, Refusal, lacks_pods};
use super::{Cause, Diagnosis, Family, Inspector, Stored, containers, held, pod};
use crate::engine::{Finding, Severity};
use crate::inspect::Gaps;
use crate::inspect::stored::{end_of, is_being_deleted};
use crate::model::items;
use crate::model::wording::{counted, listed, one_line};
use crate::rules::GPU_QUOTA;

/// The kinds of Pending pod that are explained one by one.
const MAX_PODS: usize = 10;

/// The diagnosis of a workload that will make no more pods.
pub fn not_pending(stored: &Stored) -> Option<Diagnosis> {
    if is_being_deleted(&stored.object) {
        return Some(Diagnosis::of(Cause::NotPending, "is being deleted", []));
    }
    let (state, message) = end_of(&stored.object)?;
    Some(Diagnosis::of(Cause::NotPending, format!("has ended: it is {state}"), message.map(str::to_owned)))
}

pub fn diagnose(inspector: &Inspector, stored: &Stored, family: &Family) -> anyhow::Result<Diagnosis> {
    let (pods, refusals) = (&family.pods, refusals::current(family));
    let pending: Vec<&Stored> = pods.iter().filter(|pod| pod::not_pending(pod).is_none()).collect();
    let waits = explain_pods(inspector, &pending)?;
    let worst = waits.iter().map(|wait| wait.cause).max();
    let mut findings = inspector.findings(stored);
    // The site's policy may add tolerations and defaults. A queue counts the template without them.
    findings.retain(|finding| {
        inspector.knows_policy || finding.rule == "queue" || finding.rule == "pod-creation" && !refusals.is_empty()
    });

    // A pod that could not be seen may exist.
    let has_no_pods = pods.is_empty() && family.forbidden.iter().all(|it| it == "events");
    let lacks = has_no_pods
        || !refusals.is_empty()
        || !stored.group.contains('.') && lacks_pods(&stored.kind, &stored.object) == Some(true);
    let mut diagnosis = lacks.then(|| never_created(inspector, stored, &findings, &refusals)).flatten();
    if has_no_pods {
        diagnosis =
            diagnosis.or_else(|| never(&findings, "schedulable", "no node would take its pods, even an empty one"));
    }
    if has_no_pods || worst.is_some_and(|cause| cause > Cause::Starting) {
        diagnosis = diagnosis.or_else(|| never(&findings, "gang-fit", "its pods cannot all run at the same time"));
        let denials = Vec::from_iter(findings.iter().filter(|finding| finding.severity == Severity::Deny).cloned());
        diagnosis = diagnosis.or_else(|| never(&denials, GPU_QUOTA, "it needs more GPUs than a limit allows"));
    }
    if diagnosis.is_none()
        && pods.len() == pending.len()
        && worst.is_none_or(|cause| cause > Cause::Starting && cause < Cause::Never)
    {
        diagnosis = held::diagnose(inspector, stored, &findings);
    }
    let mut diagnosis = diagnosis.unwrap_or_else(|| match worst {
        _ if refusals.iter().any(Refusal::is_wait_for_own_pods) && worst != Some(Cause::Never) => {
            Diagnosis::of(Cause::Busy, "is at a limit on GPUs, and gets more pods once others have ended", [])
        }
        _ if !refusals.is_empty() && worst != Some(Cause::Never) => {
            Diagnosis::of(Cause::NotCreated, "lacks pods, because its controller cannot create them", [])
        }
        Some(cause) => {
            let end = if cause == Cause::Never { ", and some can never run" } else { "" };
            Diagnosis::of(cause, format!("has {} of {} Pending{end}", pending.len(), counted(pods.len(), "pod")), [])
        }
        None if !pods.is_empty() => {
            let trouble = pods.iter().find_map(|pod| {
                let (summary, details) = containers::trouble(&pod.object)?;
                Some([format!("Pod {} {summary}.", pod.name)].into_iter().chain(details))
            });
            let summary = format!("has {}, and none is Pending", counted(pods.len(), "pod"));
            Diagnosis::of(Cause::NotPending, summary, trouble.into_iter().flatten())
        }
        None => without_pods(stored, has_no_pods),
    });
    let is_stuck = diagnosis.cause > Cause::Starting;
    let limits = findings
        .iter()
        .filter(|finding| is_stuck && (finding.rule == "rollout" || has_no_pods && finding.rule == "pod-claims"));
    let more = limits.map(Finding::to_string).chain(refusals.iter().map(Refusal::line));
    diagnosis.details.extend(more.map(one_line));
    let unexplained = pending.len() - waits.iter().map(|wait| 1 + wait.alike.unwrap_or(0)).sum::<usize>();
    if unexplained > 0 {
        diagnosis
            .notes
            .push(format!("{} not explained here. Ask about each by its name.", counted(unexplained, "more pod")));
    }
    if !family.forbidden.is_empty() {
        diagnosis.notes.push(format!("You may not list the namespace's {}.", listed(&family.forbidden, "and")));
    }
    Ok(Diagnosis { pods: waits, ..diagnosis })
}

/// The API server or gpuvet refuses every pod of a template.
fn never_created(
    inspector: &Inspector,
    stored: &Stored,
    findings: &[Finding],
    refusals: &[Refusal],
) -> Option<Diagnosis> {
    let (preview, Stored { group, kind, namespace, object, .. }) = (inspector.preview, stored);
    let denied = || {
        // The user that an operator acts as is not known, and may be exempt.
        let kind = preview.policy().workload(group, kind).filter(|kind| !kind.is_custom())?;
        let denials = preview.denials_of_next_pods(kind, namespace, object, findings, &mut Gaps::default());
        (!denials.is_empty()).then(|| Vec::from_iter(denials.iter().map(Finding::to_string)))
    };
    never(findings, "pod-creation", "its pods cannot be created").or_else(|| {
        let details = if refusals.iter().any(Refusal::is_gpuvets_denial) { Vec::new() } else { denied()? };
        Some(Diagnosis::of(Cause::Never, "can never run: gpuvet denies its pods", details))
    })
}

fn without_pods(stored: &Stored, is_sure: bool) -> Diagnosis {
    let spec = &stored.object["spec"];
    if spec["replicas"] == 0 || spec["parallelism"] == 0 {
        Diagnosis::of(Cause::NotPending, "is scaled to 0 pods", [])
    } else if let Some(schedule) = spec["schedule"].as_str() {
        Diagnosis::of(Cause::NotPending, format!("has no pods now. Its schedule is {schedule:?}"), [])
    } else if stored.kind == "DaemonSet" && stored.object["status"]["desiredNumberScheduled"] == 0 {
        Diagnosis::of(Cause::Unknown, "has no pods, because no node matches its selector and tolerations", [])
    } else if is_sure {
        let detail = "Its controller has reported no failure. It may be slow, not running, or waiting before a retry.";
        Diagnosis::of(Cause::Unknown, "has no pods, and gpuvet cannot tell why", [detail.to_owned()])
    } else {
        Diagnosis::of(Cause::Unknown, "has no pods that you may see", [])
    }
}

/// One diagnosis for the pods that are alike, the worst first.
fn explain_pods(inspector: &Inspector, pending: &[&Stored]) -> anyhow::Result<Vec<Diagnosis>> {
    let mut kinds: Vec<(Value, Diagnosis)> = Vec::new();
    for stored in pending {
        let needs = needs_of(&stored.object);
        if let Some((_, first)) = kinds.iter_mut().find(|(known, _)| *known == needs) {
            *first.alike.get_or_insert(0) += 1;
        } else if kinds.len() < MAX_PODS {
            kinds.push((needs, Diagnosis { alike: Some(0), ..pod::diagnose(inspector, stored)?.named_after(stored) }));
        }
    }
    kinds.sort_by_key(|(_, diagnosis)| std::cmp::Reverse(diagnosis.cause));
    Ok(kinds.into_iter().map(|(_, diagnosis)| diagnosis).collect())
}

/// The parts of a pod that decide what it waits for.
pub fn needs_of(pod: &Value) -> Value {
    let spec = &pod["spec"];
    let each = |list: &str, field: &str| Vec::from_iter(items(&spec[list]).iter().filter_map(|item| item.get(field)));
    let fields = ["nodeSelector", "affinity", "tolerations", "schedulingGates", "resourceClaims", "resources"]
        .map(|it| &spec[it]);
    let waits = Vec::from_iter(containers::statuses(pod).map(|status| &status["state"]["waiting"]["reason"]));
    let lists = [
        each("containers", "resources"),
        each("initContainers", "resources"),
        each("volumes", "persistentVolumeClaim"),
    ];
    json!([spec["nodeName"].is_string(), fields, lists, waits])
}
