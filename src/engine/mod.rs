//! One request in, one verdict out. The webhook, `check` and `audit` all call [`judge`].
//!
//! | The request | Its path |
//! |---|---|
//! | A new Pod | [`pod::mutate`], and then [`pod::validate`] |
//! | A Pod in a file | [`pod::preview`], which is both at once |
//! | A workload, also in a file | [`workload::check`] |
//! | An update | [`restore::patch`] for a Pod, and then [`update::validate`] |

mod checks;
mod object;
mod pod;
mod report;
mod request;
mod restore;
mod subject;
mod update;
mod users;
mod verdict;
mod workload;
mod world;

pub use crate::model::size::MAX_OBJECT_MEMORY;
pub use crate::rules::site::UNKNOWN_USER;
pub use crate::rules::{Author, Diagnostic, Finding, Severity};
pub use object::RequestObject;
pub use request::{Phase, Request, SCALE};
pub use update::rules_for_scale;
pub use users::{OwnersUser, owner_to_read};
pub use verdict::Verdict;
pub use world::World;

use crate::model::reading::Unreadable;
use crate::model::{Budget, Location};
use crate::policy::Policy;
use crate::rules::{Context, Form, RuleSet};
use object::View;
use report::Report;

pub fn judge(world: &World, request: &Request) -> Verdict {
    judge_within(world, request, &Budget::full())
}

pub fn judge_within(world: &World, request: &Request, budget: &Budget) -> Verdict {
    let mut verdict = judge_by_rules(world, request, budget);
    users::record(world, request, &mut verdict.patch);
    verdict
}

fn judge_by_rules(world: &World, request: &Request, budget: &Budget) -> Verdict {
    if !request.is_judged() {
        return Verdict::default();
    }
    // What was done to a Pod has to be kept up whatever the policy says by now.
    if let (Phase::Mutate, "", Some(old)) = (request.phase, request.subresource, request.old_object) {
        return Verdict { patch: restore::patch(request.object.json, old.json), ..Verdict::default() };
    }
    if request.is_exempt(&world.policy) {
        return Verdict::default();
    }
    let rules = &world.rules_for_object(request.namespace, request.object, request.author, request.now);
    let report = match request.old_object {
        Some(old) if request.phase != Phase::Mutate => update::validate(world, rules, request, old, budget),
        _ => review(world, rules, request, budget),
    };
    match report {
        Ok(report) => report.into_verdict(world, request),
        Err(_) if request.old_object.is_some_and(|old| update::is_only_management(request, old)) => Verdict::default(),
        Err(unreadable) => Verdict::unreadable(&unreadable, world.policy.max_mode),
    }
}

/// All that the rules say about the request's object, whether or not its old object had the same faults.
fn review(world: &World, rules: &RuleSet, request: &Request, budget: &Budget) -> Result<Report, Unreadable> {
    let Request { namespace, user, groups, author, object, .. } = *request;
    let (view, mut report) = (object.view.as_ref().map_err(Unreadable::clone)?, Report::new(request));
    let (is_update, is_file) = (request.old_object.is_some(), request.phase == Phase::Offline);
    let subject = subject::of_other(if is_file { Form::Written } else { Form::Admitted });
    let gpu_user = users::of(world, request);
    world.with_rules(rules, object.json, request.now, budget, |cx| {
        let gpu_user = gpu_user.as_ref();
        let cx = &Context { gpu_user, namespace, user, groups, author, is_update, is_file, subject, ..*cx };
        follow_path(view, request, &world.policy, cx, &mut report);
    });
    if budget.required.is_used_up() {
        let cause = "checking it would take more work or memory than one review may use. Split it into smaller objects";
        return Err(Unreadable { path: Default::default(), cause: cause.to_owned() });
    }
    report.is_cut_short = budget.optional.is_used_up();
    Ok(report)
}

fn follow_path(view: &View, request: &Request, policy: &Policy, cx: &Context, report: &mut Report) {
    let (old, whole) = (request.old_object, &report::Target { location: &Location::default(), allows_pending: false });
    match view {
        View::Pod(pod) => {
            let subject = subject::of_pod(pod, cx.subject.form, cx.author, Some(cx.user), policy);
            let (cx, target) = (&Context { subject, ..*cx }, &whole.within(&pod.metadata));
            match (request.phase, old.and_then(RequestObject::pod)) {
                (Phase::Mutate, None) => pod::mutate(pod, cx, target, report),
                (Phase::Mutate, Some(old)) => pod::mutate_debug_containers(pod, old, cx, target, report),
                (Phase::Validate, old) => pod::validate(pod, old, cx, target, report),
                (Phase::Offline, _) => pod::preview(pod, cx, target, report),
            }
        }
        View::Workload(kind, tree) => {
            workload::check(kind, tree, old.and_then(RequestObject::workload), policy, cx, report)
        }
        View::Claim(claim) => checks::volume_claim(claim, cx, whole, report),
        View::EnvSource(source) => {
            let old = old.and_then(RequestObject::env_source);
            report.run(cx, whole, |rule, notes| rule.check_env_source(source, old, cx, notes));
        }
        View::Reservation(_, reservation) => {
            report.run(cx, whole, |rule, notes| rule.check_reservation(reservation, cx, notes));
        }
        View::Other => {}
    }
}

#[cfg(test)]
mod tests;
