//! JSON with positions. A YAML parser would refuse values that follow each other without `---`.

use std::collections::HashMap;
use std::fmt;
use std::ops::Range;

use serde::Deserializer;
use serde::de::{MapAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::limits::{MAX_REPEATED_KEYS, check_size};
use super::list::ListItems;
use super::place::Offset;
use super::{Dialect, Document, Place, Position, RepeatedKey, YamlError};
use crate::model::{Step, without_position};

fn values(text: &str) -> impl Iterator<Item = serde_json::Result<&RawValue>> {
    serde_json::Deserializer::from_str(text).into_iter()
}

/// Where each value ends. `None` for a text that is not meant as JSON, though it may be YAML in flow style.
pub(super) fn document_ends(text: &str) -> Option<Vec<usize>> {
    let mut lines = text.lines().map(str::trim_start);
    lines.find(|line| !line.is_empty() && !is_comment(line.as_bytes()))?.strip_prefix('{')?;
    let mut ends = Vec::new();
    for value in values(text) {
        match value {
            Ok(raw) => ends.push(span_of(raw.get(), text).end),
            Err(error) if is_at_comment(&error, text) => break,
            Err(_) => return text[*ends.last()?..].trim_start().starts_with('{').then_some(ends),
        }
    }
    Some(ends)
}

pub(super) fn load(text: &str, offset: Offset, items: &mut ListItems) {
    let line_ends = text.match_indices('\n').map(|(at, _)| at).collect();
    let mut reader = Reader { text, offset, line_ends, items, values: 0, path: Vec::new(), repeated: Vec::new() };
    for raw in values(text) {
        let read = raw.map_err(|error| match is_at_comment(&error, text) {
            true => {
                YamlError { line: offset.lines + error.line(), problem: "JSON has no comments. Remove this one".into() }
            }
            false => syntax_error(offset.lines + error.line(), &error),
        });
        let read = read.and_then(|raw| reader.node(raw));
        let repeated_keys = std::mem::take(&mut reader.repeated);
        reader.values = 0;
        (reader.items.each)(read.map(|(value, place)| Document { value, place, repeated_keys }));
    }
}

fn is_comment(text: &[u8]) -> bool {
    text.starts_with(b"//") || text.starts_with(b"/*")
}

fn is_at_comment(error: &serde_json::Error, text: &str) -> bool {
    let line = text.split('\n').nth(error.line().saturating_sub(1)).unwrap_or_default();
    line.as_bytes().get(error.column().saturating_sub(1)..).is_some_and(is_comment)
}

/// Where `part`, which is a slice of `whole`, lies in it.
pub fn span_of(part: &str, whole: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - whole.as_ptr().addr();
    start..start + part.len()
}

fn syntax_error(line: usize, error: &serde_json::Error) -> YamlError {
    YamlError { line, problem: format!("this is not JSON: {}", without_position(error)) }
}

struct Reader<'t, 's> {
    text: &'t str,
    offset: Offset,
    line_ends: Vec<usize>,
    items: &'t mut ListItems<'s>,
    /// How many values are in memory.
    values: usize,
    path: Vec<Step>,
    repeated: Vec<RepeatedKey>,
}

impl Reader<'_, '_> {
    fn position(&self, raw: &RawValue) -> Position {
        let bytes = span_of(raw.get(), self.text);
        self.offset.position(self.line_ends.partition_point(|end| *end < bytes.start) + 1, bytes)
    }

    fn node(&mut self, raw: &RawValue) -> Result<(Value, Place), YamlError> {
        let (json, at) = (raw.get(), self.position(raw));
        self.values += 1;
        check_size(self.path.len(), self.values, at.line)?;
        let broken = |error| syntax_error(at.line, &error);
        let mut children = Vec::new();
        let value = match json.as_bytes().first() {
            Some(b'{') => {
                let entries = serde_json::Deserializer::from_str(json).deserialize_map(Entries).map_err(broken)?;
                self.map(entries, &mut children)?.into()
            }
            Some(b'[') => self.list(serde_json::from_str(json).map_err(broken)?, &mut children)?.into(),
            Some(b'"') => serde_json::from_str(json).map_err(broken)?,
            _ => Dialect::Kubectl.resolve(json),
        };
        Ok((value, Place { name: at.clone(), value: at, children }))
    }

    fn list(&mut self, raws: Vec<&RawValue>, children: &mut Vec<(Step, Place)>) -> Result<Vec<Value>, YamlError> {
        let mut list = Vec::new();
        for raw in raws {
            let (values, repeats) = (self.values, self.repeated.len());
            let item = self.child(Step::Index(list.len()), raw)?;
            match self.items.take(&self.path, item, &mut self.repeated, repeats) {
                Some((value, place)) => {
                    children.push((Step::Index(list.len()), place));
                    list.push(value);
                }
                None => self.values = values,
            }
        }
        Ok(list)
    }

    fn map(
        &mut self,
        entries: Vec<(&RawValue, &RawValue)>,
        children: &mut Vec<(Step, Place)>,
    ) -> Result<Map<String, Value>, YamlError> {
        let (mut map, mut written) = (Map::new(), HashMap::new());
        for (key, raw) in entries {
            let again = self.position(key);
            let key: String = serde_json::from_str(key.get()).map_err(|error| syntax_error(again.line, &error))?;
            let step = Step::Key(key.clone().into());
            if let Some(first) = written.insert(key.clone(), again.clone())
                && self.repeated.len() < MAX_REPEATED_KEYS
            {
                let path = self.path.iter().chain([&step]).cloned().collect();
                self.repeated.push(RepeatedKey { path, first, again: again.clone() });
            }
            self.items.note_key(&self.path, &key, &map);
            let (value, place) = self.child(step.clone(), raw)?;
            children.push((step, Place { name: again, ..place }));
            map.insert(key, value);
        }
        Ok(map)
    }

    fn child(&mut self, step: Step, raw: &RawValue) -> Result<(Value, Place), YamlError> {
        self.path.push(step);
        let child = self.node(raw);
        self.path.pop();
        child
    }
}

/// An object's keys and values as they are written, repeated ones too.
struct Entries;

impl<'de> Visitor<'de> for Entries {
    type Value = Vec<(&'de RawValue, &'de RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}
