//! The facts that the inputs define, such as queues and volumes.

use std::collections::HashMap;

use super::manifest::{DEFINED_TWICE, Excerpt, Located};
use super::report::Report;
use crate::cluster::{Fact, Key, Kind};
use crate::engine::{Diagnostic, Severity};
use crate::model::Path;
use crate::model::wording::quoted;

pub struct Definition {
    pub kind: Kind,
    pub key: Key,
    pub fact: Fact,
    pub file: String,
    /// Where its name is. `None` if it has only a `generateName`, and so replaces nothing.
    pub name: Option<Excerpt>,
}

/// Warns of each definition that replaces a different one.
pub fn report_conflicts(definitions: &[Definition], report: &mut Report) {
    let mut latest = HashMap::new();
    for definition in definitions {
        let Definition { kind, key, fact, file, name: Some(name) } = definition else { continue };
        if let Some((earlier, line)) = latest.insert((kind, key), (definition, name.line))
            && earlier.fact != *fact
        {
            let problem =
                format!("the {} {} is defined differently in {}:{line}", kind.name(), quoted(key), earlier.file);
            let advice =
                "The last definition counts for all inputs. Check what is meant for another cluster by itself.";
            let finding = Diagnostic::new(Path::of("metadata.name"), problem, advice).by(DEFINED_TWICE, Severity::Warn);
            report.add(file, [Located { finding, excerpt: Some(name.clone()) }]);
        }
    }
}
