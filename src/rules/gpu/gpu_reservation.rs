use std::collections::BTreeSet;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{reservation_names, reserved_nodes};
use crate::cluster::{Kind, Reservation};
use crate::model::{Globs, Path, Pod};
use crate::rules::placement::{add_tolerations, avoid};
use crate::rules::resources::time_limit::TimeLimit;
use crate::rules::restore::Restore;
use crate::rules::{Context, Descriptor, Edit, Form, Grant, Mode, Notes, Rule, Weight, settings};

pub static RULE: Descriptor =
    Descriptor::new::<GpuReservationRule>("gpu-reservation", Mode::Enforce, include_str!("gpu_reservation.md"));

/// The API server may call again within one request, when a little less of the reservation is left.
const REINVOCATION_SECONDS: i64 = 60;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct GpuReservationRule {
    /// The resources that need a reservation. Globs.
    #[schemars(with = "Vec<String>")]
    pub resources: Globs,
    /// Whether a pod's deadline is lowered to the end of the reservation that it uses.
    #[serde(deserialize_with = "settings::flag")]
    #[schemars(with = "bool")]
    end_pods_with_window: bool,
}

impl GpuReservationRule {
    pub fn applies_to(&self, pod: &Pod) -> bool {
        pod.extended_resources().any(|resource| self.resources.matches(resource))
    }

    /// Whether the namespace may request this resource now.
    pub fn allows(&self, resource: &str, cx: &Context) -> bool {
        !self.resources.matches(resource)
            || reservations(cx, resource).any(|reservation| reservation.is_current(cx.now))
    }

    /// On most clusters it is not.
    fn is_in_use(&self, cx: &Context) -> bool {
        !self.resources.is_empty() || cx.cluster.count(Kind::Reservation) > 0
    }

    fn needed_by<'p>(&self, pod: &'p Pod) -> BTreeSet<&'p str> {
        pod.extended_resources().filter(|resource| self.resources.matches(resource)).collect()
    }

    fn set_deadline(&self, pod: &Pod, cx: &Context, notes: &mut Notes) {
        // A reservation of a resource that needs none gives a pod nothing but its nodes and tolerations.
        let matters = |reservation: &&Reservation| {
            let has_nodes = !reservation.nodes.is_empty() || !reservation.tolerations.is_empty();
            self.resources.matches(&reservation.resource)
                || has_nodes && reserved_nodes::is_within_reach(reservation, pod, cx)
        };
        let current = used_by(pod, cx).filter(|it| it.is_current(cx.now)).filter(matters);
        let Some(end) = current.map(|reservation| joined_end(reservation, cx)).min() else { return };
        let seconds = end.duration_since(cx.now).as_secs().clamp(1, i32::MAX.into());
        let time_limit = cx.rules.shared.time_limit.if_at_least(Mode::Enforce);
        if time_limit.and_then(|rule| rule.lifetime(pod, cx)).is_some_and(|limit| limit.seconds <= seconds) {
            return;
        }
        let is_applied = pod.metadata.has_applied(RULE.id);
        match pod.spec.active_deadline_seconds {
            None => notes.add(Edit::SetDeadline { seconds }),
            Some(asked) if asked > seconds + if is_applied { REINVOCATION_SECONDS } else { 0 } => {
                notes.rewrite(Edit::SetDeadline { seconds }, format!("the pod's reservation ends at {end:.0}"));
            }
            Some(_) => {}
        }
    }
}

/// The namespace's reservations of the resources that the pod requests, at any time.
pub fn used_by<'c>(pod: &Pod, cx: &Context<'c>) -> impl Iterator<Item = &'c Reservation> {
    let all = cx.cluster.reservations.iter().map(|(_, reservation)| reservation);
    all.filter(move |reservation| {
        reservation.is_for(cx.namespace, &reservation.resource)
            && pod.extended_resources().any(|asked| asked == reservation.resource)
    })
}

/// While the watch is broken, the reservation that a pod uses may have been deleted.
fn confirm_if_stale(pod: &Pod, cx: &Context, notes: &mut Notes) {
    if cx.cluster.reservations.is_stale() && used_by(pod, cx).next().is_some() {
        notes.stale_inputs.push(Kind::Reservation.all());
    }
}

/// A reservation that begins before another has ended extends it.
fn joined_end(reservation: &Reservation, cx: &Context) -> Timestamp {
    let mut all: Vec<_> = reservations(cx, &reservation.resource).collect();
    all.sort_by_key(|it| it.start);
    all.iter().fold(reservation.end, |end, next| if next.start <= end { end.max(next.end) } else { end })
}

fn reservations<'c>(cx: &Context<'c>, resource: &str) -> impl Iterator<Item = &'c Reservation> {
    let all = cx.cluster.reservations.iter().map(|(_, reservation)| reservation);
    all.filter(move |reservation| reservation.is_for(cx.namespace, resource))
}

impl Rule for GpuReservationRule {
    /// A workload may wait for a reservation that has yet to begin.
    fn grants<'r>(&'r self, pod: &Pod, cx: &Context<'r>) -> Vec<Grant<'r>> {
        let counts = |reservation: &&Reservation| {
            reservation.is_current(cx.now) || cx.subject.form == Form::Template && reservation.start > cx.now
        };
        used_by(pod, cx).filter(counts).flat_map(|reservation| &reservation.tolerations).map(Grant::Borrowed).collect()
    }

    fn mutate(&self, pod: &Pod, cx: &Context, notes: &mut Notes) {
        if !self.is_in_use(cx) {
            return;
        }
        // A reservation made a moment ago would admit the pod later on, by then without its tolerations.
        if !pod.extended_resources().all(|resource| self.allows(resource, cx)) {
            notes.stale_inputs.push(Kind::Reservation.all());
        }
        confirm_if_stale(pod, cx, notes);
        add_tolerations(pod, self.grants(pod, cx), notes);
        reserved_nodes::mutate(pod, cx, notes);
        if self.end_pods_with_window {
            self.set_deadline(pod, cx, notes);
        }
    }

    fn check_reservation(&self, reservation: &Reservation, cx: &Context, notes: &mut Notes) {
        reservation_names::check(reservation, cx, notes);
        reserved_nodes::check_overlaps(reservation, cx, notes);
    }

    fn check_pod(&self, pod: &Pod, cx: &Context, notes: &mut Notes) {
        if !self.is_in_use(cx) {
            return;
        }
        reserved_nodes::check_pod(pod, cx, notes);
        confirm_if_stale(pod, cx, notes);
        for resource in self.needed_by(pod) {
            if self.allows(resource, cx) {
                continue;
            }
            if !cx.cluster.reservations.is_complete() {
                return notes.unknown.push(Kind::Reservation.all());
            }
            let next = reservations(cx, resource).filter(|it| it.start > cx.now).min_by_key(|it| it.start);
            let last = reservations(cx, resource).max_by_key(|it| it.end);
            let may_wait = next.is_some() && cx.subject.form == Form::Template;
            let (state, advice) = match (next, last) {
                (Some(it), _) if may_wait => (format!("the next is {}", window(it)), "Pods are refused until then."),
                (Some(it), _) => (format!("the next is {}", window(it)), "Apply this then, or as a Job now."),
                (None, Some(it)) => (format!("the last was {}", window(it)), "Ask for a new one, or use another GPU."),
                (None, None) => ("it has none".to_owned(), "Ask for a GpuReservation, or use another GPU."),
            };
            let asking = pod.containers().find(|(_, container)| container.resources.mentions(resource));
            let path = asking.map_or_else(|| Path::of("spec"), |(slot, _)| slot.path().key("resources"));
            notes
                .report(path, format!("{resource} needs a current reservation for this namespace; {state}"), advice)
                .weigh(if may_wait { Weight::Advice } else { Weight::Violation })
                .identified_by(resource)
                .measuring(pod.size(resource))
                .unless_stale([Kind::Reservation.all()]);
        }
    }

    fn restore(pod: &mut Restore) {
        pod.tolerations();
        avoid::restore(pod);
        TimeLimit::restore(pod);
    }

    fn find_overruns(&self, pod: &Pod, cx: &Context, notes: &mut Notes) {
        reserved_nodes::find_overrun(pod, cx, notes);
        for resource in self.needed_by(pod) {
            if !cx.cluster.reservations.is_complete() {
                return notes.unknown.push(Kind::Reservation.all());
            }
            if !self.allows(resource, cx) {
                let problem = match reservations(cx, resource).map(|it| it.end).filter(|end| *end <= cx.now).max() {
                    Some(end) => format!("still holds {resource}, whose reservation ended at {end:.0}"),
                    None => format!("holds {resource} without a current reservation"),
                };
                notes.report(Path::of("spec"), problem, "");
            }
        }
    }
}

fn window(reservation: &Reservation) -> String {
    format!("from {:.0} to {:.0}", reservation.start, reservation.end)
}
