//! What is worth an event on a pod: the part of `why`'s answer that Kubernetes does not give itself.

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::Value;

use super::stored::{condition, text};
use super::why::{self, Cause, Inspector, Related};
use super::{Preview, Stored};
use crate::cluster::{PodFact, key_of};
use crate::model::Pod;
use crate::model::wording::clipped;
use crate::rules::{GpuCounter, Mode};

/// The `source.component` of gpuvet's events.
pub const COMPONENT: &str = "gpuvet";
/// Takes the place of a message that has become untrue. An event lives for an hour.
pub const WITHDRAWN: &str = "This no longer applies.";

const UNSCHEDULABLE_FOR: SignedDuration = SignedDuration::from_secs(10);
const HELD_FOR: SignedDuration = SignedDuration::from_mins(10);
/// The limit of the events API.
const MAX_MESSAGE_BYTES: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reason {
    NeverSchedulable,
    WaitingForGpus,
    GpusHeldNotStarted,
    IdleGpus,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Notice {
    pub reason: Reason,
    pub message: String,
}

impl Reason {
    pub fn name(self) -> &'static str {
        match self {
            Self::NeverSchedulable => "NeverSchedulable",
            Self::WaitingForGpus => "WaitingForGpus",
            Self::GpusHeldNotStarted => "GpusHeldNotStarted",
            Self::IdleGpus => "IdleGpus",
        }
    }
}

/// Whether the whole pod is worth reading. This is asked of every pod every few seconds.
pub fn may_get_notice(pod: &PodFact, now: Timestamp) -> bool {
    let is_older = |age| pod.created().is_some_and(|created| now.duration_since(created) >= age);
    match pod.node() {
        None => is_older(UNSCHEDULABLE_FOR),
        Some(_) => pod.running_since().is_none() && pod.has_devices() && is_older(HELD_FOR),
    }
}

pub fn notice(preview: &Preview, stored: &Stored) -> Option<Notice> {
    let (object, pod) = (&stored.object, Pod::deserialize(&stored.object).ok()?);
    let scheduled = condition(object, "PodScheduled").unwrap_or(&Value::Null);
    let has_lasted =
        |since: &Value, time| text(since).parse().is_ok_and(|since| preview.now.duration_since(since) >= time);
    let key = key_of(&stored.namespace, &stored.name);
    let has_gpus = preview.with_pod(&pod, |cx| {
        cx.cluster.pods.get(&key).is_some_and(|fact| !GpuCounter::new(cx).count(&key, fact).is_zero())
    });
    let idleness =
        preview.with_pod(&pod, |cx| cx.rules.shared.idle_gpus.if_at_least(Mode::Warn)?.test(cx)?.describe(&key));
    if let Some(summary) = idleness.filter(|_| !preview.is_exempt(&stored.namespace)) {
        return Some(Notice::new(Reason::IdleGpus, &summary, &["Stop it if its work is done.".to_owned()]));
    }
    if !pod.spec.node_name.is_empty() {
        let since = object["status"].get("startTime").unwrap_or(&scheduled["lastTransitionTime"]);
        let causes = why::containers::obstacles(object);
        return (has_gpus && has_lasted(since, HELD_FOR) && !causes.is_empty()).then(|| {
            Notice::new(Reason::GpusHeldNotStarted, "holds GPUs that nobody else can use, and does not run", &causes)
        });
    }
    // With a nominated node, the scheduler is making room for it.
    if scheduled["reason"] != "Unschedulable"
        || !has_lasted(&scheduled["lastTransitionTime"], UNSCHEDULABLE_FOR)
        || !text(&object["status"]["nominatedNodeName"]).is_empty()
    {
        return None;
    }
    let inspector = Inspector { preview, related: &Related::default(), knows_policy: true };
    let diagnosis = why::pod::diagnose(&inspector, stored).ok()?;
    let reason = match diagnosis.cause {
        Cause::Never => Reason::NeverSchedulable,
        Cause::Busy if has_gpus => Reason::WaitingForGpus,
        _ => return None,
    };
    Some(Notice::new(reason, &diagnosis.summary, &diagnosis.details))
}

impl Notice {
    pub fn new(reason: Reason, summary: &str, details: &[String]) -> Self {
        let mut message = format!("This pod {summary}. {}", details.join(" ")).trim_end().to_owned();
        if message.len() > MAX_MESSAGE_BYTES {
            let kept = message[..message.floor_char_boundary(MAX_MESSAGE_BYTES - '…'.len_utf8())].chars().count();
            message = clipped(&message, kept);
        }
        Self { reason, message }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cluster::{Cluster, Fact, Kind};
    use crate::engine::World;

    #[test]
    fn a_pod_is_told_after_holding_gpus_for_ten_minutes_without_starting() {
        let start: Timestamp = "2027-01-01T00:00:00Z".parse().unwrap();
        let told = |resource: &str, reason: &str, minutes| {
            let pod = json!({
                "metadata": {"namespace": "lab", "name": "p", "creationTimestamp": start},
                "spec": {"nodeName": "n", "containers": [{"name": "main", "resources": {"limits": {resource: "1"}}}]},
                "status": {"startTime": start, "containerStatuses": [{"name": "main", "state": {"waiting": {"reason": reason}}}]},
            });
            let (mut cluster, (key, fact)) = (Cluster::default(), Fact::read(Kind::Pod, &pod.to_string()).unwrap());
            cluster.put(key.clone(), fact);
            let preview =
                Preview::new(World::new(Default::default(), cluster), start + SignedDuration::from_mins(minutes));
            assert_eq!(may_get_notice(preview.world.cluster.pods.get(&key).unwrap(), preview.now), minutes >= 10);
            notice(&preview, &Stored::new("", "Pod", pod)).map(|notice| notice.message)
        };
        let expected = r#"This pod holds GPUs that nobody else can use, and does not run. container "main" is in ImagePullBackOff."#;
        assert_eq!(told("nvidia.com/gpu", "ImagePullBackOff", 10).as_deref(), Some(expected));
        assert_eq!(told("nvidia.com/gpu", "ImagePullBackOff", 9), None);
        assert_eq!(told("nvidia.com/gpu", "PodInitializing", 10), None);
        assert_eq!(told("example.com/fpga", "ImagePullBackOff", 10), None);
    }

    #[test]
    fn a_long_message_is_cut_to_the_limit() {
        let message = Notice::new(Reason::NeverSchedulable, "waits", &["é".repeat(2000)]).message;
        assert!(message.len() <= MAX_MESSAGE_BYTES && message.ends_with("é…"), "{message}");
    }
}
