//! What the policy did to the objects of one case, and how that differs from what the case expects.

use std::collections::BTreeMap;

use super::file::Expected;
use crate::commands::check::Judged;
use crate::engine::Severity;
use crate::model::wording::one_line;

/// By rule id, a line about the first object that the rule concerns.
type ByRule = BTreeMap<&'static str, String>;

/// Empty if the case passes.
pub fn differences(results: &[Judged], expected: &Expected) -> String {
    let (mut denied, mut warned, mut changed) = (ByRule::new(), ByRule::new(), ByRule::new());
    for result in results {
        let object = format!("{} {}", result.kind, result.name);
        for finding in result.findings.iter().map(|located| &located.finding) {
            let rules = match finding.severity {
                Severity::Deny => &mut denied,
                Severity::Warn => &mut warned,
                Severity::Audit => continue,
            };
            rules.entry(finding.rule).or_insert_with(|| format!("{object}: {}", finding.message()));
        }
        for &rule in &result.applied {
            changed.entry(rule).or_insert_with(|| format!("{object} is changed."));
        }
    }
    let mut lines = Vec::new();
    for (list, expected, found) in [
        ("denied", &expected.denied, denied),
        ("warned", &expected.warned, warned),
        ("changed", &expected.changed, changed),
    ] {
        let Some(expected) = expected.as_ref().filter(|ids| !ids.iter().eq(found.keys())) else { continue };
        let wanted = Vec::from_iter(expected.iter().map(String::as_str)).join(", ");
        let got = Vec::from_iter(found.keys().copied()).join(", ");
        lines.push(format!("  {list}: expected [{wanted}], but got [{got}]"));
        let unexpected = found.iter().filter(|(rule, _)| !expected.contains(**rule));
        lines.extend(unexpected.map(|(rule, line)| format!("    [{rule}] {line}")));
        let skipped = expected.iter().filter(|rule| results.iter().any(|it| it.unjudged.contains(rule.as_str())));
        lines.extend(skipped.map(|rule| format!("    [{rule}] was skipped: clusterState lacks what it needs.")));
    }
    lines.into_iter().map(|line| one_line(line) + "\n").collect()
}
