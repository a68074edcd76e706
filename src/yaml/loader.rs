//! Builds documents from the parser's events: anchors, merge keys, repeated keys and their limits.

use std::collections::{HashMap, HashSet};

use granit_parser::{Event, Options, Parser, ScalarStyle, Span, StrInput};
use serde_json::{Map, Value};

use super::hints::likely_cause;
use super::limits::{MAX_REPEATED_KEYS, check_size};
use super::list::ListItems;
use super::place::Offset;
use super::{AliasBudget, Dialect, Document, Place, Position, RepeatedKey, YamlError};
use crate::model::wording::quoted;
use crate::model::{Path, Step};

const BYTES_PER_NODE: usize = 256;

/// Every document of `text` that is not empty.
pub fn load(text: &str, dialect: Dialect) -> Result<Vec<Document>, YamlError> {
    documents(Loader::new(text, dialect, &AliasBudget::default()))
}

/// For a part of a manifest. The objects of a List go to `items`.
pub(super) fn load_at(
    text: &str,
    offset: Offset,
    aliases: &AliasBudget,
    items: &mut ListItems,
) -> Result<Vec<Document>, YamlError> {
    documents(Loader { offset, items: Some(items), ..Loader::new(text, Dialect::Kubectl, aliases) })
}

fn documents(mut loader: Loader) -> Result<Vec<Document>, YamlError> {
    let mut documents = Vec::new();
    loop {
        match loader.next()? {
            (Event::StreamEnd, _) => return Ok(documents),
            (Event::StreamStart | Event::DocumentStart(..) | Event::DocumentEnd, _) => {}
            (event, span) => {
                let Node { value, place, .. } = loader.node(event, span)?;
                if !value.is_null() {
                    documents.push(Document { value, place, repeated_keys: std::mem::take(&mut loader.repeated) });
                }
            }
        }
    }
}

struct Loader<'t, 's> {
    text: &'t str,
    offset: Offset,
    parser: Parser<'t, StrInput<'t>>,
    dialect: Dialect,
    anchors: HashMap<usize, Node>,
    aliases: &'t AliasBudget,
    items: Option<&'t mut ListItems<'s>>,
    /// How many values are in memory.
    values: usize,
    path: Vec<Step>,
    repeated: Vec<RepeatedKey>,
}

#[derive(Clone, Default)]
struct Node {
    value: Value,
    place: Place,
    /// Roughly the memory that a copy takes.
    weight: usize,
    height: usize,
}

impl Node {
    fn starting(at: Position) -> Self {
        let place = Place { name: at.clone(), value: at, children: Vec::new() };
        Self { place, weight: BYTES_PER_NODE, ..Self::default() }
    }

    fn grow_by(&mut self, child: &Node) {
        self.weight += child.weight;
        self.height = self.height.max(child.height + 1);
    }
}

impl<'t> Loader<'t, '_> {
    fn new(text: &'t str, dialect: Dialect, aliases: &'t AliasBudget) -> Self {
        let mut options = Options::default();
        options.set_emit_comments(false);
        let parser = Parser::new_from_str_with_options(text, options);
        let (offset, anchors, values, path, repeated) = Default::default();
        Self { text, offset, parser, dialect, anchors, aliases, items: None, values, path, repeated }
    }

    fn line(&self, span: Span) -> usize {
        self.offset.lines + span.start.line()
    }

    fn position(&self, span: Span) -> Position {
        self.offset.position(span.start.line(), span.byte_range().unwrap_or_default())
    }

    fn error(&self, span: Span, problem: impl Into<String>) -> YamlError {
        YamlError { line: self.line(span), problem: problem.into() }
    }

    fn next(&mut self) -> Result<(Event<'t>, Span), YamlError> {
        loop {
            let (event, span) = match self.parser.next_event() {
                Some(Ok(next)) => next,
                Some(Err(error)) => return Err(self.syntax_error(error.marker().line(), &error.kind().to_string())),
                None => return Ok((Event::StreamEnd, Span::default())),
            };
            let is_structure =
                matches!(event, Event::StreamStart | Event::StreamEnd | Event::DocumentStart(..) | Event::DocumentEnd)
                    || matches!(event, Event::SequenceEnd | Event::MappingEnd | Event::UnresolvedAlias(_));
            if is_structure || event.is_node() {
                return Ok((event, span));
            }
        }
    }

    fn syntax_error(&self, line: usize, problem: &str) -> YamlError {
        let written = self.text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
        let before = self.text.lines().nth(line.saturating_sub(2)).unwrap_or_default();
        YamlError { line: self.offset.lines + line, problem: likely_cause(before, written, problem).to_owned() }
    }

    fn node(&mut self, event: Event<'t>, span: Span) -> Result<Node, YamlError> {
        self.values += 1;
        check_size(self.path.len(), self.values, self.line(span))?;
        let (node, anchor) = match event {
            Event::Scalar(text, style, anchor, tag) => {
                let is_typed = match tag.as_ref().map(|tag| tag.core_suffix()) {
                    Some(suffix) => matches!(suffix, Some("int" | "float" | "bool" | "null")),
                    None => style == ScalarStyle::Plain,
                };
                let weight = BYTES_PER_NODE + text.len();
                let value = if is_typed { self.dialect.resolve(&text) } else { text.into_owned().into() };
                (Node { value, weight, ..Node::starting(self.position(span)) }, anchor)
            }
            Event::SequenceStart(_, anchor, _) => (self.list(span)?, anchor),
            Event::MappingStart(_, anchor, _) => (self.map(span)?, anchor),
            Event::Alias(anchor) => return self.alias(anchor, span),
            Event::UnresolvedAlias(name) => {
                return Err(self.error(span, format!("no anchor is named {}", quoted(&name))));
            }
            _ => return Err(self.error(span, "a value is missing")),
        };
        if anchor != 0 {
            self.aliases.spend(node.weight, self.line(span))?;
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    fn alias(&mut self, anchor: usize, span: Span) -> Result<Node, YamlError> {
        let node = self.anchors.get(&anchor).ok_or_else(|| self.error(span, "an alias is inside its own anchor"))?;
        check_size(self.path.len() + node.height, self.values, self.line(span))?;
        self.aliases.spend(node.weight, self.line(span))?;
        let mut node = node.clone();
        (node.place.name, node.place.value) = (self.position(span), self.position(span));
        Ok(node)
    }

    /// Hands `step` back, which saves a copy of every key.
    fn child(&mut self, step: Step, event: Event<'t>, span: Span) -> Result<(Step, Node), YamlError> {
        self.path.push(step);
        let child = self.node(event, span);
        let step = self.path.pop().expect("it was pushed above");
        Ok((step, child?))
    }

    fn list(&mut self, start: Span) -> Result<Node, YamlError> {
        let (mut list, mut items) = (Node::starting(self.position(start)), Vec::new());
        loop {
            let (event, span) = self.next()?;
            if event == Event::SequenceEnd {
                return Ok(Node { value: items.into(), ..list });
            }
            let (values, repeats) = (self.values, self.repeated.len());
            let (step, item) = self.child(Step::Index(items.len()), event, span)?;
            list.grow_by(&item);
            let kept = match &mut self.items {
                Some(list_items) => list_items.take(&self.path, (item.value, item.place), &mut self.repeated, repeats),
                None => Some((item.value, item.place)),
            };
            match kept {
                Some((value, place)) => {
                    list.place.children.push((step, place));
                    items.push(value);
                }
                None => self.values = values,
            }
        }
    }

    fn map(&mut self, start: Span) -> Result<Node, YamlError> {
        let (mut map, mut entries) = (Node::starting(self.position(start)), Map::new());
        // Keys that only a merge has set, which may be set again without a warning.
        let mut merged: HashSet<String> = HashSet::new();
        loop {
            let (event, key_span) = self.next()?;
            if event == Event::MappingEnd {
                return Ok(Node { value: entries.into(), ..map });
            }
            let is_merge = event.scalar() == Some(("<<", ScalarStyle::Plain));
            let key = self.key(event, key_span)?;
            if let Some(list_items) = &mut self.items {
                list_items.note_key(&self.path, &key, &entries);
            }
            let (event, span) = self.next()?;
            let (step, mut child) = self.child(Step::Key(key.clone().into()), event, span)?;
            map.grow_by(&child);
            map.weight += key.len();
            if is_merge {
                let known = entries.len();
                merge(child.value, child.place, &mut entries, &mut map.place)?;
                merged.extend(entries.keys().skip(known).cloned());
                continue;
            }
            let was_merged = !merged.is_empty() && merged.remove(&key);
            if entries.insert(key, child.value).is_some() && !was_merged && self.repeated.len() < MAX_REPEATED_KEYS {
                let first = map.place.child(&step).map(|first| first.name.clone()).unwrap_or_default();
                let path: Path = self.path.iter().chain([&step]).cloned().collect();
                self.repeated.push(RepeatedKey { path, first, again: self.position(key_span) });
            }
            child.place.name = self.position(key_span);
            map.place.children.push((step, child.place));
        }
    }

    fn key(&mut self, event: Event<'t>, span: Span) -> Result<String, YamlError> {
        if let Event::Scalar(text, style, 0, _) = event {
            // Web pages indent with these. To YAML they are letters, so the key would land in the wrong map.
            if style == ScalarStyle::Plain && text.starts_with(char::is_whitespace) {
                return Err(
                    self.syntax_error(span.start.line(), "a key starts with a no-break space. Use plain spaces")
                );
            }
            return Ok(text.into_owned());
        }
        match self.child(Step::Index(0), event, span)?.1.value {
            Value::String(text) => Ok(text),
            Value::Array(_) | Value::Object(_) => {
                Err(self.error(span, "a key is a list or a map. If this is a {{ template }}, render it first"))
            }
            scalar => Ok(scalar.to_string()),
        }
    }
}

/// As in kubectl, `<<` also overrides the keys written before it, and of several maps the first wins.
fn merge(source: Value, place: Place, entries: &mut Map<String, Value>, target: &mut Place) -> Result<(), YamlError> {
    match source {
        Value::Object(map) => {
            entries.extend(map);
            target.children.extend(place.children);
            Ok(())
        }
        Value::Array(maps) if maps.iter().all(Value::is_object) => {
            let mut sources = maps.into_iter().zip(place.children).rev();
            sources.try_for_each(|(map, (_, place))| merge(map, place, entries, target))
        }
        _ => Err(YamlError { line: place.value.line, problem: "<< takes a map or a list of maps".to_owned() }),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn problem(text: &str) -> String {
        load(text, Dialect::Kubectl).unwrap_err().to_string()
    }

    #[test]
    fn merged_keys_keep_the_line_of_their_anchor() {
        let documents = load("---\n---\nbase: &b\n  x: 1\n  z: 1\nuse:\n  <<: *b\n  z: 2\n", Dialect::Kubectl).unwrap();
        let [document] = documents.as_slice() else { panic!("{documents:?}") };
        assert_eq!(document.value["use"], json!({"x": 1, "z": 2}));
        let line = |path| document.place.nearest(&Path::of(path)).name.line;
        assert_eq!([line("use.x"), line("use.z"), line("use.absent")], [4, 8, 6]);
        assert!(document.repeated_keys.is_empty());
    }

    #[test]
    fn the_last_of_a_repeated_key_wins_and_is_noted() {
        let document = load("a:\n- b: 1\n  b: 2\n", Dialect::Kubectl).unwrap().remove(0);
        assert_eq!(document.value, json!({"a": [{"b": 2}]}));
        let repeated = &document.repeated_keys[0];
        assert_eq!((repeated.path.to_string().as_str(), repeated.first.line, repeated.again.line), ("a[0].b", 2, 3));
    }

    #[test]
    fn huge_and_deep_documents_are_refused() {
        let levels = (1..12).map(|n| format!("a{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 9].join(", ")));
        assert!(problem(&format!("a0: &a0 x\n{}", levels.collect::<String>())).contains("aliases expand"));
        assert!(problem(&format!("{}x", "- ".repeat(200))).contains("nested more than 100"));
        assert!(problem("a: &a [*a]").contains("its own anchor"));
    }

    #[test]
    fn a_tab_is_named() {
        assert_eq!(problem("a:\n\tb: 1\n"), "line 2: the line is indented with a tab. Use spaces");
    }
}
