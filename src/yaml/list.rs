//! Hands over the objects of a List one at a time, so that a long List is never in memory whole.

use serde_json::{Map, Value};

use super::{Document, Place, RepeatedKey, Sink};
use crate::model::Step;

pub(super) struct ListItems<'s> {
    pub each: Sink<'s>,
    /// The `apiVersion` and `kind` of the items of a list such as a PodList, which they do not repeat.
    item_type: Option<[Value; 2]>,
}

impl<'s> ListItems<'s> {
    pub fn new(each: Sink<'s>) -> Self {
        Self { each, item_type: None }
    }

    /// Call it before the value of `key` is read. `earlier` has the entries before it in the map at `path`.
    pub fn note_key(&mut self, path: &[Step], key: &str, earlier: &Map<String, Value>) {
        if path.is_empty() && key == "items" {
            let kind = earlier.get("kind").and_then(|kind| kind.as_str()?.strip_suffix("List"));
            let kind = kind.filter(|kind| !kind.is_empty());
            self.item_type = earlier.get("apiVersion").zip(kind).map(|(version, kind)| [version.clone(), kind.into()]);
        }
    }

    /// Takes an item of the list at `path` if it is an object of a List, with its own `repeated` keys.
    /// Returns any other item, which stays in its document.
    pub fn take(
        &mut self,
        path: &[Step],
        (mut value, place): (Value, Place),
        repeated: &mut Vec<RepeatedKey>,
        first_of_item: usize,
    ) -> Option<(Value, Place)> {
        let is_in_items = matches!(path, [Step::Key(key)] if key == "items");
        let Some(item) = value.as_object_mut().filter(|_| is_in_items) else { return Some((value, place)) };
        if let Some([version, kind]) = &self.item_type {
            item.entry("apiVersion").or_insert_with(|| version.clone());
            item.entry("kind").or_insert_with(|| kind.clone());
        }
        if !item.contains_key("apiVersion") || !item.contains_key("kind") {
            return Some((value, place));
        }
        let within = |key: RepeatedKey| RepeatedKey { path: key.path.steps().iter().skip(2).cloned().collect(), ..key };
        let repeated_keys = repeated.drain(first_of_item..).map(within).collect();
        (self.each)(Ok(Document { value, place, repeated_keys }));
        None
    }
}
