//! Work that is kept from starting on purpose: by a queue, a scheduling gate, or because it is suspended.

use super::{Cause, Diagnosis, Inspector, Stored, queue};
use crate::engine::Finding;
use crate::model::wording::listed;
use crate::model::{Path, items};

/// For a pod that has no node, or a workload that has no running pod. `findings` are those of the rules for it.
pub fn diagnose(inspector: &Inspector, stored: &Stored, findings: &[Finding]) -> Option<Diagnosis> {
    let held = gated(stored).or_else(|| suspended(stored));
    queue::diagnose(inspector, stored, findings, held.is_some()).or(held)
}

fn gated(stored: &Stored) -> Option<Diagnosis> {
    let gates = items(&stored.object["spec"]["schedulingGates"]);
    let names = listed(gates.iter().filter_map(|gate| gate["name"].as_str()), "and");
    let detail = format!("The scheduler ignores it until {names} is removed from spec.schedulingGates.");
    (!gates.is_empty()).then(|| Diagnosis::of(Cause::Gated, "waits for its scheduling gate to be removed", [detail]))
}

fn suspended(stored: &Stored) -> Option<Diagnosis> {
    let fields = ["spec.suspend", "spec.runPolicy.suspend", "spec.paused"];
    let field = fields.into_iter().find(|field| *Path::of(field).find(&stored.object) == true)?;
    let detail = format!("It makes no pods while {field} is true. A user or a queue has set that.");
    Some(Diagnosis::of(Cause::Gated, "is suspended", [detail]))
}
