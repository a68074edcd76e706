//! Warns about a GpuReservation that names a namespace, a resource or a node that the cluster does not have.

use crate::cluster::{Kind, Reservation};
use crate::model::Path;
use crate::model::names::is_extended_resource;
use crate::model::wording::{nearest, quoted};
use crate::rules::{Context, Notes, Weight};

/// Each suggestion is a search of the namespaces or the nodes.
const MAX_SUGGESTIONS: usize = 20;

/// Each may be created later, so this never denies.
pub fn check(reservation: &Reservation, cx: &Context, notes: &mut Notes) {
    let advice = |meant: Option<&str>| match meant {
        Some(meant) => format!("Did you mean {}?", quoted(meant)),
        None => "The reservation has no effect there until it exists.".to_owned(),
    };
    let namespaces = &cx.cluster.namespaces;
    if namespaces.is_complete() {
        let missing = reservation.namespaces.iter().enumerate().filter(|(_, name)| namespaces.get(name).is_none());
        for (index, name) in missing.take(MAX_SUGGESTIONS) {
            let problem = format!("there is no namespace {}", quoted(name));
            notes
                .report(Path::of("spec.namespaces").index(index), problem, advice(namespaces.nearest_in("", name)))
                .weigh(Weight::Advice)
                .unless_stale([Kind::Namespace.named(name)]);
        }
    }
    if !cx.fleet.is_known() {
        return;
    }
    let resource = &reservation.resource;
    if cx.fleet.offering(resource).is_none() {
        let devices = cx.fleet.resources().map(|(name, _)| name).filter(|name| is_extended_resource(name));
        let problem = format!("no node has the resource {}", quoted(resource));
        notes.report(Path::of("spec.resource"), problem, advice(nearest(resource, devices))).weigh(Weight::Advice);
    }
    let missing = reservation.nodes.iter().enumerate().filter(|(_, node)| cx.fleet.id_of(node).is_none());
    for (index, node) in missing.take(MAX_SUGGESTIONS) {
        let advice = nearest(node, cx.fleet.names_near(node)).map(|meant| format!("Did you mean {}?", quoted(meant)));
        let problem = format!("there is no node {}", quoted(node));
        notes.report(Path::of("spec.nodes").index(index), problem, advice.unwrap_or_default()).weigh(Weight::Advice);
    }
}
