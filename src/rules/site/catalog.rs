//! The `site-*` entries of a policy: each is compiled once, however many overrides repeat it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_json::Value;

use super::{Definition, ids};
use crate::model::Path;
use crate::model::names::is_dns_label;
use crate::model::wording::{nearest, quoted};
use crate::rules::SettingError;

#[derive(Default)]
pub struct Catalog {
    ids: HashSet<String>,
    by_settings: HashMap<Value, Arc<Definition>>,
}

/// The site rules of a `rules` map, in the order in which they are written.
pub fn entries(rules: &Value) -> impl Iterator<Item = (&String, &Value)> {
    rules.as_object().into_iter().flatten().filter(|(id, settings)| id.starts_with(ids::PREFIX) && !settings.is_null())
}

impl Catalog {
    /// While the policy is read. `settings` are without the mode.
    pub fn add(&mut self, id: &str, settings: &Value) -> Result<Arc<Definition>, SettingError> {
        let error = |problem: String| SettingError::new(Path::default(), problem);
        if !is_dns_label(id) {
            let problem = "a site rule's id is site- and then lower-case letters, digits and -, up to 63 in all";
            return Err(error(problem.to_owned()));
        }
        let rule = self.get(settings).map_err(|cause| {
            let is_only_a_mode = settings.as_object().is_some_and(|it| it.is_empty()) && !self.ids.contains(id);
            let meant = nearest(id, self.ids.iter().map(String::as_str)).filter(|_| is_only_a_mode);
            meant.map_or(cause, |meant| error(format!("unknown rule {}. Did you mean {}?", quoted(id), quoted(meant))))
        })?;
        self.ids.insert(id.to_owned());
        if self.ids.len() > ids::MAX_RULES {
            return Err(error(format!("a policy has at most {} site rules", ids::MAX_RULES)));
        }
        self.by_settings.entry(settings.clone()).or_insert_with(|| rule.clone());
        Ok(rule)
    }

    pub fn get(&self, settings: &Value) -> Result<Arc<Definition>, SettingError> {
        self.by_settings.get(settings).cloned().map_or_else(|| Definition::read(settings).map(Arc::new), Ok)
    }
}
