//! Values, and how they compare.

use std::cmp::Ordering;
use std::ops::Deref;
use std::sync::Arc;

use smol_str::SmolStr;

use super::functions::{Amount, Pattern};
use super::{Budget, EvalError};

/// Cloning never allocates.
#[derive(Clone, Debug)]
pub enum Value<'a> {
    Null,
    Bool(bool),
    Int(i64),
    Uint(u64),
    Double(f64),
    String(Str<'a>),
    List(Arc<Vec<Value<'a>>>),
    Map(Map<'a>),
    Optional(Option<Arc<Value<'a>>>),
    /// In nanoseconds.
    Duration(i64),
    Quantity(Arc<Amount>),
    Semver(Arc<semver::Version>),
    /// The result of `type()`.
    Type(&'static str),
    /// A regular expression that was compiled with the program.
    Pattern(Arc<Pattern>),
    /// A variable or field whose value is not known, with a name for it. An expression may not need it.
    Unknown(&'static str),
}

#[derive(Clone, Debug)]
pub enum Str<'a> {
    Borrowed(&'a str),
    /// Most keys and values of a pod are short enough to need no allocation.
    Shared(SmolStr),
}

#[derive(Clone, Debug)]
pub struct Map<'a> {
    /// Sorted by key, and each key once.
    pub(super) entries: Arc<Vec<(Value<'a>, Value<'a>)>>,
    empty_by_default: bool,
}

impl Deref for Str<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        match self {
            Self::Borrowed(text) => text,
            Self::Shared(text) => text,
        }
    }
}

impl<'a> Map<'a> {
    /// The last of equal keys wins.
    fn new(mut entries: Vec<(Value<'a>, Value<'a>)>, empty_by_default: bool) -> Self {
        entries.reverse();
        entries.sort_by(|a, b| a.0.key_order(&b.0));
        entries.dedup_by(|a, b| a.0.key_order(&b.0).is_eq());
        entries.shrink_to_fit();
        Self { entries: entries.into(), empty_by_default }
    }

    pub(super) fn stored(&self, key: &Value) -> Option<&Value<'a>> {
        Some(&self.entries[self.position(key).ok()?].1)
    }

    /// Where the key is, or else where it belongs.
    pub(super) fn position(&self, key: &Value) -> Result<usize, usize> {
        self.entries.binary_search_by(|(known, _)| known.key_order(key))
    }

    pub(super) fn get(&self, key: &Value) -> Option<Value<'a>> {
        self.stored(key).cloned().or_else(|| self.empty_by_default.then(|| Value::Map(Map::new(Vec::new(), false))))
    }
}

impl<'a> Value<'a> {
    pub fn list(items: impl IntoIterator<Item = Self>) -> Self {
        let mut items = Vec::from_iter(items);
        items.shrink_to_fit();
        Self::List(items.into())
    }

    pub fn map(entries: impl IntoIterator<Item = (impl Into<Self>, Self)>) -> Self {
        Self::Map(Map::new(entries.into_iter().map(|(key, value)| (key.into(), value)).collect(), false))
    }

    /// A map in which every other key has an empty map, as the domains of a device's attributes do.
    pub fn map_with_empty_default(entries: impl IntoIterator<Item = (impl Into<Self>, Self)>) -> Self {
        Self::Map(Map::new(entries.into_iter().map(|(key, value)| (key.into(), value)).collect(), true))
    }

    pub fn quantity(text: &str) -> Option<Self> {
        Amount::parse(text).map(|amount| Self::Quantity(amount.into()))
    }

    pub fn semver(text: &str) -> Option<Self> {
        semver::Version::parse(text).ok().map(|version| Self::Semver(version.into()))
    }

    pub(super) fn optional(value: Option<Self>) -> Self {
        Self::Optional(value.map(Arc::new))
    }

    pub fn copy_of(text: &str) -> Self {
        Self::String(Str::Shared(text.into()))
    }

    pub(super) fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "null_type",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Uint(_) => "uint",
            Self::Double(_) => "double",
            Self::String(_) | Self::Pattern(_) => "string",
            Self::List(_) => "list",
            Self::Map(_) => "map",
            Self::Optional(_) => "optional_type",
            Self::Duration(_) => "duration",
            Self::Quantity(_) => "quantity",
            Self::Semver(_) => "semver",
            Self::Type(_) => "type",
            Self::Unknown(_) => "unknown",
        }
    }

    pub(super) fn known(self) -> Result<Self, EvalError> {
        if let Self::Unknown(what) = self { Err(EvalError::Unknown(what)) } else { Ok(self) }
    }

    /// The bytes that an operation on this value may have to read, not counting items.
    pub(super) fn text_bytes(&self) -> usize {
        match self {
            Self::String(text) => text.len(),
            Self::Semver(version) => version.pre.len(),
            _ => 0,
        }
    }

    /// The order that `<` uses. Numbers of different types compare by value.
    pub(super) fn order(&self, other: &Value) -> Option<Ordering> {
        match (self, other) {
            (Self::String(a), Value::String(b)) => Some((**a).cmp(&**b)),
            (Self::Bool(a), Value::Bool(b)) => Some(a.cmp(b)),
            (Self::Duration(a), Value::Duration(b)) => Some(a.cmp(b)),
            (Self::Double(_), _) | (_, Value::Double(_)) => self.as_double()?.partial_cmp(&other.as_double()?),
            _ => Some(self.as_whole()?.cmp(&other.as_whole()?)),
        }
    }

    fn key_order(&self, other: &Value) -> Ordering {
        let rank = |key: &Value| match key {
            Value::Bool(_) => 0,
            Value::Int(_) | Value::Uint(_) | Value::Double(_) => 1,
            Value::String(_) => 2,
            _ => 3,
        };
        self.order(other).unwrap_or_else(|| rank(self).cmp(&rank(other)).then(Ordering::Less))
    }

    pub(super) fn as_whole(&self) -> Option<i128> {
        match *self {
            Self::Int(number) => Some(number.into()),
            Self::Uint(number) => Some(number.into()),
            _ => None,
        }
    }

    pub(super) fn as_double(&self) -> Option<f64> {
        match *self {
            Self::Double(number) => Some(number),
            _ => self.as_whole().map(|number| number as f64),
        }
    }

    /// Values of different types are not equal.
    pub(super) fn equals(&self, other: &Value, budget: &mut Budget) -> Result<bool, EvalError> {
        budget.spend(1)?;
        budget.spend_on_text(self.text_bytes().min(other.text_bytes()))?;
        Ok(match (self, other) {
            (Self::Unknown(what), _) | (_, Value::Unknown(what)) => return Err(EvalError::Unknown(what)),
            (Self::Null, Value::Null) | (Self::Optional(None), Value::Optional(None)) => true,
            (Self::Optional(Some(a)), Value::Optional(Some(b))) => a.equals(b, budget)?,
            (Self::Quantity(a), Value::Quantity(b)) => a.value == b.value && !b.is_computed,
            (Self::Semver(a), Value::Semver(b)) => a.cmp_precedence(b).is_eq(),
            (Self::Type(a), Value::Type(b)) => a == b,
            (Self::List(a), Value::List(b)) if a.len() == b.len() => {
                for (a, b) in a.iter().zip(b.iter()) {
                    if !a.equals(b, budget)? {
                        return Ok(false);
                    }
                }
                true
            }
            (Self::Map(a), Value::Map(b)) if a.entries.len() == b.entries.len() => {
                for (a, b) in a.entries.iter().zip(b.entries.iter()) {
                    if !a.0.equals(&b.0, budget)? || !a.1.equals(&b.1, budget)? {
                        return Ok(false);
                    }
                }
                true
            }
            _ => self.order(other) == Some(Ordering::Equal),
        })
    }
}

impl From<bool> for Value<'_> {
    fn from(value: bool) -> Self {
        Self::Bool(value)
    }
}

impl From<i64> for Value<'_> {
    fn from(value: i64) -> Self {
        Self::Int(value)
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Self::String(Str::Borrowed(text))
    }
}

impl From<String> for Value<'_> {
    fn from(text: String) -> Self {
        Self::copy_of(&text)
    }
}
