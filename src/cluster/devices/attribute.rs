//! Devices, stored by attribute. Nodes of one model share every column but those that identify a device.

use std::fmt;

use internment::ArcIntern;

use crate::cel::Value;
use crate::cluster::Name;
use crate::model::wording::quoted;

/// The name of an attribute or of a capacity.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Attribute {
    pub is_capacity: bool,
    pub domain: Name,
    pub id: Name,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum AttributeValue {
    Int(i64),
    Bool(bool),
    String(Box<str>),
    Version(Box<str>),
    Quantity(Box<str>),
    /// A type that gpuvet does not know, such as a list.
    Other,
}

/// One attribute of several devices.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Column {
    pub attribute: Attribute,
    /// One for each device, or only one if they all have the same.
    values: Box<[Option<AttributeValue>]>,
}

/// Devices of one slice that are available to the same nodes in the same way.
#[derive(Debug, PartialEq)]
pub struct Devices {
    pub kind: DeviceKind,
    pub count: usize,
    pub columns: Box<[ArcIntern<Column>]>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DeviceKind {
    pub driver: Name,
    pub allows_multiple_allocations: bool,
    /// It has binding conditions: something attaches it to a node once a pod needs it.
    pub is_on_demand: bool,
}

impl Attribute {
    /// A name without a domain is in the driver's.
    pub fn new(name: &str, driver: &str, is_capacity: bool) -> Self {
        let (domain, id) = name.split_once('/').unwrap_or((driver, name));
        Self { is_capacity, domain: domain.into(), id: id.into() }
    }

    /// The field of `device` that holds it in a selector.
    pub fn field(&self) -> &'static str {
        if self.is_capacity { "capacity" } else { "attributes" }
    }
}

impl AttributeValue {
    pub fn to_cel(&self) -> Option<Value<'_>> {
        match self {
            Self::Int(number) => Some((*number).into()),
            Self::Bool(flag) => Some((*flag).into()),
            Self::String(text) => Some((&**text).into()),
            Self::Version(text) => Value::semver(text),
            Self::Quantity(text) => Value::quantity(text),
            Self::Other => None,
        }
    }

    pub fn as_text(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }
}

impl fmt::Display for AttributeValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(number) => number.fmt(f),
            Self::Bool(flag) => flag.fmt(f),
            Self::String(text) => f.write_str(&quoted(text)),
            Self::Version(text) | Self::Quantity(text) => f.write_str(text),
            Self::Other => f.write_str("a list"),
        }
    }
}

impl Column {
    pub fn new(attribute: Attribute, mut values: Vec<Option<AttributeValue>>) -> ArcIntern<Self> {
        if values.iter().all(|value| *value == values[0]) {
            values.truncate(1);
        }
        ArcIntern::new(Self { attribute, values: values.into() })
    }

    pub fn is_uniform(&self) -> bool {
        self.values.len() == 1
    }

    pub fn value(&self, device: usize) -> Option<&AttributeValue> {
        self.values[if self.is_uniform() { 0 } else { device }].as_ref()
    }
}

impl Devices {
    pub fn value(&self, attribute: &Attribute, device: usize) -> Option<&AttributeValue> {
        self.columns.iter().find(|column| column.attribute == *attribute)?.value(device)
    }

    /// Whether the number of devices says nothing about how many requests they can serve.
    pub fn are_unlimited(&self) -> bool {
        self.kind.allows_multiple_allocations || self.kind.is_on_demand
    }
}
