//! Lowers default limits until the pod passes the rules that cap its size.

use std::collections::BTreeMap;

use super::helper_limits;
use super::node_share::NodeShares;
use crate::model::{Pod, Quantity, Slot};
use crate::rules::settings::Resource;
use crate::rules::{Context, Draft, Edit, Mode};

/// A limit that a container is going to get.
#[derive(Clone, Copy)]
pub struct DefaultLimit {
    pub slot: Slot,
    pub amount: Quantity,
    /// The container's own request. Without one, the limit becomes the request too.
    pub request: Option<Quantity>,
}

pub fn fit(defaults: &mut [DefaultLimit], resource: Resource, pod: &Pod, cx: &Context) {
    let shared = &cx.rules.shared;
    let size_cap = shared.pod_size.if_at_least(Mode::Warn).and_then(|rule| rule.cap(&cx.subject, resource));
    let factor = shared.gpu_proportion.if_at_least(Mode::Warn).and_then(|rule| rule.max_factor);
    let factor = factor.filter(|_| resource != Resource::EphemeralStorage);
    let must_fit_a_node = shared.schedulable.is_enforced();
    if defaults.is_empty() || size_cap.is_none() && factor.is_none() && !must_fit_a_node {
        return;
    }
    // Each step of the search sets and counts every default.
    if !cx.budget.optional.spend(defaults.len() * 400) {
        return;
    }
    let (name, mut trial) = (resource.name(), Trial { draft: Draft::trial(pod, cx), resource });
    // No rule that reads the pod's JSON runs on it.
    trial.draft.history.patch = None;
    trial.with(defaults.iter().copied());
    // `helper-limits` runs later, and its limits need room too.
    trial.draft.mutate(cx.rules.enforced().filter(|active| active.descriptor.id == helper_limits::RULE.id), cx);
    if let Some(cap) = size_cap {
        trial.lower(defaults, |_| true, |pod| pod.size(name) <= cap);
    }
    let requests = BTreeMap::from_iter(pod.requests());
    if let Some(shares) = (factor.is_some() || must_fit_a_node).then(|| NodeShares::of(pod, &requests, cx)).flatten() {
        let requested = |pod: &Pod| BTreeMap::from_iter(pod.requests()).get(name).copied().unwrap_or_default();
        let wanted = requested(trial.with(defaults.iter().copied()));
        let by_share = factor.and_then(|factor| shares.exceeded(name, factor, wanted));
        let by_node = shares.largest_node(name).filter(|_| must_fit_a_node);
        if let Some(cap) = by_share.into_iter().chain(by_node).min() {
            trial.lower(defaults, |default| default.request.is_none(), |pod| requested(pod) <= cap);
        }
    }
}

/// A copy of the pod on which limits are tried out, so that they are counted exactly as the rules count them.
struct Trial<'p, 'v> {
    draft: Draft<'p, 'v>,
    resource: Resource,
}

impl<'v> Trial<'_, 'v> {
    fn with(&mut self, defaults: impl Iterator<Item = DefaultLimit>) -> &Pod<'v> {
        for DefaultLimit { slot: container, amount: limit, request } in defaults {
            let (resource, request) = (self.resource.name(), request.unwrap_or(limit));
            self.draft.edit(Edit::SetResource { container, resource, limit, request });
        }
        &self.draft.pod
    }

    /// Finds the highest ceiling under which the pod fits, so the largest defaults shrink first and a sidecar keeps its
    /// own. Nothing changes where what the user wrote is too much by itself.
    fn lower(&mut self, defaults: &mut [DefaultLimit], counts: fn(&DefaultLimit) -> bool, fits: impl Fn(&Pod) -> bool) {
        let step: Quantity = if self.resource == Resource::Cpu { "1m" } else { "1Mi" }.parse().expect("a quantity");
        let under = |default: DefaultLimit, steps: i64| {
            let ceiling = step.times(Quantity::whole(steps)).max(default.request.unwrap_or_default());
            if counts(&default) { DefaultLimit { amount: default.amount.min(ceiling), ..default } } else { default }
        };
        let mut fits_under = |steps| fits(self.with(defaults.iter().map(|default| under(*default, steps))));
        let (mut fitting, mut too_high) = (1, 1 << 40);
        if fits_under(too_high) || !fits_under(fitting) {
            return;
        }
        while too_high - fitting > 1 {
            let middle = i64::midpoint(fitting, too_high);
            *(if fits_under(middle) { &mut fitting } else { &mut too_high }) = middle;
        }
        defaults.iter_mut().for_each(|default| *default = under(*default, fitting));
    }
}
