//! This rule only counts and decides. That replicas count alike is the work of `sources::ledger`.

mod limit;
mod message;
mod queues;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::cluster::{Holder, Key, Kind, Lookup, MAX_POD_DEVICE_CLAIMS, MAX_POD_RESOURCES, NodeSet, PodFact, key_of};
use crate::model::wording::{counted, quoted};
use crate::model::{Path, Pod, PodSet, Quantity, Workload};
use crate::placement::Placement;
use crate::rules::placement::avoid;
use crate::rules::restore::Restore;
use crate::rules::{Context, Descriptor, Form, GpuCount, GpuCounter, Mode, Notes, Rule, SettingError, Subject, Weight};
use limit::{Limit, Products};
use message::Wording;
pub use message::is_wait_for_own_pods;

pub const ID: &str = "gpu-quota";
pub static RULE: Descriptor = Descriptor::new::<GpuQuota>(ID, Mode::Enforce, include_str!("gpu_quota.md"));

/// Of a workload with more templates, these are added up. A part that does not fit proves that the whole does not.
const MAX_POD_SETS: usize = 16;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct GpuQuota {
    /// Each limit, under a name by which an override can change it.
    limits: BTreeMap<String, Limit>,
}

/// A pod or a template that asks for GPUs.
struct Asking<'a> {
    pod: &'a Pod<'a>,
    key: Key,
    fact: PodFact,
    count: GpuCount,
}

/// Whether a pod could land on the GPUs that a limit is about.
enum Reach {
    Never,
    Only,
    /// With the limit's nodes. It could use others too.
    Also(NodeSet),
}

impl<'a> Asking<'a> {
    fn of(pod: &'a Pod<'a>, cx: &Context) -> Option<Self> {
        if cx.requests_no_gpu(pod) && pod.spec.resource_claims.is_empty() || queues::is_left_to_queue(pod, cx) {
            return None;
        }
        let (key, fact) = (key_of(cx.namespace, &pod.metadata.name), PodFact::of(pod));
        Some(Self { pod, count: GpuCounter::new(cx).count(&key, &fact), key, fact })
    }

    fn reach(&self, limit: &Limit, cx: &Context) -> Reach {
        if !limit.covers(self.count, cx.subject.is_interactive) {
            return Reach::Never;
        }
        let Some(products) = &limit.products else { return Reach::Only };
        let (nodes, placement) = (products.nodes(cx), Placement::of(self.pod, cx.scope()));
        match products.are_within_reach(self.pod, &placement, &nodes) {
            false => Reach::Never,
            true if placement.nodes.is_subset(&nodes) => Reach::Only,
            true => Reach::Also(nodes),
        }
    }

    fn has_room(&self, limit: &Limit, holder: Option<&Holder>, cx: &Context) -> bool {
        let held = holder.map(|holder| limit.held_by(holder, &self.key, &mut GpuCounter::new(cx), cx).total);
        limit.exceeded(held.unwrap_or_default(), self.count).is_none()
    }

    fn path(&self, cx: &Context) -> Path {
        cx.gpu_containers(self.pod).next().map_or_else(|| Path::of("spec"), |(slot, _)| slot.path())
    }
}

impl Rule for GpuQuota {
    fn is_configured(&self) -> bool {
        !self.limits.is_empty()
    }

    fn check_settings(&self) -> Result<(), SettingError> {
        let check = |(name, limit): (&String, &Limit)| {
            limit.check().map_err(|error| error.under(&Path::of("limits").key(name.clone())))
        };
        self.limits.iter().try_for_each(check)
    }

    /// Keeps a pod to other GPUs where it does not fit under a limit on some products.
    fn mutate(&self, pod: &Pod, cx: &Context, notes: &mut Notes) {
        // The pod is counted only if there is such a limit.
        let Some(asking) = self.product_limits().next().and_then(|_| Asking::of(pod, cx)) else { return };
        let (mut full, mut named) = (cx.fleet.none(), Vec::new());
        for (limit, products) in self.product_limits() {
            let Reach::Also(nodes) = asking.reach(limit, cx) else { continue };
            // What is held now says nothing about the time when a template's pods are made.
            let holder = limit.holder(cx).filter(|_| cx.subject.form != Form::Template);
            if !asking.has_room(limit, holder.as_ref(), cx) {
                full.union_with(&nodes);
                named.extend(products.named_by(pod));
            }
            notes.holders.extend(holder);
        }
        if (!full.is_clear() || !named.is_empty()) && !Placement::of(pod, cx.scope()).nodes.is_subset(&full) {
            notes.add(avoid::products(&full, named, cx.fleet));
        }
    }

    fn check_pod(&self, pod: &Pod, cx: &Context, notes: &mut Notes) {
        // Nothing can change what a pod holds once it has its node.
        if cx.is_update && cx.subject.form == Form::Admitted && !pod.spec.node_name.is_empty() {
            return;
        }
        let Some(asking) = Asking::of(pod, cx) else { return };
        if self.limits.values().any(|limit| limit.is_for(cx.subject.is_interactive)) {
            check_countable(&asking, cx, notes);
        }
        for (name, limit) in &self.limits {
            let has_others = match asking.reach(limit, cx) {
                Reach::Only => false,
                // Where the rule does not patch, it has already said that it would keep the pod to other GPUs.
                Reach::Also(_) if cx.rules.shared.gpu_quota.is_enforced() => true,
                _ => continue,
            };
            check_limit(&asking, (name.as_str(), limit), has_others, cx, notes);
        }
    }

    fn check_workload(&self, workload: &Workload, cx: &Context, notes: &mut Notes) {
        let sets = Vec::from_iter(workload.pod_sets.iter().take(MAX_POD_SETS).filter_map(|set| {
            let cx = of_pod_set(set, cx);
            Some((set, Asking::of(&set.pod, &cx)?, cx))
        }));
        for (name, limit) in &self.limits {
            let counting = sets.iter().filter(|(_, asking, cx)| matches!(asking.reach(limit, cx), Reach::Only));
            let counting = Vec::from_iter(counting.map(|(set, asking, _)| (*set, asking.count)));
            // Where one pod alone is too large, that has been said.
            if counting.iter().all(|(_, each)| limit.exceeded(GpuCount::default(), *each).is_none()) {
                check_together(&counting, (name.as_str(), limit), workload, cx, notes);
            }
        }
    }

    fn restore(pod: &mut Restore) {
        avoid::restore(pod);
    }

    fn find_overruns(&self, pod: &Pod, cx: &Context, notes: &mut Notes) {
        let Some(asking) = Asking::of(pod, cx) else { return };
        for limit in self.limits.values().filter(|limit| !matches!(asking.reach(limit, cx), Reach::Never)) {
            let Some(holder) = limit.holder(cx) else { continue };
            if !is_counted(cx) {
                return notes.unknown.push(Kind::Pod.all());
            }
            let held = limit.held_by(&holder, &asking.key, &mut GpuCounter::new(cx), cx).total;
            if let Some(cap) = limit.exceeded(held, asking.count) {
                let wording = Wording { limit, cap, holder: Some(&holder), cx };
                let (amount, may_hold) = (wording.amount((cap.of)(held + asking.count)), wording.may_hold());
                notes.report(Path::of("spec"), format!("holds some of {amount}, where {may_hold}"), "");
            }
        }
    }
}

impl GpuQuota {
    fn product_limits(&self) -> impl Iterator<Item = (&Limit, &Products)> {
        self.limits.values().filter_map(|limit| Some((limit, limit.products.as_ref()?)))
    }

    /// The nodes of the products that this pod may not have more of now.
    pub fn closed_nodes(&self, pod: &Pod, cx: &Context) -> NodeSet {
        let mut closed = cx.fleet.none();
        let Some(asking) = self.product_limits().next().and_then(|_| Asking::of(pod, cx)) else { return closed };
        for (limit, products) in self.product_limits() {
            let is_covered = limit.covers(asking.count, cx.subject.is_interactive);
            if is_covered && !asking.has_room(limit, limit.holder(cx).as_ref(), cx) {
                closed.union_with(&products.nodes(cx));
            }
        }
        closed
    }

    /// The limit that allows the fewest copies of a template: how many, and its name.
    pub fn most_copies(&self, set: &PodSet, cx: &Context) -> Option<(u64, &str)> {
        let cx = &of_pod_set(set, cx);
        let asking = Asking::of(&set.pod, cx)?;
        let limits = self.limits.iter().filter(|(_, limit)| matches!(asking.reach(limit, cx), Reach::Only));
        let copies = |limit: &Limit| limit.caps().filter_map(|cap| cap.most.checked_div((cap.of)(asking.count))).min();
        limits.filter_map(|(name, limit)| Some((copies(limit)?, name.as_str()))).min()
    }
}

/// A pod that the store could not read might be anybody's, and most likely belongs to those who work beside it.
fn is_counted(cx: &Context) -> bool {
    cx.cluster.pods.is_complete() && !cx.cluster.has_unknown_object_in(&Kind::Pod.all(), cx.namespace)
}

/// Refuses what would make the count too low.
fn check_countable(asking: &Asking, cx: &Context, notes: &mut Notes) {
    if asking.fact.shape.is_truncated {
        let problem = format!(
            "the pod has over {MAX_POD_RESOURCES} kinds of resources or over {MAX_POD_DEVICE_CLAIMS} device claims, too many to count its GPUs"
        );
        notes.report(Path::of("spec"), problem, "Ask for fewer.");
    }
    if cx.subject.form == Form::Template {
        if queues::feigns_admission(asking.pod, cx) {
            let problem = "the template has what Kueue writes on admitted pods, and no queue is sure to take it";
            notes.report(Path::of("metadata"), problem, "Remove its kueue.x-k8s.io labels and annotations.");
        }
        return;
    }
    for claim in cx.scope().device_claims(asking.pod).into_iter().filter(|claim| claim.found().is_none()) {
        if matches!(claim.lookup, Lookup::Absent) {
            let problem = format!("the {} does not exist, so the pod's GPUs cannot be counted", claim.title());
            notes
                .report(Path::of("spec.resourceClaims"), problem, "Create it before the pod.")
                .unless_stale([claim.read()]);
        } else {
            notes.unknown.push(claim.read());
        }
    }
}

/// `has_others` says that the pod could use other GPUs. It gets here only if the last ones went since it was patched.
fn check_limit(asking: &Asking, (name, limit): (&str, &Limit), has_others: bool, cx: &Context, notes: &mut Notes) {
    let holder = limit.holder(cx);
    let wording = |cap| Wording { limit, cap, holder: holder.as_ref(), cx };
    if let Some(cap) = limit.exceeded(GpuCount::default(), asking.count) {
        let (wording, asked) = (wording(cap), (cap.of)(asking.count));
        let problem = format!("the pod asks for {}, and {}", wording.amount(asked), wording.may_hold());
        notes
            .report(asking.path(cx), problem, wording.ask_for_less(asking.count))
            .identified_by(name)
            .measuring(Quantity::of_count(asked));
        return;
    }
    if cx.subject.form == Form::Template {
        return;
    }
    let Some(holder) = &holder else {
        notes.report(Path::of("metadata"), "gpuvet could not tell whose pod this is", "Retry in a moment.");
        return;
    };
    notes.holders.push(holder.clone());
    if !is_counted(cx) {
        return notes.unknown.push(Kind::Pod.all());
    }
    let mut counter = GpuCounter::new(cx);
    let held = limit.held_by(holder, &asking.key, &mut counter, cx);
    let added = counter.count(&asking.key, &asking.fact);
    let Some(cap) = limit.exceeded(held.total, added) else { return };
    let (wording, asked) = (wording(cap), (cap.of)(added));
    let mut problem = wording.already_holds(&held);
    if (cap.of)(held.total) < cap.most {
        problem += &format!(", so there is no room for {asked} more");
    }
    let advice =
        if has_others { "Retry, and the pod is kept to other GPUs.".to_owned() } else { wording.way_out(&held) };
    notes
        .report(asking.path(cx), problem, advice)
        .identified_by(name)
        .measuring(Quantity::of_count(asked))
        .unless_stale([Kind::Pod.all()]);
}

/// A gang that never fits, or pods that will have to wait.
fn check_together(
    sets: &[(&PodSet, GpuCount)],
    (name, limit): (&str, &Limit),
    workload: &Workload,
    cx: &Context,
    notes: &mut Notes,
) {
    let Some(largest) = sets.iter().map(|(set, _)| &set.replicas).max_by_key(|replicas| replicas.count) else { return };
    let sum = |pods: fn(&PodSet) -> u32| {
        let each = sets.iter().map(|(set, each)| (u64::from(pods(set)), *each));
        each.fold((0, GpuCount::default()), |(pods, total), (count, each)| (pods + count, total + each.times(count)))
    };
    let ((gang_pods, gang), (pods, wanted)) = (sum(|set| set.replicas.minimum), sum(|set| set.replicas.count));
    let (holder, nothing) = (limit.holder(cx), GpuCount::default());
    let wording = |cap| Wording { limit, cap, holder: holder.as_ref(), cx };
    if let Some(cap) = limit.exceeded(nothing, gang) {
        let (wording, needed) = (wording(cap), (cap.of)(gang));
        let (amount, may_hold) = (wording.amount(needed), wording.may_hold());
        let problem = format!("{gang_pods} pods must run together and need {amount}, but {may_hold}");
        let finding =
            notes.report(largest.minimum_field.path.clone(), problem, "Run fewer pods, or request less for each.");
        finding.identified_by(name).measuring(Quantity::of_count(needed));
        return;
    }
    let (problem, advice) = match limit.exceeded(nothing, wanted) {
        // Replicas that never all run are for `rollout` to report.
        Some(_) if !workload.kind.is_custom() && workload.kind.group != "batch" => return,
        Some(cap) => {
            let (wording, pods) = (wording(cap), counted(pods as usize, "pod"));
            let (amount, may_hold) = (wording.amount((cap.of)(wanted)), wording.may_hold());
            (format!("{pods} need {amount}, and {may_hold}"), "They will take turns.")
        }
        None => {
            // A workload that is stored already may be what holds the GPUs.
            let is_new = !cx.is_update && (!cx.is_file || workload.metadata.uid.is_empty());
            let Some(holder) = holder.as_ref().filter(|_| is_new) else { return };
            let held = limit.held_by(holder, "", &mut GpuCounter::new(cx), cx);
            let Some(cap) = limit.exceeded(held.total, wanted) else { return };
            (wording(cap).already_holds(&held), "Pods over that are created once others have ended.")
        }
    };
    notes
        .report(largest.count_field.path.clone(), problem, advice)
        .identified_by(format!("{} waits", quoted(name)))
        .weigh(Weight::Advice);
}

fn of_pod_set<'a>(set: &'a PodSet<'a>, cx: &Context<'a>) -> Context<'a> {
    let subject =
        Subject { is_partial: set.is_partial, queueing: cx.subject.queueing.with_template(&set.pod), ..cx.subject };
    Context { subject, pod_set: Some(set), ..*cx }
}
