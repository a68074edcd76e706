//! Finds advice that works. Each fix is tried on a copy of the pod: a node must take it, and no other rule may deny it.

use super::{Fix, Obstacle, RULE};
use crate::model::Pod;
use crate::model::wording::listed;
use crate::rules::{Adviser, Context};

const MAX_STEPS: usize = 3;
const MAX_ALTERNATIVES: usize = 4;
const MAX_TRIALS: usize = 40;

struct Search<'a> {
    adviser: Adviser<'a>,
    trials_left: usize,
}

pub fn advise(pod: &Pod, obstacle: &Obstacle, cx: &Context) -> String {
    let search = |adviser| Search { adviser, trials_left: MAX_TRIALS }.run(pod, obstacle, &[], cx);
    Adviser::new(&RULE, pod, cx).and_then(search).unwrap_or_else(|| obstacle.fallback.clone())
}

impl Search<'_> {
    /// Tries the fixes that are nearest to what the author meant first: alone, and then with further steps.
    fn run(&mut self, pod: &Pod, obstacle: &Obstacle, taken: &[Fix], cx: &Context) -> Option<String> {
        let mut fixes: Vec<&Fix> = obstacle.fixes.iter().filter(|fix| !taken.iter().any(|it| fix.undoes(it))).collect();
        fixes.sort_by_key(|fix| fix.distance());
        for equals in fixes.chunk_by(|a, b| a.distance() == b.distance()) {
            let (mut working, mut unfinished) = (Vec::new(), Vec::new());
            for &fix in equals {
                let is_wanted = working.is_empty() || taken.is_empty() && is_worth_adding(fix, &working);
                if !is_wanted || self.trials_left == 0 || cx.budget.optional.is_used_up() {
                    continue;
                }
                self.trials_left -= 1;
                let cluster = fix.changed_cluster(cx);
                let fixed = self.adviser.changed(pod, |pod| fix.apply(pod), cx);
                let cx = &Context { cluster: cluster.as_ref().unwrap_or(cx.cluster), ..*cx };
                match Obstacle::find(&fixed.pod, &fixed.context(cx)) {
                    Some(next) => unfinished.push((fix, fixed, cluster, next)),
                    None if self.adviser.is_allowed(&fixed, cx) => working.push(fix.clone()),
                    None => {}
                }
            }
            match working.len() {
                0 => {}
                1 => return Some(all_of(&[taken, &working].concat())),
                _ => return Some(any_of(&working)),
            }
            for (fix, fixed, cluster, next) in unfinished.into_iter().filter(|_| taken.len() + 1 < MAX_STEPS) {
                let cx = &Context { cluster: cluster.as_ref().unwrap_or(cx.cluster), ..fixed.context(cx) };
                if let Some(advice) = self.run(&fixed.pod, &next, &[taken, std::slice::from_ref(fix)].concat(), cx) {
                    return Some(advice);
                }
            }
        }
        None
    }
}

/// Whether `fix` is a real alternative to those that are known to work.
fn is_worth_adding(fix: &Fix, working: &[Fix]) -> bool {
    match (working, fix) {
        ([Fix::Select { is_typo: false, .. }, ..], Fix::Select { .. }) => working.len() < MAX_ALTERNATIVES,
        ([Fix::Lower { resource: lowered, .. }], Fix::Raise { resource, .. }) => lowered == resource,
        ([Fix::Lower { .. }], Fix::Tolerate { .. }) => true,
        _ => false,
    }
}

/// The advice where all of these are needed.
fn all_of(steps: &[Fix]) -> String {
    match &steps[1..] {
        [] => steps[0].opening(),
        further => format!("{} Also {}.", steps[0].opening(), listed(further.iter().map(Fix::step), "and")),
    }
}

/// The advice where each of these is enough.
fn any_of(fixes: &[Fix]) -> String {
    match fixes {
        [Fix::Lower { to: fewer, .. }, Fix::Raise { to: more, .. }] => format!("Request {fewer}, or {more}."),
        [Fix::Lower { to, .. }, _] => format!("Request at most {to}, or tolerate that taint."),
        _ => {
            let values = fixes.iter().filter_map(|fix| match fix {
                Fix::Select { value, .. } => Some(value),
                _ => None,
            });
            format!("Choose {}.", listed(values, "or"))
        }
    }
}
