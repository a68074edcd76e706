//! From the `rules` map to a set of active rules.

use std::borrow::Cow;
use std::sync::Arc;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::model::wording::quoted;
use crate::model::{Path, drop_nulls};
use crate::rules::site::{Definition, SiteRule};
use crate::rules::{self, Active, Descriptor, Mode, RuleSet, SettingError, Shared, read_settings, site, suggestion};

/// Holds the place of a `rules` map, which is read only after overrides are merged into it.
#[derive(Default)]
pub struct RuleSettings;

impl<'de> Deserialize<'de> for RuleSettings {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Map::deserialize(deserializer).map(|_| Self)
    }
}

impl JsonSchema for RuleSettings {
    fn schema_name() -> Cow<'static, str> {
        "Rules".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut property = |rule: &&Descriptor| {
            let mut schema = (rule.schema)(generator).to_value();
            schema["description"] = rule.summary().into();
            schema["properties"]["mode"] = generator.subschema_for::<Mode>().to_value();
            schema["properties"]["mode"]["default"] = rule.default_mode.name().into();
            (rule.id.to_owned(), schema)
        };
        let properties: Map<String, Value> = rules::ALL.iter().map(&mut property).collect();
        let site_rule = property(&&site::RULE).1;
        json_schema!({
            "type": "object",
            "properties": properties,
            "patternProperties": {(site::PATTERN): site_rule},
            "additionalProperties": false,
        })
    }
}

/// Gives a site rule from its id and its settings.
pub type ReadSiteRule<'a> = &'a mut dyn FnMut(&str, &Value) -> Result<Arc<Definition>, SettingError>;

/// The rules of one `rules` map. Site rules get their own ids only in [`Self::into_set`].
#[derive(Clone)]
pub struct Activated {
    built_in: Vec<Active>,
    /// With their ids and wanted modes.
    site: Vec<(String, Arc<Definition>, Mode)>,
    shared: Arc<Shared>,
    max_mode: Mode,
}

impl Activated {
    pub fn into_set(self) -> RuleSet {
        let mut set = RuleSet { active: self.built_in, site: Vec::new(), shared: self.shared };
        for (id, definition, wanted_mode) in self.site {
            let rule = Arc::new(SiteRule::named(&id, definition, wanted_mode, set.site.len()));
            let mode = wanted_mode.min(self.max_mode);
            set.active.push(Active { descriptor: rule.descriptor, rule: rule.clone(), mode, wanted_mode });
            set.site.push(rule);
        }
        set
    }
}

pub fn activate(rules: &Value, max_mode: Mode, read_site_rule: ReadSiteRule) -> Result<Activated, SettingError> {
    check_ids(rules)?;
    let under = |id: &str, error: SettingError| error.under(&Path::default().key(id.to_owned()));
    let (mut built_in, mut site, mut by_id) = (Vec::new(), Vec::new(), Map::new());
    for &descriptor in rules::ALL {
        let id = descriptor.id;
        let (settings, wanted_mode) = settings_and_mode(descriptor, &rules[id]).map_err(|error| under(id, error))?;
        let (rule, mode) = ((descriptor.read)(&settings).map_err(|error| under(id, error))?, wanted_mode.min(max_mode));
        by_id.insert(id.to_owned(), json!({"written": settings, "wanted_mode": wanted_mode.name()}));
        if mode != Mode::Off && rule.is_configured() {
            built_in.push(Active { descriptor, rule, mode, wanted_mode });
        }
    }
    for (id, written) in site::entries(rules) {
        let (settings, wanted_mode) = settings_and_mode(&site::RULE, written).map_err(|error| under(id, error))?;
        let definition = read_site_rule(id, &settings).map_err(|error| under(id, error))?;
        site.extend((wanted_mode.min(max_mode) != Mode::Off).then(|| (id.clone(), definition, wanted_mode)));
    }
    let shared = Arc::new(read_settings(&Value::Object(by_id))?);
    Ok(Activated { built_in, site, shared, max_mode })
}

pub fn check_ids(settings: &Value) -> Result<(), SettingError> {
    let is_unknown = |id: &&String| rules::find(id).is_none() && !id.starts_with(site::PREFIX);
    let Some(id) = settings.as_object().into_iter().flat_map(Map::keys).find(is_unknown) else { return Ok(()) };
    let known: Vec<&str> = rules::ALL.iter().map(|rule| rule.id).collect();
    let advice = match ["require", "add"].iter().any(|key| settings[id].get(key).is_some()) {
        true => format!("The id of a rule of your own starts with {}", site::PREFIX),
        false => suggestion(id, &known),
    };
    Err(SettingError::new(Path::default().key(id.clone()), format!("unknown rule {}. {advice}", quoted(id))))
}

fn settings_and_mode(descriptor: &Descriptor, written: &Value) -> Result<(Value, Mode), SettingError> {
    let mut settings = match written {
        Value::Null => Map::new(),
        Value::Object(settings) => settings.clone(),
        _ => return Err(SettingError::new(Path::default(), "expected a map, such as {mode: warn}")),
    };
    let mode: Option<Mode> =
        read_settings(&settings.remove("mode").unwrap_or_default()).map_err(|it| it.under(&Path::of("mode")))?;
    let mut settings = Value::Object(settings);
    drop_nulls(&mut settings);
    Ok((settings, mode.unwrap_or(descriptor.default_mode)))
}
