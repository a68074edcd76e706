//! Overrides, and the rule set that each combination of them gives.

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, OnceLock};

use jiff::Timestamp;
use parking_lot::RwLock;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::lineage::Member;
use super::rule_settings::{Activated, RuleSettings, activate, check_ids};
use super::time::Moment;
use super::workload_selector::{WorkloadSelector, WrittenSelector};
use super::{Policy, read_each};
use crate::cluster::Labels;
use crate::model::names::NAMESPACE_NAME_LABEL;
use crate::model::{LabelSelector, Operator, Path, Requirement, Word, items};
use crate::rules::{Mode, RuleSet, SettingError, site};

const MAX_COMBINATIONS: usize = 1024;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Override {
    /// The namespaces that it applies to: all unless set.
    namespace_selector: Option<Selector>,
    /// The workloads that it applies to, with their pods: all unless set.
    workloads: Option<Vec<WrittenSelector>>,
    /// Why it exists, for whoever reads the policy.
    reason: Option<Word>,
    /// When it stops applying, such as 2027-03-01T00:00:00Z.
    until: Option<Moment>,
    /// Merged into the rules above: maps merge, lists replace and null unsets.
    #[serde(rename = "rules")]
    _rules: RuleSettings,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Selector {
    match_labels: BTreeMap<String, Word>,
    match_expressions: Vec<Expression>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Expression {
    key: String,
    operator: SetOperator,
    #[serde(default)]
    values: Vec<Word>,
}

#[derive(Deserialize, JsonSchema)]
enum SetOperator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

pub struct Layer {
    selector: LabelSelector<'static>,
    /// Empty for all of them.
    pub(super) workloads: Vec<WorkloadSelector>,
    /// For messages. `None` if it applies everywhere.
    pub(super) written_selectors: Option<String>,
    pub(super) reason: Option<String>,
    pub(super) until: Option<Timestamp>,
    /// With its nulls, which unset.
    settings: Value,
}

pub struct Layers {
    base_settings: Value,
    base: Activated,
    /// Made on first use, so that a policy that is only validated leaves nothing behind.
    base_set: OnceLock<Arc<RuleSet>>,
    site_rules: site::Catalog,
    pub(super) layers: Vec<Layer>,
    max_mode: Mode,
    combined: RwLock<HashMap<Vec<usize>, Arc<RuleSet>>>,
}

impl Layers {
    pub fn read(policy: &Value, overrides: Vec<Override>, max_mode: Mode) -> Result<Self, SettingError> {
        let base_settings = policy["rules"].clone();
        let mut site_rules = site::Catalog::default();
        let mut check = |rules: &Value| activate(rules, max_mode, &mut |id, settings| site_rules.add(id, settings));
        let base = check(&base_settings).map_err(|error| error.under(&Path::of("rules")))?;
        let entries = Vec::from_iter(overrides.into_iter().zip(items(&policy["overrides"])));
        let layers = read_each(Path::of("overrides"), entries, |(entry, written)| {
            let (settings, mut merged) = (written["rules"].clone(), base_settings.clone());
            json_patch::merge(&mut merged, &settings);
            check_ids(&settings).and_then(|()| check(&merged)).map_err(|error| error.under(&Path::of("rules")))?;
            let selectors = [&written["namespaceSelector"], &written["workloads"]];
            let selectors = selectors.into_iter().filter(|selector| !selector.is_null()).map(Value::to_string);
            Ok(Layer {
                selector: entry.namespace_selector.unwrap_or_default().checked()?,
                workloads: entry.workloads.map(WorkloadSelector::read_all).transpose()?.unwrap_or_default(),
                written_selectors: selectors.reduce(|a, b| a + " and " + &b),
                reason: entry.reason.map(|reason| reason.0),
                until: entry.until.map(|moment| moment.0),
                settings,
            })
        })?;
        let (base_set, combined) = Default::default();
        Ok(Self { base_settings, base, base_set, site_rules, layers, max_mode, combined })
    }

    /// Each override was checked over the base rules. Only the keys of a site rule can disagree with each other.
    fn combine(&self, applying: &[usize]) -> Activated {
        let activate = |rules: &Value| activate(rules, self.max_mode, &mut |_, settings| self.site_rules.get(settings));
        let mut merged = self.base_settings.clone();
        for settings in applying.iter().map(|at| &self.layers[*at].settings) {
            json_patch::merge(&mut merged, settings);
            for (id, change) in site::entries(settings) {
                // Where they do, the later override is merged over the base rule alone.
                if activate(&serde_json::json!({id: merged[id]})).is_err() {
                    merged[id] = self.base_settings[id].clone();
                    json_patch::merge(&mut merged[id], change);
                }
            }
        }
        activate(&merged).unwrap_or_else(|_| self.base.clone())
    }
}

impl Policy {
    /// The rules of a namespace, given its labels if they are known, or of one pod or workload there.
    pub fn rules_for(
        &self,
        namespace: &str,
        labels: Option<&Labels>,
        member: Option<Member>,
        now: Timestamp,
    ) -> Arc<RuleSet> {
        let Layers { base, base_set, layers, combined, .. } = &self.layers;
        let lineage = LazyCell::new(|| member.map(Member::lineage).unwrap_or_default());
        let applies = |at: &usize| {
            let layer = &layers[*at];
            let has_member = || lineage.iter().any(|(kind, name)| layer.selects_workload(namespace, kind, name));
            layer.is_current(now)
                && layer.selects_namespace(namespace, labels)
                && (layer.workloads.is_empty() || has_member())
        };
        let applying: Vec<usize> = (0..layers.len()).filter(applies).collect();
        if applying.is_empty() {
            return base_set.get_or_init(|| base.clone().into_set().into()).clone();
        }
        if let Some(rules) = combined.read().get(&applying) {
            return rules.clone();
        }
        let rules = Arc::new(self.layers.combine(&applying).into_set());
        let mut combined = combined.write();
        if combined.len() >= MAX_COMBINATIONS {
            combined.clear();
        }
        combined.insert(applying, rules.clone());
        rules
    }

    /// Whether an object's name or owner can change its rules.
    pub fn selects_workloads(&self) -> bool {
        self.layers.layers.iter().any(|layer| !layer.workloads.is_empty())
    }

    /// Whether a namespace's labels can change its rules.
    pub fn reads_namespace_labels(&self, now: Timestamp) -> bool {
        self.layers.layers.iter().filter(|layer| layer.is_current(now)).any(|Layer { selector, .. }| {
            let mut keys =
                selector.match_labels.keys().chain(selector.match_expressions.iter().map(|it| it.key.as_str()));
            keys.any(|key| key != NAMESPACE_NAME_LABEL)
        })
    }

    /// Each `site-*` entry: the map that it is in, its id and its settings.
    pub fn written_site_rules(&self) -> impl Iterator<Item = (Path, &str, &Value)> {
        let layers = self.layers.layers.iter().enumerate();
        let overrides = layers.map(|(at, layer)| (Path::of("overrides").index(at).key("rules"), &layer.settings));
        let maps = [(Path::of("rules"), &self.layers.base_settings)].into_iter().chain(overrides);
        maps.flat_map(|(place, rules)| site::entries(rules).map(move |(id, settings)| (place.clone(), &**id, settings)))
    }
}

impl Layer {
    pub(super) fn is_current(&self, now: Timestamp) -> bool {
        self.until.is_none_or(|until| now < until)
    }

    /// Whether it can apply to anything there.
    pub(super) fn selects_namespace(&self, namespace: &str, labels: Option<&Labels>) -> bool {
        let label = |key: &str| if key == NAMESPACE_NAME_LABEL { Some(namespace) } else { labels?.get(key) };
        let is_named = self.workloads.is_empty() || self.workloads.iter().any(|it| it.namespace.matches(namespace));
        is_named && self.selector.matches(label)
    }

    pub(super) fn selects_workload(&self, namespace: &str, kind: &str, name: &str) -> bool {
        self.workloads.iter().any(|selector| selector.matches(namespace, kind, name))
    }
}

impl Selector {
    fn checked(self) -> Result<LabelSelector<'static>, SettingError> {
        let requirement = |expression: Expression| {
            let (operator, takes_values) = match expression.operator {
                SetOperator::In => (Operator::In, true),
                SetOperator::NotIn => (Operator::NotIn, true),
                SetOperator::Exists => (Operator::Exists, false),
                SetOperator::DoesNotExist => (Operator::DoesNotExist, false),
            };
            if takes_values == expression.values.is_empty() {
                let problem = format!("{operator:?} {} values", if takes_values { "needs" } else { "takes no" });
                return Err(SettingError::new(Path::default(), problem));
            }
            Ok(Requirement::new(&expression.key, operator, expression.values.into_iter().map(|value| value.0)))
        };
        let path = Path::of("namespaceSelector.matchExpressions");
        Ok(LabelSelector {
            match_labels: self.match_labels.into_iter().map(|(key, value)| (key.into(), value.0.into())).collect(),
            match_expressions: read_each(path, self.match_expressions, requirement)?,
        })
    }
}
