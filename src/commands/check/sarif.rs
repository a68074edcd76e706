//! The findings of `check` in SARIF 2.1.0, which code hosts show on a pull request.

use std::cell::RefCell;

use serde::ser::{Serialize, SerializeMap, SerializeSeq, Serializer};
use serde_json::{Value, json};

use super::manifest::{Excerpt, Located};
use super::report::{InFile, Judged};
use super::run::Run;
use crate::commands::explain::manual::manual_of;
use crate::engine::Severity;

#[derive(serde::Serialize)]
pub struct Log<'r> {
    #[serde(rename = "$schema")]
    schema: &'static str,
    version: &'static str,
    runs: [SarifRun<'r>; 1],
}

struct SarifRun<'r>(RefCell<&'r mut Run>);

/// They are written while the run goes on.
struct Results<'s, 'r>(&'s SarifRun<'r>);

pub fn log(run: &mut Run) -> Log<'_> {
    Log { schema: "https://json.schemastore.org/sarif-2.1.0.json", version: "2.1.0", runs: [SarifRun(run.into())] }
}

impl Serialize for SarifRun<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("columnKind", "unicodeCodePoints")?;
        map.serialize_entry("results", &Results(self))?;
        let report = &self.0.borrow().report;
        let rules = Vec::from_iter(report.rules.iter().copied().map(rule));
        let driver = json!({"name": "gpuvet", "version": env!("CARGO_PKG_VERSION"), "rules": rules});
        map.serialize_entry("tool", &json!({"driver": driver}))?;
        let notes = Vec::from_iter(report.notes.iter().map(|note| json!({"level": "note", "message": message(note)})));
        map.serialize_entry(
            "invocations",
            &json!([{"executionSuccessful": true, "toolExecutionNotifications": notes}]),
        )?;
        map.end()
    }
}

impl Serialize for Results<'_, '_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (mut list, mut run) = (serializer.serialize_seq(None)?, self.0.0.borrow_mut());
        run.results(
            |judged| judged,
            |Judged { file, kind, name, findings, .. }| {
                let prefix = format!("{kind} {name}: ");
                findings.iter().try_for_each(|located| list.serialize_element(&result(&file, &prefix, located)))
            },
        )?;
        for InFile { file, located } in run.report.warnings.iter().chain(&run.report.errors) {
            list.serialize_element(&result(file, "", located))?;
        }
        list.end()
    }
}

fn rule(id: &str) -> Value {
    let manual = without_placeholders(manual_of(id).unwrap_or(id));
    let summary = json!({"text": manual.lines().next()});
    json!({"id": id, "shortDescription": summary, "fullDescription": summary, "help": {"text": manual, "markdown": manual}})
}

/// In SARIF a single brace starts a placeholder.
fn without_placeholders(text: &str) -> String {
    text.replace('{', "{{").replace('}', "}}")
}

/// Square brackets would make a link of the user's text.
fn message(text: &str) -> Value {
    json!({"text": without_placeholders(text).replace('[', "\\[").replace(']', "\\]")})
}

fn result(file: &str, prefix: &str, located: &Located) -> Value {
    let finding = &located.finding;
    let level = match finding.severity {
        Severity::Deny => "error",
        Severity::Warn => "warning",
        Severity::Audit => "note",
    };
    let region = match &located.excerpt {
        Some(Excerpt { line, marked: Some((text, marks)) }) => {
            let [start, end] = [marks.start, marks.end].map(|at| text[..at].chars().count() + 1);
            json!({"startLine": line, "startColumn": start, "endColumn": end})
        }
        _ => json!({"startLine": located.line().unwrap_or(1)}),
    };
    let message = message(&format!("{prefix}{}", finding.message()));
    let location = json!({"physicalLocation": {"artifactLocation": {"uri": uri(file)}, "region": region}});
    json!({"ruleId": finding.rule, "level": level, "message": message, "locations": [location]})
}

fn uri(file: &str) -> String {
    let escape = |byte: u8| match byte {
        _ if byte.is_ascii_alphanumeric() || b"-._~/".contains(&byte) => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    let path: String = file.trim_start_matches("./").bytes().map(escape).collect();
    if path.starts_with('/') { format!("file://{path}") } else { path }
}
