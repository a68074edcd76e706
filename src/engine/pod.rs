//! The paths of a Pod.

use std::borrow::Cow;

use super::report::{Report, Target};
use super::{checks, update};
use crate::model::names::APPLIED_ANNOTATION;
use crate::model::{Pod, Role};
use crate::rules::{self, Context, Draft, Edit, Mode, PodMap};

/// /mutate: the enforced rules patch a new Pod.
pub fn mutate(pod: &Pod, cx: &Context, target: &Target, report: &mut Report) {
    let mut draft = Draft::new(Cow::Borrowed(pod), cx.object, true, cx);
    report.add(draft.mutate(cx.rules.active.iter().filter(|active| active.mode == Mode::Enforce), cx), target);
    record_applied(&mut draft, cx);
    report.add_patch(&mut draft.history, target.location);
}

/// /mutate: a running pod can change in its new debug containers alone.
pub fn mutate_debug_containers(pod: &Pod, old: &Pod, cx: &Context, target: &Target, report: &mut Report) {
    let first_new = old.spec.ephemeral_containers.len();
    let is_possible =
        |edit: &Edit| edit.container().is_some_and(|slot| slot.role == Role::Debug && slot.index >= first_new);
    let mut draft = Draft::new(Cow::Borrowed(pod), cx.object, true, cx);
    let enforced = cx.rules.active.iter().filter(|active| active.mode == Mode::Enforce);
    let mut outputs = draft.mutate_where(enforced, is_possible, cx);
    // What an image needs could only change the pod as a whole.
    outputs.iter_mut().for_each(|output| output.notes.images.clear());
    report.add(outputs, target);
    report.add_patch(&mut draft.history, target.location);
}

/// /validate: the Pod is complete. The rules that are not enforced say what they would change, and then all check it.
pub fn validate<'v>(pod: &Pod<'v>, old: Option<&Pod<'v>>, cx: &Context, target: &Target, report: &mut Report) {
    let mut draft = Draft::new(Cow::Borrowed(pod), cx.object, false, cx);
    if let Some(old) = old.filter(|_| update::is_by_controller(cx)) {
        update::keep_placement(draft.pod.to_mut(), old);
    }
    let with_history = draft.context(cx);
    for active in cx.rules.active.iter().filter(|active| active.mode == Mode::Enforce) {
        active.rule.recall(&draft.pod, &with_history);
    }
    report.add(draft.mutate(cx.rules.active.iter().filter(|active| active.mode != Mode::Enforce), cx), target);
    checks::pod(&draft.pod, &draft.context(cx), target, report);
}

/// A Pod in a file gets the API server's defaults, and then what both webhooks would do.
pub fn preview(pod: &Pod, cx: &Context, target: &Target, report: &mut Report) {
    let mut draft = Draft::new(Cow::Borrowed(pod), cx.object, true, cx);
    draft.apply_defaults(cx);
    report.add(draft.mutate(&cx.rules.active, cx), target);
    record_applied(&mut draft, cx);
    checks::pod(&draft.pod, &draft.context(cx), target, report);
    report.add_patch(&mut draft.history, target.location);
}

/// Lists the rules that changed the Pod in its annotation, beside those of an earlier invocation.
fn record_applied(draft: &mut Draft, cx: &Context) {
    let applied = &draft.history.applied;
    if applied.is_empty() {
        return;
    }
    let all = rules::ALL.iter().copied().chain(cx.rules.site.iter().map(|rule| rule.descriptor)).map(|rule| rule.id);
    let ids = all.filter(|id| applied.contains(id) || draft.pod.metadata.has_applied(id));
    let value = Vec::from_iter(ids).join(",");
    draft.edit(Edit::AddEntry { map: PodMap::Annotations, key: APPLIED_ANNOTATION.to_owned(), value });
}
