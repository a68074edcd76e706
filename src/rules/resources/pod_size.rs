use schemars::JsonSchema;
use serde::Deserialize;

use crate::model::names::{CPU, MEMORY};
use crate::model::wording::{listed, quoted};
use crate::model::{Class, Path, Pod, Quantity, Taint};
use crate::placement::Needs;
use crate::rules::settings::{PerClass, Resource, check_amount};
use crate::rules::{Context, Descriptor, Mode, Notes, Rule, SettingError, Subject};

pub static RULE: Descriptor =
    Descriptor::new::<PodSize>("pod-size", Mode::Enforce, include_str!("pod_size.md")).warning_for_controllers();

#[derive(Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct PodSize(PerClass<Caps>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Caps {
    /// The most whole GPUs that one pod may have.
    gpus: Option<u32>,
    cpu: Option<Quantity>,
    memory: Option<Quantity>,
}

const GPUS: &str = "GPUs";

impl Caps {
    fn of(&self, what: &str) -> Option<Quantity> {
        match what {
            GPUS => self.gpus.map(|count| Quantity::whole(count.into())),
            CPU => self.cpu,
            MEMORY => self.memory,
            _ => None,
        }
    }
}

impl Rule for PodSize {
    fn is_configured(&self) -> bool {
        self.0.iter().next().is_some()
    }

    fn check_settings(&self) -> Result<(), SettingError> {
        for (class, caps) in self.0.iter() {
            for (resource, cap) in [(Resource::Cpu, caps.cpu), (Resource::Memory, caps.memory)] {
                let checked = cap.map_or(Ok(()), |cap| check_amount(resource, cap));
                checked.map_err(|problem| SettingError::new(Path::of(class).key(resource.name()), problem))?;
            }
        }
        Ok(())
    }

    fn check_pod(&self, pod: &Pod, cx: &Context, notes: &mut Notes) {
        let Some(caps) = self.0.of(&cx.subject) else { return };
        if caps.gpus.is_some() {
            notes.stale_inputs.extend(cx.uncached_device_claims(pod));
        }
        for (what, size) in [(GPUS, cx.whole_gpus(pod)), (CPU, pod.size(CPU)), (MEMORY, pod.size(MEMORY))] {
            let Some(cap) = caps.of(what).filter(|cap| size > *cap) else { continue };
            let who = match cx.subject.class {
                _ if cx.subject.is_notebook() => "a notebook",
                Class::Bare => "a bare Pod",
                Class::Batch => "a pod of a batch job",
                Class::Service => "a pod of a long-running workload",
            };
            let advice = self.advice(pod, what, size, cx);
            let instead = if cap.is_positive() { format!("Ask for at most {cap}") } else { without_whole_gpus(cx) };
            let problem = format!("the pod asks for {size} {what}, and {who} may have {cap}");
            let identity = if what == GPUS { format!("{what} {}", cx.device_claim_names(pod)) } else { what.into() };
            let finding = notes.report(Path::of("spec.containers"), problem, format!("{instead}{advice}."));
            finding.identified_by(identity).measuring(size);
        }
    }
}

impl PodSize {
    pub fn cap(&self, subject: &Subject, resource: Resource) -> Option<Quantity> {
        self.0.of(subject)?.of(resource.name())
    }

    fn advice(&self, pod: &Pod, what: &str, size: Quantity, cx: &Context) -> String {
        let job_cap = self.0.batch.as_ref().and_then(|caps| caps.of(what));
        let mut advice = match job_cap {
            _ if cx.subject.is_notebook() => String::new(),
            Some(cap) if size <= cap => format!(", or run it as a Job, which may have {cap}"),
            Some(_) => String::new(),
            None => ", or run it as a Job".to_owned(),
        };
        let looks_like_operator = pod.metadata.controller().is_some() && cx.user.starts_with("system:serviceaccount:");
        if cx.subject.class == Class::Bare && looks_like_operator {
            advice += &format!(". If {} is an operator, the policy's controllers should list it", quoted(cx.user));
        }
        advice
    }
}

/// Names the slices that need no reservation that the namespace lacks, on nodes that are not reserved for others.
fn without_whole_gpus(cx: &Context) -> String {
    let is_usable = |slice: &&str| {
        let grants = cx.rules.shared.gpu_toleration.if_on().map(|rule| rule.for_resources([*slice].into_iter()));
        let is_closed = |taint: &Taint| {
            cx.rules.shared.reserved_taints.if_on().is_some_and(|rule| rule.reserves(taint))
                && !grants.iter().flatten().any(|grant| grant.tolerates(taint))
        };
        let any_pod = Pod::default();
        let needs = Needs::only(vec![(slice, Quantity::ONE)], &any_pod, cx.scope(), |taint| !is_closed(taint));
        needs.are_met() && cx.rules.shared.gpu_reservation.if_on().is_none_or(|rule| rule.allows(slice, cx))
    };
    let slices =
        cx.fleet.resources().map(|(name, _)| name).filter(|name| cx.gpus.is_slice(name) && cx.gpus.is_gpu(name));
    match listed(slices.filter(is_usable).take(3), "or") {
        slices if slices.is_empty() => "Remove the GPU request".to_owned(),
        slices => format!("Request a slice instead: {slices}"),
    }
}
