use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::cluster::{ActivityQuery, GpuActivity, Holder, Key, Kind, Node, PodFact, key_of, split_key};
use crate::model::wording::{counted, listed, quoted};
use crate::model::{Class, NVIDIA, Path, Pod, Quantity, Workload};
use crate::rules::settings::TimeSpan;
use crate::rules::{Author, Context, Descriptor, Form, GpuCount, GpuCounter, Mode, Notes, Rule, SettingError};

pub static RULE: Descriptor =
    Descriptor::new::<IdleGpus>("idle-gpus", Mode::Warn, include_str!("idle_gpus.md")).about_feasibility();

const MAX_PODS_NAMED: usize = 3;

#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct IdleGpus {
    /// How long a pod's GPUs must have been idle: 1h unless set.
    window: TimeSpan,
    /// The utilization that no reading may reach: 1% unless set.
    below: Percent,
    /// How many idle GPUs a user or a namespace may hold.
    allowed: u32,
    /// PromQL for the utilization of each pod's GPUs in percent, in place of the exporters' usual metrics.
    query: Option<String>,
}

/// A percentage such as 5 or 0.5%.
#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "Value")]
#[schemars(with = "Value")]
struct Percent(f64);

/// What the metrics say about one pod.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Utilization {
    /// With its highest reading in percent.
    Idle(f64),
    /// It has readings, and they do not prove that it is idle.
    NotIdle,
    Unknown,
}

/// The rule's settings, with Prometheus' answer for them.
pub struct IdleTest<'a> {
    rule: &'a IdleGpus,
    activity: &'a GpuActivity,
    cx: Context<'a>,
}

impl Default for IdleGpus {
    fn default() -> Self {
        Self {
            window: TimeSpan { seconds: 3600, written: "1h".to_owned() },
            below: Percent(1.0),
            allowed: 0,
            query: None,
        }
    }
}

impl TryFrom<Value> for Percent {
    type Error = &'static str;

    fn try_from(written: Value) -> Result<Self, Self::Error> {
        let number = written.as_f64().or_else(|| written.as_str()?.trim_end_matches('%').trim().parse().ok());
        number.filter(|number| *number > 0.0 && *number <= 100.0).map(Self).ok_or("must be over 0% and at most 100%")
    }
}

impl Rule for IdleGpus {
    fn check_settings(&self) -> Result<(), SettingError> {
        if !(10..=7 * 24 * 3600).contains(&self.window.seconds) {
            return Err(SettingError::new(Path::of("window"), "must be from 10s to 7d"));
        }
        match self.query.as_deref().map(str::trim) {
            Some("") => Err(SettingError::new(Path::of("query"), "is empty. Leave it out for the usual metrics")),
            _ => Ok(()),
        }
    }

    fn check_pod(&self, pod: &Pod, cx: &Context, notes: &mut Notes) {
        // Spark's driver replaces the executors that it loses.
        let is_executor =
            cx.subject.class == Class::Batch && pod.metadata.controller().is_some_and(|it| it.kind == "Pod");
        if cx.subject.form != Form::Template && !cx.is_update && !is_executor {
            self.check(|| gpus_of(pod, cx), cx, notes);
        }
    }

    fn check_workload(&self, workload: &Workload, cx: &Context, notes: &mut Notes) {
        if !cx.is_update || cx.author == Author::User {
            let each =
                workload.pod_sets.iter().map(|set| gpus_of(&set.pod, cx).saturating_mul(set.replicas.count.into()));
            self.check(|| each.fold(0, u64::saturating_add), cx, notes);
        }
    }
}

impl IdleGpus {
    pub fn query(&self) -> ActivityQuery {
        ActivityQuery { window: Duration::from_secs(self.window.seconds.unsigned_abs()), promql: self.query.clone() }
    }

    /// Nothing unless Prometheus has answered recently.
    pub fn test<'a>(&'a self, cx: &Context<'a>) -> Option<IdleTest<'a>> {
        Some(IdleTest { rule: self, activity: cx.cluster.activity(&self.query(), cx.now)?, cx: *cx })
    }

    fn check(&self, gpus_asked: impl FnOnce() -> u64, cx: &Context, notes: &mut Notes) {
        // What a controller makes for a workload is not more work, and may be a replacement.
        let is_new_work = cx.author != Author::Kubernetes && !cx.subject.has_workload_owner && !cx.subject.is_derived;
        let Some(test) = self.test(cx).filter(|_| is_new_work) else { return };
        let asked @ 1.. = gpus_asked() else { return };
        let holder =
            cx.gpu_user.map_or_else(|| Holder::Namespace(cx.namespace.into()), |user| Holder::User(user.clone()));
        let (mut counter, mut total, mut here) = (GpuCounter::new(cx), 0, Vec::new());
        for (key, pod) in holder.pods(cx.cluster) {
            let held = counter.count(key, pod);
            if let Utilization::Idle(peak) = test.of(key, pod, held) {
                let (namespace, name) = split_key(key);
                total += held.devices();
                here.extend((namespace == cx.namespace).then_some((held.devices(), name, peak)));
            }
        }
        if total <= u64::from(self.allowed) {
            return;
        }
        here.sort_by_key(|(gpus, ..)| Reverse(*gpus));
        here.truncate(MAX_PODS_NAMED);
        let (mut parts, mut rest) = (Vec::new(), total);
        for (gpus, name, peak) in &here {
            parts.push(format!("{gpus} in pod {} (at most {peak:.1}% busy)", quoted(name)));
            rest -= gpus;
        }
        if rest > 0 {
            parts.push(format!("{rest} in other {}", if here.len() < MAX_PODS_NAMED { "namespaces" } else { "pods" }));
        }
        let ((who, holds), gpus) = (cx.as_subject(&holder), counted(total as usize, "GPU"));
        let allowance = if self.allowed > 0 { format!(", and may hold {}", self.allowed) } else { String::new() };
        let problem =
            format!("{who} {holds} {gpus} left idle for {}{allowance}: {}", self.window.written, listed(&parts, "and"));
        notes
            .report(Path::of("spec"), problem, "Stop what is idle before you start more GPU work.")
            .identified_by("")
            .measuring(Quantity::of_count(asked))
            .unless_stale(here.iter().map(|(_, name, _)| Kind::Pod.named(name)));
    }
}

impl<'a> Context<'a> {
    /// By the settings of this namespace, whatever the rule's mode.
    pub fn idle_test(&self) -> Option<IdleTest<'a>> {
        self.rules.shared.idle_gpus.written.test(self)
    }
}

impl IdleTest<'_> {
    /// `held` is what the pod holds.
    pub fn of(&self, key: &str, pod: &PodFact, held: GpuCount) -> Utilization {
        let Some(activity) = self.activity.pods.get(key).filter(|_| !held.is_zero() && !self.may_share_gpus(pod))
        else {
            return Utilization::Unknown;
        };
        let is_idle = self.ran_throughout(pod) && activity.gpus >= held.devices() && activity.peak < self.rule.below.0;
        if is_idle { Utilization::Idle(activity.peak) } else { Utilization::NotIdle }
    }

    /// What follows "This pod", if it is idle.
    pub fn describe(&self, key: &str) -> Option<String> {
        let pod = self.cx.cluster.pods.get(key)?;
        let held = GpuCounter::new(&self.cx).count(key, pod);
        let Utilization::Idle(peak) = self.of(key, pod, held) else { return None };
        let (gpus, window) = (counted(held.devices() as usize, "GPU"), &self.rule.window.written);
        Some(format!("holds {gpus} that nobody else can use, at most {peak:.1}% busy in the last {window}"))
    }

    /// Tells of the resources whose pods should have readings by now, and that dcgm-exporter does not know by itself.
    pub fn note_on_renamed_gpus(&self) -> Option<String> {
        let has_no_data = |(key, pod): &(&Key, &PodFact)| {
            !self.activity.pods.contains_key(*key) && self.ran_throughout(pod) && !self.may_share_gpus(pod)
        };
        let is_renamed = |name: &&str| {
            let suffix = name.strip_prefix(NVIDIA.domain);
            suffix.is_some_and(|suffix| suffix != "gpu" && !suffix.starts_with("mig-")) && self.cx.gpus.is_gpu(name)
        };
        let pods = self.cx.cluster.pods.index().with_devices().filter(has_no_data);
        let names: BTreeSet<&str> =
            pods.flat_map(|(_, pod)| &pod.shape.requests).map(|(name, _)| &**name).filter(is_renamed).collect();
        (!names.is_empty()).then(|| {
            let names = listed(names, "and");
            format!("Prometheus has no readings for pods with {names}. Name such resources in dcgm-exporter's NVIDIA_RESOURCE_NAMES.")
        })
    }

    fn ran_throughout(&self, pod: &PodFact) -> bool {
        let seconds = |since| self.activity.asked_at.duration_since(since).as_secs();
        pod.running_since().is_some_and(|since| seconds(since) >= self.rule.window.seconds)
    }

    /// The exporter gives the reading of a shared GPU to one of its pods, or to all of them.
    fn may_share_gpus(&self, pod: &PodFact) -> bool {
        pod.shape.kai_devices.is_positive()
            || pod.shape.requests.iter().any(|(name, _)| name.ends_with(".shared"))
            || pod.node().and_then(|name| self.cx.fleet.live_node(name)).is_none_or(shares_gpus)
    }
}

/// By the labels of NVIDIA's GPU feature discovery, or of GKE.
fn shares_gpus(node: &Node) -> bool {
    node.labels.entries().any(|(key, value)| match key.strip_prefix(NVIDIA.domain) {
        _ if key.ends_with("sharing-strategy") => !matches!(&**value, "" | "none"),
        Some(name) if name.ends_with(".replicas") => value.parse::<u32>().is_ok_and(|replicas| replicas > 1),
        Some(name) => name.ends_with(".product") && value.ends_with("-SHARED"),
        None => false,
    })
}

fn gpus_of(pod: &Pod, cx: &Context) -> u64 {
    GpuCounter::new(cx).count(&key_of(cx.namespace, &pod.metadata.name), &PodFact::of(pod)).devices()
}
