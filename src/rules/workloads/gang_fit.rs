use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::capacity::{self, Limit};
use crate::cluster::Kind;
use crate::model::wording::quoted;
use crate::model::{CountField, Path, PodSet, Quantity, Replicas, Workload};
use crate::placement::Placement;
use crate::rules::{Context, Descriptor, Diagnostic, Mode, Notes, Rule, Weight};

pub static RULE: Descriptor =
    Descriptor::new::<GangFit>("gang-fit", Mode::Warn, include_str!("gang_fit.md")).about_feasibility();

/// Sets are compared in pairs. A part of a gang that does not fit proves that the whole does not.
const MAX_POD_SETS: usize = 16;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GangFit {}

/// The pods of one template that must run.
struct Member<'a> {
    set: &'a PodSet<'a>,
    requests: BTreeMap<&'a str, Quantity>,
    placement: Placement<'a>,
}

impl Rule for GangFit {
    fn check_workload(&self, workload: &Workload, cx: &Context, notes: &mut Notes) {
        let gang: Vec<&PodSet> =
            workload.pod_sets.iter().filter(|set| set.replicas.minimum > 0).take(MAX_POD_SETS).collect();
        let size = size_of(gang.iter().copied());
        let available = workload.min_available().filter(|(count, _)| u64::from(*count) > size.max(1));
        if size < 2 && available.is_none() {
            return;
        }
        if !cx.fleet.is_known() {
            notes.unknown.push(Kind::Node.all());
        }
        let members: Vec<Member> = gang.iter().filter_map(|set| Member::of(set, cx)).collect();
        // With a node for each pod there is nothing to add up.
        let crowded = || members.iter().filter(|member| (member.placement.nodes.count_ones(..) as u64) < size);
        let finding = (members.iter().find_map(|member| too_many_for_one_flavor(member, &members, cx)))
            .or_else(|| members.iter().find_map(|member| too_many_copies(member, &members, cx)))
            .or_else(|| crowded().find_map(|member| too_much_in_all(member, &members, cx)))
            .or_else(|| over_quota(&gang, cx))
            .or_else(|| too_few_available(available.clone()?, workload, cx))
            .or_else(|| too_few_places(available?, workload, cx))
            .or_else(|| gang.iter().find_map(|set| too_few_at_once(set)));
        if let Some(mut finding) = finding {
            finding
                .identified_by("gang")
                .weigh(Weight::Pending)
                .unless_stale(members.iter().flat_map(|member| member.placement.stale_inputs.clone()));
            notes.diagnostics.push(finding);
        }
    }
}

fn size_of<'a>(sets: impl Iterator<Item = &'a PodSet<'a>>) -> u64 {
    sets.map(|set| u64::from(set.replicas.minimum)).sum()
}

/// What the pods that must run need together, from the amount for one pod of each set.
fn sum_of<'a>(amounts: impl Iterator<Item = (&'a PodSet<'a>, Quantity)>) -> Quantity {
    amounts.map(|(set, each)| each.times(Quantity::of_count(set.replicas.minimum))).sum()
}

fn largest<'a>(sets: impl Iterator<Item = &'a PodSet<'a>>) -> Path {
    sets.max_by_key(|set| set.replicas.minimum).map(|set| set.replicas.minimum_field.path.clone()).unwrap_or_default()
}

fn finding(path: Path, pods: u64, problem: String, advice: impl Into<String>) -> Diagnostic {
    let amount = Quantity::of_count(pods);
    Diagnostic { amount, ..Diagnostic::new(path, format!("{pods} pods must run together{problem}"), advice) }
}

impl<'a> Member<'a> {
    fn of(set: &'a PodSet<'a>, cx: &Context<'a>) -> Option<Self> {
        Some(Self { set, placement: capacity::placement(set, cx)?, requests: set.pod.requests().into_iter().collect() })
    }

    /// The members that can only use nodes that this one can use.
    fn rivals<'m>(&'m self, members: &'m [Self]) -> impl Iterator<Item = &'m Self> + Clone {
        members.iter().filter(|other| other.placement.nodes.is_subset(&self.placement.nodes))
    }

    /// The members of which each pod takes the place of one of this member's, and the member itself.
    fn alike<'m>(&'m self, members: &'m [Self]) -> impl Iterator<Item = &'m Self> + Clone {
        self.rivals(members).filter(|other| other.takes_place_of(self))
    }

    /// Advises the value for the field that it names: one that leaves room for the other members, on the nodes and in
    /// the quota.
    fn too_many(&self, pods: u64, problem: String, places: u64, members: &[Self], cx: &Context) -> Diagnostic {
        let (own, field) = (u64::from(self.set.replicas.minimum), &self.set.replicas.minimum_field);
        let others = size_of(self.alike(members).map(|other| other.set)) - own;
        let in_quota = capacity::in_quota(self.set, cx).map_or(u64::MAX, |(copies, _)| copies);
        let most = self.placement.copies(own + others).min(in_quota).saturating_sub(others).min(places);
        let advice = match field.value_for(most) {
            Some(value) if value == most && others == 0 && field.names.is_none() => {
                format!("Run at most {most}, or request less for each pod.")
            }
            Some(value) => format!("Set {} to at most {value}, or request less for each pod.", field.name()),
            None => "Run fewer pods, or request less for each.".to_owned(),
        };
        finding(field.path.clone(), pods, problem, advice)
    }

    /// Whether this pod takes the place of a copy of `other`.
    fn takes_place_of(&self, other: &Self) -> bool {
        let (own, others) = (&self.set.pod, &other.set.pod);
        let keeps_apart = others.exclusive_topology_keys().all(|key| others.repels(own, key) && own.repels(own, key));
        let claims_as_much = others.spec.resource_claims.iter().enumerate().all(|(at, claim)| {
            let template = &claim.resource_claim_template_name;
            template.is_some()
                && own.spec.resource_claims.get(at).is_some_and(|it| it.resource_claim_template_name == *template)
        });
        let asks_as_much = |(resource, amount)| self.requests.get(resource) >= Some(amount);
        let blocks_port = others.host_ports().next().is_none_or(|port| own.host_ports().any(|held| held == port));
        std::ptr::eq(self, other)
            || keeps_apart && blocks_port && claims_as_much && other.requests.iter().all(asks_as_much)
    }
}

fn too_few_at_once(set: &PodSet) -> Option<Diagnostic> {
    let Replicas { count, minimum, count_field, .. } = &set.replicas;
    (count < minimum).then(|| {
        let problem = format!(", and {} lets only {count} run at once", count_field.name());
        finding(count_field.path.clone(), (*minimum).into(), problem, format!("Set it to {minimum}."))
    })
}

/// Exact for equal pods, such as a master and its workers.
fn too_many_copies<'a>(member: &Member<'a>, members: &[Member<'a>], cx: &Context) -> Option<Diagnostic> {
    let alike = member.alike(members);
    let needed = size_of(alike.clone().map(|other| other.set));
    let held = Some(member.placement.copies(needed)).filter(|held| (1..needed).contains(held))?;
    let largest = alike.max_by_key(|other| other.set.replicas.minimum)?;
    let problem = format!(", and {} {held} when empty", capacity::nodes_hold(&member.set.pod));
    let places = held.saturating_sub(needed - u64::from(largest.set.replicas.minimum));
    Some(largest.too_many(needed, problem, places, members, cx))
}

/// A bound for different pods on the same nodes: their sum of one resource.
fn too_much_in_all<'a>(member: &Member<'a>, members: &[Member<'a>], cx: &Context) -> Option<Diagnostic> {
    let rivals = member.rivals(members);
    let offered = member.requests.keys().filter(|resource| cx.fleet.offering(resource).is_some());
    offered.take(MAX_POD_SETS).find_map(|resource| {
        let asking = rivals.clone().filter_map(|other| Some((other.set, *other.requests.get(resource)?)));
        let (needed, held) = (sum_of(asking.clone()), member.placement.total(resource));
        (held < needed && held.is_positive()).then(|| {
            let sets = asking.map(|(set, _)| set);
            let problem = format!(" and need {needed} {resource}, but the suitable nodes have {}", held.round_down());
            finding(largest(sets.clone()), size_of(sets), problem, "Run fewer pods, or request less for each.")
        })
    })
}

/// Kueue puts all pods of one template on one flavor, so the nodes of different flavors do not add up.
fn too_many_for_one_flavor<'a>(member: &Member<'a>, members: &[Member<'a>], cx: &Context) -> Option<Diagnostic> {
    let (needed, placement) = (u64::from(member.set.replicas.minimum), &member.placement);
    let held = placement.by_flavors.iter().map(|nodes| placement.copies_among(nodes, needed)).max();
    let held = held.filter(|held| (1..needed).contains(held))?;
    let problem = format!(" on one flavor of their queue, and the nodes of the best one hold {held} when empty");
    Some(member.too_many(needed, problem, held, members, cx))
}

fn over_quota<'a>(gang: &[&'a PodSet<'a>], cx: &Context<'a>) -> Option<Diagnostic> {
    let of_set = |&set: &&'a PodSet<'a>| capacity::allowances(set, cx).map(move |allowance| (set, allowance));
    let uses = Vec::from_iter(gang.iter().flat_map(of_set));
    // Where one pod alone is too large, `pod-creation` has said so.
    if uses.iter().any(|(_, it)| it.per_pod > it.hard) {
        return None;
    }
    uses.iter().find_map(|(_, entry)| {
        let counted = uses.iter().filter(|(_, it)| (it.quota, it.entry) == (entry.quota, entry.entry));
        let needed = sum_of(counted.clone().map(|(set, allowance)| (*set, allowance.per_pod)));
        (needed > entry.hard).then(|| {
            let sets = counted.map(|(set, _)| *set);
            let (needed, quota) = (entry.counted.describe(needed), quoted(entry.quota));
            let problem = format!(" and count as {needed}, but the quota {quota} allows {} in all", entry.hard);
            let mut finding =
                finding(largest(sets.clone()), size_of(sets), problem, "Run fewer pods, or ask an admin for quota.");
            finding.unless_stale([Kind::ResourceQuota.all()]);
            finding
        })
    })
}

/// Any pods will do, so each template is counted as if it had the cluster to itself.
fn too_few_available((needed, path): (u32, Path), workload: &Workload, cx: &Context) -> Option<Diagnostic> {
    let (needed, mut held, mut limit) = (u64::from(needed), 0u64, None);
    for (at, set) in workload.pod_sets.iter().enumerate() {
        let count = u64::from(set.replicas.count);
        let own = (at < MAX_POD_SETS).then(|| capacity::limit_below(count.min(needed), set, cx)).flatten();
        held += own.as_ref().map_or(count, |it| it.copies);
        limit = limit.or(own);
    }
    let Limit { holder, stale_inputs, .. } = limit.filter(|_| held < needed)?;
    Some(Diagnostic { stale_inputs, ..too_few(path, needed, &holder, held) })
}

/// Equal pods of different templates share their places. All other pods are taken to run.
fn too_few_places<'a>((needed, path): (u32, Path), workload: &'a Workload<'a>, cx: &Context<'a>) -> Option<Diagnostic> {
    let (needed, sets) = (u64::from(needed), workload.pod_sets.iter());
    let all: u64 = sets.clone().map(|set| u64::from(set.replicas.count)).sum();
    let members: Vec<Member> = sets.take(MAX_POD_SETS).filter_map(|set| Member::of(set, cx)).collect();
    let held = members.iter().find_map(|member| {
        let alike: u64 = member.alike(&members).map(|other| u64::from(other.set.replicas.count)).sum();
        let places = member.placement.copies(alike);
        (places < alike).then(|| all - alike + places).filter(|held| *held < needed)
    })?;
    Some(too_few(path, needed, "the suitable nodes hold", held))
}

fn too_few(path: Path, needed: u64, holder: &str, held: u64) -> Diagnostic {
    let field = CountField::from(path);
    let advice = format!("Set {} to at most {held}, or request less for each pod.", field.name());
    finding(field.path, needed, format!(", and {holder} {held}"), advice)
}
