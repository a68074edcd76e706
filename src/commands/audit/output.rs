//! The report of `audit`, as tables and as JSON.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::commands::terminal::{BOLD, GREEN, RED, labelled, styled, table};
use crate::engine::{Finding, Severity};
use crate::inspect::audit::{Change, Id, Missed, Record, Report, Tally};
use crate::model::wording::{counted, listed};

/// It adds one variable to nearly every pod without a GPU, which a table would repeat for each.
const ISOLATION: &str = "gpu-isolation";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Json<'r> {
    summary: Summary,
    rules: &'r [Tally],
    #[serde(flatten)]
    found: Found<'r>,
    missed_changes: Vec<MissedBy<'r>>,
    /// With `--against`: what only the other policy finds.
    #[serde(skip_serializing_if = "Option::is_none")]
    no_longer: Option<Found<'r>>,
    errors: &'r [String],
    notes: &'r [String],
}

#[derive(Serialize)]
struct Found<'r> {
    results: Vec<&'r Record>,
    changed: Vec<Changed<'r>>,
}

#[derive(Serialize)]
struct Changed<'r> {
    #[serde(flatten)]
    id: &'r Id,
    pods: usize,
    changes: &'r [Change],
}

#[derive(Serialize)]
struct MissedBy<'r> {
    #[serde(flatten)]
    id: &'r Id,
    #[serde(flatten)]
    missed: &'r Missed,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Summary {
    workloads: usize,
    pods: usize,
    denied: usize,
    replacement_blocked: usize,
    exposed: usize,
    overrun: usize,
}

pub fn json<'r>(report: &'r Report, gone: Option<&'r Report>) -> Json<'r> {
    let missed = report.records.iter().filter(|record| !record.missed.pods.is_empty());
    let missed_changes = missed.map(|record| MissedBy { id: &record.id, missed: &record.missed }).collect();
    Json {
        summary: summary(report),
        rules: &report.tallies,
        found: found(report),
        missed_changes,
        no_longer: gone.map(found),
        errors: &report.errors,
        notes: &report.notes,
    }
}

fn found(report: &Report) -> Found<'_> {
    let results = report.records.iter().filter(|record| !record.is_clean()).collect();
    let changed = report.records.iter().filter(|record| !record.changes.is_empty());
    Found { results, changed: changed.map(|it| Changed { id: &it.id, pods: it.pods, changes: &it.changes }).collect() }
}

fn summary(report: &Report) -> Summary {
    Summary {
        workloads: report.records.len(),
        pods: report.pods(),
        denied: report.count(|record| !record.allowed),
        replacement_blocked: report.count(|record| !record.replacement_blocked_by.is_empty()),
        exposed: report.count(|record| !record.exposures.is_empty()),
        overrun: report.count(|record| !record.overruns.is_empty()),
    }
}

pub fn human(report: &Report, gone: Option<&Report>) -> String {
    let mut text = String::new();
    if !report.tallies.is_empty() {
        let row = |it: &Tally| {
            [it.rule.to_owned(), it.namespace.clone(), it.deny.to_string(), it.warn.to_string(), it.audit.to_string()]
        };
        let tallies = table(["RULE", "NAMESPACE", "DENY", "WARN", "AUDIT"], report.tallies.iter().map(row));
        text += &format!("{}\n{tallies}\n", styled(BOLD, "Workloads with findings"));
    }
    text += &section(report, "Would be denied if applied again", "RULES", |record| {
        let denials = record.findings.iter().filter(|finding| finding.severity == Severity::Deny);
        vec![joined(&denials.map(|finding| finding.rule).collect())]
    });
    text += &section(report, "Could no longer replace a pod", "RULES", |record| {
        vec![joined(&record.replacement_blocked_by)]
    });
    text +=
        &section(report, "May see GPUs that they did not request", "WHY", |record| worst_reasons(&record.exposures));
    text +=
        &section(report, "Hold GPUs beyond a reservation or a limit", "WHY", |record| worst_reasons(&record.overruns));
    text += &section(report, "Would be changed, in each new pod", "GPUVET WOULD", |record| {
        let shown = record.changes.iter().filter(|change| change.rule != ISOLATION);
        shown.map(|change| format!("{} [{}]", change.action, change.rule)).collect()
    });
    let title = "Have pods that started while gpuvet was down, or before it enforced this policy";
    text += &section(report, title, "DELETE THESE, SO THAT NEW ONES GET THE CHANGES", |Record { missed, .. }| {
        let cell = || format!("{} [{}]", listed(&missed.pods, "and"), joined(&missed.rules));
        Vec::from_iter((!missed.pods.is_empty()).then(cell))
    });
    text.extend(gone.map(|gone| {
        section(gone, "No longer", "GPUVET WOULD NO LONGER", |record| {
            let verb = |severity| if severity == Severity::Deny { "deny it" } else { "report it" };
            let findings =
                record.findings.iter().map(|finding| format!("{} [{}]", verb(finding.severity), finding.rule));
            let changes = record.changes.iter().map(|change| format!("{} [{}]", change.action, change.rule));
            Vec::from_iter(BTreeSet::from_iter(findings.chain(changes)))
        })
    }));
    let isolated = report.count(|record| record.changes.iter().any(|change| change.rule == ISOLATION));
    if isolated > 0 {
        let note = format!(
            "{ISOLATION} would hide unrequested GPUs from {}, which --output json lists.",
            counted(isolated, "workload")
        );
        text += &labelled("note", GREEN, &[note]);
    }
    text += &labelled("note", GREEN, &report.notes);
    let changed = match report.count(|record| !record.changes.is_empty()) {
        0 => String::new(),
        count => format!(" {count} would be changed,"),
    };
    text += &labelled("error", RED, &report.errors);
    let Summary { workloads, pods, denied, replacement_blocked, exposed, overrun } = summary(report);
    let (workloads, pods) = (counted(workloads, "workload"), counted(pods, "pod"));
    text + &format!(
        "{workloads} with {pods}: {denied} would be denied,{changed} {replacement_blocked} could not replace a pod, \
         {exposed} may see other GPUs, {overrun} beyond a reservation or a limit\n"
    )
}

/// A row for each cell of a record that is not empty.
fn section(report: &Report, title: &str, column: &str, cells: impl Fn(&Record) -> Vec<String>) -> String {
    let mut rows = Vec::new();
    for record @ Record { id, pods, .. } in &report.records {
        for cell in cells(record).into_iter().filter(|cell| !cell.is_empty()) {
            rows.push([id.namespace.clone(), format!("{}/{}", id.kind, id.name), pods.to_string(), cell]);
        }
    }
    if rows.is_empty() {
        return String::new();
    }
    format!("{}\n{}\n", styled(BOLD, title), table(["NAMESPACE", "WORKLOAD", "PODS", column], rows))
}

fn joined(rules: &BTreeSet<&str>) -> String {
    Vec::from_iter(rules.iter().copied()).join(", ")
}

fn worst_reasons(findings: &[Finding]) -> Vec<String> {
    let worst = findings.iter().map(|finding| finding.severity).max();
    let worst = findings.iter().filter(|finding| Some(finding.severity) == worst);
    worst.map(|finding| finding.problem.clone()).collect()
}
