//! The report of `audit` as `openreports.io` objects, which Policy Reporter shows.
//!
//! Every workload gets a Report, a clean one too, so that applying a later audit replaces what was fixed.

use jiff::Timestamp;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use crate::engine::{Finding, Severity};
use crate::inspect::audit::{Record, Report};
use crate::model::drop_nulls;
use crate::rules::GPU_QUOTA;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct List<'r> {
    api_version: &'static str,
    kind: &'static str,
    #[serde(serialize_with = "one_at_a_time")]
    items: &'r [Record],
}

pub fn list(report: &Report) -> List<'_> {
    List { api_version: "v1", kind: "List", items: &report.records }
}

fn one_at_a_time<S: Serializer>(records: &&[Record], serializer: S) -> Result<S::Ok, S::Error> {
    let now = Timestamp::now();
    serializer.collect_seq(records.iter().map(|record| object(record, now)))
}

fn object(record: &Record, now: Timestamp) -> Value {
    let entry =
        |policy: &str, category: &str, (result, severity): (&str, &str), message: &str, path: Option<String>| {
            json!({
                "source": "gpuvet", "policy": policy, "category": category, "result": result, "severity": severity,
                "scored": true, "message": message, "timestamp": {"seconds": now.as_second(), "nanos": 0},
                "properties": path.map(|path| json!({"path": path})),
            })
        };
    let of_finding = |category: &str, finding: &Finding| {
        let grade = match finding.severity {
            Severity::Deny if record.replacement_blocked_by.contains(finding.rule) => ("fail", "critical"),
            Severity::Deny => ("fail", "high"),
            Severity::Warn => ("warn", "medium"),
            Severity::Audit => ("warn", "info"),
        };
        entry(finding.rule, category, grade, &finding.message(), Some(finding.path.to_string()))
    };
    let mut results = Vec::from_iter(record.findings.iter().map(|finding| of_finding("Admission", finding)));
    results.extend(record.exposures.iter().map(|finding| of_finding("GPU exposure", finding)));
    for finding in &record.overruns {
        results.push(of_finding(if finding.rule == GPU_QUOTA { "GPU limit" } else { "Reservation" }, finding));
    }
    if results.is_empty() {
        results.push(entry("gpuvet", "Admission", ("pass", "info"), "No rule has a finding.", None));
    }
    let count = |result: &str| results.iter().filter(|entry| entry["result"] == result).count();
    let id = &record.id;
    let subject = json!({"apiVersion": record.api_version, "kind": id.kind, "name": id.name, "uid": record.uid});
    let mut scope = subject.clone();
    scope["namespace"] = id.namespace.as_str().into();
    let mut object = json!({
        "apiVersion": "openreports.io/v1alpha1",
        "kind": "Report",
        "metadata": {
            "name": name_of(record),
            "namespace": id.namespace,
            "labels": {"app.kubernetes.io/managed-by": "gpuvet"},
            // The report goes when its workload does.
            "ownerReferences": record.uid.as_ref().map(|_| [&subject]),
        },
        "source": "gpuvet",
        "scope": scope,
        "summary": {"pass": count("pass"), "fail": count("fail"), "warn": count("warn"), "error": 0, "skip": 0},
        "results": results,
    });
    drop_nulls(&mut object);
    object
}

fn name_of(record: &Record) -> String {
    let by_name = || format!("{}-{}", record.id.kind, record.id.name);
    let name = record.uid.clone().unwrap_or_else(by_name).to_ascii_lowercase();
    let name: String = name.chars().map(|it| if it.is_ascii_alphanumeric() { it } else { '-' }).take(240).collect();
    format!("gpuvet-{}", name.trim_end_matches('-'))
}
