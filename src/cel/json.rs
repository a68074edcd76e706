//! JSON to values.

use std::cell::Cell;
use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error as _, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::{Selected, Value};
use crate::model::Text;

/// A value takes some 100 bytes, however short its JSON is.
const MAX_VALUES: usize = 100_000;

impl Selected<'_> {
    /// Nothing if the selected parts have over [`MAX_VALUES`] values, or are nested too deeply to read.
    pub fn copy_from<'de>(self, json: impl Deserializer<'de>) -> Option<Value<'static>> {
        Copier { wanted: self, left: &Cell::new(MAX_VALUES) }.deserialize(json).ok()
    }
}

impl Value<'static> {
    /// All of `json`, within the limits of [`Selected::copy_from`].
    pub fn of_json(json: &serde_json::Value) -> Option<Self> {
        Selected::ALL.copy_from(json)
    }
}

#[derive(Clone, Copy)]
struct Copier<'s> {
    wanted: Selected<'s>,
    left: &'s Cell<usize>,
}

impl<'de> DeserializeSeed<'de> for Copier<'_> {
    type Value = Value<'static>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value<'static>, D::Error> {
        self.left.set(self.left.get().checked_sub(1).ok_or_else(|| D::Error::custom("too many values"))?);
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Copier<'_> {
    type Value = Value<'static>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Self::Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Self::Value, E> {
        Ok(number.into())
    }

    fn visit_u64<E>(self, number: u64) -> Result<Self::Value, E> {
        Ok(i64::try_from(number).map_or(Value::Double(number as f64), Value::Int))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Self::Value, E> {
        Ok(Value::Double(number))
    }

    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok(Value::copy_of(text))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Self::Value, A::Error> {
        let copier = Copier { wanted: self.wanted.items(), ..self };
        let items = std::iter::from_fn(|| access.next_element_seed(copier).transpose());
        items.collect::<Result<Vec<_>, _>>().map(Value::list)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Self::Value, A::Error> {
        let mut entries = Vec::new();
        while let Some(key) = access.next_key::<Text>()? {
            let wanted = self.wanted.field(&key);
            if wanted.is_empty() {
                access.next_value::<IgnoredAny>()?;
            } else {
                entries.push((Value::copy_of(&key), access.next_value_seed(Copier { wanted, ..self })?));
            }
        }
        Ok(Value::map(entries))
    }
}
