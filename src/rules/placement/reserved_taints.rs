use schemars::JsonSchema;
use serde::Deserialize;

use super::qualification::Qualification;
use crate::cluster::{Kind, Reservation};
use crate::model::names::is_qualified_name;
use crate::model::wording::{listed, quoted};
use crate::model::{Effect, Json, Path, Pod, Taint, Toleration, items};
use crate::rules::gpu::gpu_reservation::used_by;
use crate::rules::{Context, Descriptor, Diagnostic, Form, Grant, Mode, Notes, Rule, SettingError, Subject, Weight};

pub static RULE: Descriptor =
    Descriptor::new::<ReservedTaints>("reserved-taints", Mode::Enforce, include_str!("reserved_taints.md"))
        .warning_for_controllers();

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ReservedTaints {
    /// The taint keys that a pod may tolerate only if it qualifies.
    keys: Vec<String>,
}

impl Rule for ReservedTaints {
    fn is_configured(&self) -> bool {
        !self.keys.is_empty()
    }

    fn check_settings(&self) -> Result<(), SettingError> {
        match self.keys.iter().position(|key| !is_qualified_name(key)) {
            Some(at) => {
                Err(SettingError::new(Path::of("keys").index(at), "write a taint's key alone, without value or effect"))
            }
            None => Ok(()),
        }
    }

    fn check_pod(&self, pod: &Pod, cx: &Context, notes: &mut Notes) {
        let opens_any = |toleration: &Toleration| self.keys.iter().any(|key| opens(toleration, key, cx));
        if pod.spec.node_name.is_empty() && !pod.spec.tolerations.iter().any(opens_any) {
            return;
        }
        // A template's pods will get what holds when they are made, not what a coming reservation gives it now.
        let granted =
            Context { subject: Subject { form: Form::Admitted, ..cx.subject }, ..*cx }.granted_tolerations(pod);
        let own = Vec::from_iter(used_by(pod, cx));
        let mut faults = self.unqualified_tolerations(pod, &granted, &own, cx);
        faults.extend(self.unqualified_node(pod, &granted, &own, cx));

        let needs_reservation = cx.rules.shared.gpu_reservation.if_on().is_some_and(|rule| rule.applies_to(pod));
        if needs_reservation && !faults.is_empty() && !cx.cluster.reservations.is_complete() {
            return notes.unknown.push(Kind::Reservation.all());
        }
        let may_be_reserved =
            needs_reservation || cx.cluster.reservations.is_complete() && pod.extended_resources().next().is_some();
        for mut fault in faults {
            fault.unless_stale(may_be_reserved.then(|| Kind::Reservation.all()));
            notes.diagnostics.push(fault);
        }
    }
}

impl ReservedTaints {
    pub fn reserves(&self, taint: &Taint) -> bool {
        self.keys.iter().any(|key| **key == *taint.key)
    }

    fn unqualified_tolerations(
        &self,
        pod: &Pod,
        granted: &[Grant],
        own: &[&Reservation],
        cx: &Context,
    ) -> Vec<Diagnostic> {
        let written = match cx.history.written {
            Json::Tree(template) => items(&template["spec"]["tolerations"]).len(),
            Json::Text(_) => pod.spec.tolerations.len(),
        };
        let fault = |(index, held): (usize, &Toleration)| {
            let qualifies = |key: &str| granted.iter().any(|grant| grant.key == key && allows(grant, held));
            let keys: Vec<&String> = self.keys.iter().filter(|key| opens(held, key, cx) && !qualifies(key)).collect();
            let key = keys.first()?.as_str();
            let identity = Some(held.to_string());
            let gives = |grant: &Toleration| grant.key == key && held.key == key && allows(grant, held);
            // Only gpuvet's own copy of a template gets the tolerations of a coming reservation.
            if cx.subject.form == Form::Template && index >= written && own_reservation(own, gives, cx).is_some() {
                return None;
            }
            let class = cx.cluster.runtime_classes.get(&pod.spec.runtime_class_name);
            let path = || Path::of("spec.tolerations").index(index);
            let fault = if class.is_some_and(|class| class.tolerations.contains(held)) {
                let name = quoted(&pod.spec.runtime_class_name);
                let problem = format!(
                    "the RuntimeClass {name} tolerates the reserved taint {key}, which the pod does not qualify for"
                );
                let advice = "Use another RuntimeClass, or ask your admin.";
                Diagnostic::new(Path::of("spec.runtimeClassName"), problem, advice)
            } else if held.key.is_empty() {
                let keys = listed(&keys, "and");
                let problem = format!("this tolerates every taint, {keys} too, which the pod does not qualify for");
                Diagnostic::new(path(), problem, "Name the taints it needs.")
            } else if let Some(grant) = granted.iter().find(|grant| grant.key == key) {
                let problem = format!("this tolerates more of the reserved taint {key} than the pod qualifies for");
                Diagnostic::new(path(), problem, format!("Write {grant}, or remove it."))
            } else {
                let overlaps = |grant: &Toleration| {
                    grant.key == key && (grant.covers_values_of(held) || held.covers_values_of(grant))
                };
                let who = Qualification::of(cx, overlaps).map_or_else(String::new, |it| format!(" {}", it.who()));
                let advice = "Remove the toleration: pods that qualify get it by themselves.";
                Diagnostic::new(path(), format!("nodes tainted {key} are reserved{who}"), advice)
            };
            Some(weighed(Diagnostic { identity, ..fault }, own, gives, cx))
        };
        pod.spec.tolerations.iter().enumerate().filter_map(fault).collect()
    }

    fn unqualified_node(&self, pod: &Pod, granted: &[Grant], own: &[&Reservation], cx: &Context) -> Option<Diagnostic> {
        let node = cx.fleet.live_node(&pod.spec.node_name)?;
        let is_closed = |taint: &&Taint| self.reserves(taint) && !granted.iter().any(|grant| grant.tolerates(taint));
        let taint = node.taints.iter().find(is_closed)?;
        let who =
            Qualification::of(cx, |it| it.tolerates(taint)).map_or_else(String::new, |it| format!(" {}", it.who()));
        let name = quoted(&node.name);
        let problem = format!("node {name} is reserved{who} by the taint {taint}");
        let finding = Diagnostic::new(Path::of("spec.nodeName"), problem, "Remove nodeName, or name another node.");
        Some(weighed(Diagnostic { identity: Some(name), ..finding }, own, |grant| grant.tolerates(taint), cx))
    }
}

/// A reservation that would give the pod such a toleration at another time.
fn own_reservation<'c>(
    own: &[&'c Reservation],
    gives: impl Fn(&Toleration) -> bool,
    cx: &Context,
) -> Option<&'c Reservation> {
    let own = own.iter().copied().filter(|reservation| reservation.tolerations.iter().any(&gives));
    own.min_by_key(|reservation| (reservation.start < cx.now, reservation.start.duration_since(cx.now).abs()))
}

/// A controller's pod is trusted since its template was checked, but that says nothing about a reservation's window.
fn weighed(
    mut fault: Diagnostic,
    own: &[&Reservation],
    gives: impl Fn(&Toleration) -> bool,
    cx: &Context,
) -> Diagnostic {
    if let Some(Reservation { start, end, .. }) = own_reservation(own, &gives, cx) {
        fault.problem = format!("these nodes are reserved for this namespace only from {start:.0} to {end:.0}");
        if cx.subject.form == Form::Template {
            (fault.weight, fault.advice) = (Weight::Advice, "At other times, its pods are refused.".to_owned());
        }
        fault.binds_controllers = true;
    } else if cx.subject.queueing.is_kueue() && cx.subject.is_derived {
        // The workload was judged without it, so the queue added it.
        fault.weight = Weight::Advice;
    } else {
        fault.binds_controllers = matches!(Qualification::of(cx, gives), Some(Qualification::Reservation));
    }
    fault
}

fn opens(toleration: &Toleration, key: &str, cx: &Context) -> bool {
    if !toleration.key.is_empty() {
        return toleration.key == key;
    }
    // Many charts tolerate every NoExecute taint, which opens no node that NoSchedule keeps closed.
    toleration.effect.is_empty()
        || toleration.effect == Effect::NoSchedule.name()
        || cx.fleet.taints().any(|(taint, _)| *taint.key == *key && toleration.tolerates(taint))
}

/// Leaving the effect out is common and opens no other value, so it is allowed.
fn allows(grant: &Toleration, held: &Toleration) -> bool {
    grant.covers_values_of(held) && (grant.effect.is_empty() || held.effect.is_empty() || *grant.effect == *held.effect)
}
