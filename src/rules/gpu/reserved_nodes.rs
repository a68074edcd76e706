//! The nodes that a GpuReservation names. During its window, other namespaces' GPU pods are kept off them.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::cluster::{Kind, NodeSet, Reservation};
use crate::model::wording::{listed, quoted};
use crate::model::{Operator, Path, Pod, Taint};
use crate::placement::Placement;
use crate::rules::placement::avoid;
use crate::rules::{Context, Form, Notes, Weight};

/// The nodes that are closed to the namespace now, and until when.
struct Closed<'a> {
    until: BTreeMap<&'a str, Timestamp>,
    /// Those of them that are in the fleet.
    nodes: NodeSet,
}

impl<'a> Closed<'a> {
    /// `None` if there are none, or the pod has no GPU.
    fn to(pod: &Pod, cx: &Context<'a>) -> Option<Self> {
        let all = cx.cluster.reservations.iter().map(|(_, reservation)| reservation);
        let mut all =
            Vec::from_iter(all.filter(|reservation| !reservation.nodes.is_empty() && reservation.end > cx.now));
        if all.is_empty() || cx.gpu_containers(pod).next().is_none() && !cx.whole_gpus(pod).is_positive() {
            return None;
        }
        all.sort_by_key(|reservation| reservation.start);
        let (own, others): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|reservation| reservation.namespaces.iter().any(|name| name == cx.namespace));
        let mut until = BTreeMap::<&str, Timestamp>::new();
        for reservation in others {
            for node in &reservation.nodes {
                // One that begins before another has ended keeps the node closed.
                let end = until.get(node.as_str()).copied().unwrap_or(cx.now);
                if reservation.start <= end {
                    until.insert(node, end.max(reservation.end));
                }
            }
        }
        for node in own.iter().filter(|it| it.is_current(cx.now)).flat_map(|it| &it.nodes) {
            until.remove(node.as_str());
        }
        let mut nodes = cx.fleet.none();
        nodes.extend(until.keys().filter_map(|name| cx.fleet.id_of(name)));
        (!until.is_empty()).then_some(Self { until, nodes })
    }

    /// Those that the pod could land on. A node that is not in the fleet may come back as any kind of node.
    fn within_reach(&self, pod: &Pod, placement: &Placement, cx: &Context) -> Vec<&'a str> {
        let is_within_reach = |name: &&str| match (pod.spec.node_name.as_str(), cx.fleet.id_of(name)) {
            ("", Some(id)) => placement.nodes.contains(id),
            ("", None) => !is_kept_off(pod, name),
            (own, _) => own == *name,
        };
        self.until.keys().copied().filter(is_within_reach).collect()
    }

    fn are_all_of(&self, pod: &Pod, placement: &Placement) -> bool {
        match pod.spec.node_name.as_str() {
            "" => !placement.may_grow && !placement.nodes.is_clear() && placement.nodes.is_subset(&self.nodes),
            own => self.until.contains_key(own),
        }
    }
}

fn is_kept_off(pod: &Pod, node: &str) -> bool {
    pod.required_terms().is_some_and(|terms| {
        terms.iter().filter(|term| !term.is_empty()).all(|term| {
            term.match_fields
                .iter()
                .any(|field| field.operator == Operator::NotIn && field.values.iter().any(|name| *name == node))
        })
    })
}

pub fn closed_nodes(pod: &Pod, cx: &Context) -> NodeSet {
    Closed::to(pod, cx).map_or_else(|| cx.fleet.none(), |closed| closed.nodes)
}

pub fn mutate(pod: &Pod, cx: &Context, notes: &mut Notes) {
    // A template's pods may be made at any time, and each is patched then.
    let Some(closed) = Closed::to(pod, cx).filter(|_| cx.subject.form != Form::Template) else { return };
    let placement = Placement::of(pod, cx.scope());
    let names = closed.within_reach(pod, &placement, cx);
    if !names.is_empty() && !closed.are_all_of(pod, &placement) {
        notes.add(avoid::names(names));
    }
}

pub fn check_pod(pod: &Pod, cx: &Context, notes: &mut Notes) {
    let Some(closed) = Closed::to(pod, cx) else { return };
    let placement = Placement::of(pod, cx.scope());
    let mut names = closed.within_reach(pod, &placement, cx);
    let is_template = cx.subject.form == Form::Template;
    let (lead, advice) = if closed.are_all_of(pod, &placement) {
        names.retain(|name| !pod.spec.node_name.is_empty() || cx.fleet.id_of(name).is_some());
        let advice = if is_template { "Pods are refused until then." } else { "Use other GPUs, or apply it then." };
        ("the pod can run only on", advice)
    } else if !is_template && cx.rules.shared.gpu_reservation.is_enforced() {
        // The pod has changed since it was patched, or the reservation has just begun.
        ("the pod could land on", "Retry, or create it again, and it is kept to other nodes.")
    } else {
        return;
    };
    let Some(end) = names.iter().map(|name| closed.until[name]).min() else { return };
    let problem = format!("{lead} {}, reserved for others until {end:.0}", listed(&names, "or"));
    let path = Path::of(if pod.spec.node_name.is_empty() { "spec" } else { "spec.nodeName" });
    notes
        .report(path, problem, advice)
        .weigh(if is_template { Weight::Advice } else { Weight::Violation })
        .identified_by("reserved nodes")
        .unless_stale([Kind::Reservation.all()]);
}

pub fn find_overrun(pod: &Pod, cx: &Context, notes: &mut Notes) {
    let node = pod.spec.node_name.as_str();
    if let Some(end) = Closed::to(pod, cx).and_then(|closed| closed.until.get(node).copied()) {
        let problem = format!("is still on {node}, which is reserved for others until {end:.0}");
        notes.report(Path::of("spec.nodeName"), problem, "");
    }
}

pub fn check_overlaps(reservation: &Reservation, cx: &Context, notes: &mut Notes) {
    for (other_name, other) in cx.cluster.reservations.iter().filter(|(other_name, _)| *other_name != reservation.name)
    {
        let (start, end) = (reservation.start.max(other.start), reservation.end.min(other.end));
        let shared = listed(reservation.nodes.iter().filter(|node| other.nodes.contains(node)), "and");
        if start < end && end > cx.now && !shared.is_empty() && other.namespaces != reservation.namespaces {
            let problem =
                format!("the reservation {} also has {shared} from {start:.0} to {end:.0}", quoted(other_name));
            let finding = notes.report(Path::of("spec.nodes"), problem, "The namespaces of both may use them then.");
            finding.weigh(Weight::Advice).unless_stale([Kind::Reservation.all()]);
        }
    }
}

/// Whether the pod could land on what the reservation gives its namespace: its nodes, or those that its tolerations open.
pub fn is_within_reach(reservation: &Reservation, pod: &Pod, cx: &Context) -> bool {
    let mut granted = pod.clone();
    granted.spec.tolerations.extend(reservation.tolerations.iter().cloned());
    let (placement, mut reserved) = (Placement::of(&granted, cx.scope()), cx.fleet.none());
    reserved.extend(reservation.nodes.iter().filter_map(|name| cx.fleet.id_of(name)));
    let is_opened = |taint: &Taint| reservation.tolerations.iter().any(|toleration| toleration.tolerates(taint));
    for (_, nodes) in cx.fleet.taints().filter(|(taint, _)| reservation.nodes.is_empty() && is_opened(taint)) {
        reserved.union_with(nodes);
    }
    // Where nothing of it is in the fleet yet, no pod can be ruled out.
    reserved.is_clear() || !placement.nodes.is_disjoint(&reserved)
}
