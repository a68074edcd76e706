//! What work in one of Kueue's queues is waiting for.

use serde::Serialize;
use serde_json::Value;

use super::inspector::never;
use super::{Cause, Diagnosis, Inspector, Stored};
use crate::engine::Finding;
use crate::inspect::stored::{condition, text};
use crate::model::items;
use crate::model::wording::{listed, one_line, quoted};
use crate::placement::kueue::Queue;
use crate::placement::queueing::{ADMISSION_GATE, PREBUILT_WORKLOAD, QUEUE_LABEL};

const NEVER: &str = "its queue cannot admit it";
const POD_GROUP: &str = "kueue.x-k8s.io/pod-group-name";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct QueueWait {
    name: String,
    /// `None` if waiting will not help, or if that is not known.
    waits_for: Option<Wait>,
    /// Kueue's own condition.
    condition: Option<Value>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Wait {
    Quota,
    HeldQueue,
    AdmissionCheck,
    Activation,
}

/// `None` for work that no queue is keeping back.
pub fn diagnose(inspector: &Inspector, stored: &Stored, findings: &[Finding], is_held: bool) -> Option<Diagnosis> {
    let proof = never(findings, "queue", NEVER);
    let Some(name) = stored.object["metadata"]["labels"][QUEUE_LABEL].as_str() else { return proof };
    let is_ours = |gate: &Value| gate["name"] == ADMISSION_GATE;
    if stored.is_pod() && !items(&stored.object["spec"]["schedulingGates"]).iter().any(is_ours) {
        return proof;
    }
    let (workloads, note) = match &inspector.related.kueue_workloads {
        Some(Ok(all)) => (workloads_of(stored, all), None),
        Some(Err(error)) => (Vec::new(), Some(format!("Kueue's own condition is not known: {error}"))),
        None => return proof,
    };
    let workload =
        match workloads.iter().find(|workload| !is_true(workload, "Admitted") && !is_true(workload, "Finished")) {
            Some(waiting) => waiting,
            // It has passed its queue, whatever the queue has become since.
            None if !workloads.is_empty() => return None,
            None if !is_held => return proof,
            None => &Value::Null,
        };
    let is_queue_held = inspector
        .preview
        .in_context(&stored.namespace, |cx| Queue::find(name, cx.scope()).ok().map(|queue| queue.is_held));
    let (waits_for, mut diagnosis) = explain(&quoted(name), workload, proof, is_queue_held);
    if !is_true(workload, "QuotaReserved") {
        let lines = findings.iter().filter(|it| it.rule == "queue").map(Finding::to_string);
        let new: Vec<String> = lines.filter(|line| !diagnosis.details.contains(line)).collect();
        diagnosis.details.extend(new);
    }

    let condition = condition(workload, "QuotaReserved");
    let said = condition.map(|condition| {
        let [status, reason, message] = ["status", "reason", "message"].map(|field| text(&condition[field]));
        format!("Kueue says: QuotaReserved is {status} ({reason}): {message}")
    });
    let is_unseen = workload.is_null() && note.is_none();
    let unseen =
        is_unseen.then(|| "Kueue has made no Workload for it. A group of Pods needs all of them first.".into());
    diagnosis.details.extend(said.or(unseen).map(one_line));
    diagnosis.notes.extend(note.map(one_line));
    diagnosis.queue = Some(QueueWait { name: name.into(), waits_for, condition: condition.cloned() });
    Some(diagnosis)
}

/// `is_queue_held` is `None` where the queue is not known. Then there is only what Kueue says.
fn explain(
    queue: &str,
    workload: &Value,
    proof: Option<Diagnosis>,
    is_queue_held: Option<bool>,
) -> (Option<Wait>, Diagnosis) {
    let waits = |wait, summary: String, detail: Option<&str>| {
        (wait, Diagnosis::of(Cause::Gated, summary, detail.map(str::to_owned)))
    };
    let message = condition(workload, "QuotaReserved").and_then(|it| it["message"].as_str()).unwrap_or_default();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
    let checks = items(&workload["status"]["admissionChecks"]).iter().filter(|check| check["state"] != "Ready");

    if is_true(workload, "QuotaReserved") {
        let names = listed(checks.clone().filter_map(|check| check["name"].as_str()).map(quoted), "and");
        if names.is_empty() {
            return waits(None, format!("has quota in the queue {queue}, and waits for Kueue to admit it"), None);
        }
        let state = |check: &Value| {
            let [name, state, message] = ["name", "state", "message"].map(|field| text(&check[field]));
            format!("{} is {state}{}{message}", quoted(name), if message.is_empty() { "" } else { ": " })
        };
        let summary = format!("has quota in the queue {queue}, and waits for the admission check {names}");
        (Some(Wait::AdmissionCheck), Diagnosis::of(Cause::Gated, summary, checks.map(state)))
    } else if let Some(proof) = proof {
        (None, proof)
    } else if workload["spec"]["active"] == false {
        let detail = "Kueue ignores it until spec.active of its Workload is set to true.";
        waits(Some(Wait::Activation), format!("is deactivated in the queue {queue}"), Some(detail))
    } else if says(&["unavailable in ClusterQueue"])
        || is_queue_held.is_none() && says(&["ClusterQueue selector", "doesn't exist"])
    {
        (None, Diagnosis::of(Cause::Never, format!("can never run: {NEVER}"), []))
    } else if is_queue_held == Some(true) || says(&["is stopped"]) {
        let detail = "It admits nothing until an admin removes its stopPolicy.";
        waits(Some(Wait::HeldQueue), format!("waits, because the queue {queue} is held"), Some(detail))
    } else if says(&["is inactive"]) {
        let detail = "The queue is held, or one of its flavors or admission checks is missing. Ask an admin.";
        waits(Some(Wait::HeldQueue), format!("waits, because the queue {queue} is not active"), Some(detail))
    } else if says(&["unused quota"])
        || is_queue_held.is_some() && !says(&["couldn't assign", "validation", "LimitRange"])
    {
        waits(Some(Wait::Quota), format!("waits for quota in the queue {queue}"), None)
    } else {
        waits(None, format!("is not admitted by the queue {queue}, and gpuvet cannot tell if waiting will help"), None)
    }
}

/// Kueue's Workload objects for it. A LeaderWorkerSet has several, and the Pods of a group share one.
fn workloads_of<'v>(stored: &Stored, all: &'v [Value]) -> Vec<&'v Value> {
    let metadata = &stored.object["metadata"];
    let shared = [PREBUILT_WORKLOAD, POD_GROUP].map(|key| [&metadata["labels"][key], &metadata["annotations"][key]]);
    let shared = shared.as_flattened().iter().find_map(|name| name.as_str());
    let is_its = |workload: &&Value| {
        items(&workload["metadata"]["ownerReferences"]).iter().any(|owner| owner["uid"] == stored.uid())
            || shared.is_some_and(|name| workload["metadata"]["name"] == name)
    };
    all.iter().filter(is_its).collect()
}

fn is_true(workload: &Value, name: &str) -> bool {
    condition(workload, name).is_some_and(|condition| condition["status"] == "True")
}
