//! `gpuvet explain`: the manuals that are built into the program.

use crate::commands::check::FILE_CHECKS;
use crate::commands::terminal::{BOLD, styled, table};
use crate::model::wording::{nearest_or_containing, quoted};
use crate::rules;

pub fn manual_of(id: &str) -> Option<&'static str> {
    let of_files = || FILE_CHECKS.iter().find(|(known, _)| *known == id).map(|(_, manual)| *manual);
    let of_site = || id.starts_with(rules::site::PREFIX).then_some(rules::site::RULE.manual);
    rules::find(id).map(|rule| rule.manual).or_else(of_files).or_else(of_site)
}

pub fn index() -> String {
    let mut rows: Vec<[String; 3]> = rules::ALL
        .iter()
        .chain([&&rules::site::RULE])
        .map(|rule| [rule.id, default_of(rule), &rule.summary().replace('`', "")].map(str::to_owned))
        .collect();
    rows.sort();
    table(["RULE", "DEFAULT", "WHAT IT DOES"], rows) + "\nFor one rule's manual: gpuvet explain RULE\n"
}

pub fn page(id: &str) -> anyhow::Result<String> {
    let Some(manual) = manual_of(id) else {
        let meant = nearest_or_containing(id, rules::ALL.iter().map(|rule| rule.id));
        let advice =
            meant.map_or_else(|| "gpuvet explain lists them".to_owned(), |meant| format!("Did you mean {meant}?"));
        anyhow::bail!("there is no rule {}. {advice}", quoted(id));
    };
    let default = rules::find(id).map(|rule| format!(" (default: {})", default_of(rule))).unwrap_or_default();
    let (mut text, mut is_code) = (format!("{}{default}\n\n", styled(BOLD, id)), false);
    for line in manual.lines() {
        if line.starts_with("```") {
            is_code = !is_code;
        } else if is_code {
            text += &format!("    {line}\n");
        } else {
            text += &(line.strip_prefix("## ").map_or_else(|| line.to_owned(), |heading| styled(BOLD, heading)) + "\n");
        }
    }
    Ok(text)
}

pub fn default_of(rule: &rules::Descriptor) -> &'static str {
    let works_as_it_is = (rule.read)(&serde_json::Map::new().into()).is_ok_and(|rule| rule.is_configured());
    if works_as_it_is { rule.default_mode.name() } else { "needs settings" }
}
