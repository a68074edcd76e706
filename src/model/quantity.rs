//! Kubernetes quantities, held exactly.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::{Add, Sub};
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{self, Deserialize, Deserializer, Visitor};
use serde::{Serialize, Serializer};

use super::wording::quoted;

const UNIT: i128 = 1_000_000_000;
const MILLI: i128 = UNIT / 1000;
const MAX_NANOS: i128 = i64::MAX as i128 * UNIT;
const BINARY_SUFFIXES: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const DECIMAL_SUFFIXES: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];

/// An amount in billionths. As in Kubernetes, finer fractions round up, and amounts saturate at 2⁶³ − 1.
#[derive(Clone, Copy, Debug, Default)]
// Padding would nearly double the size of every amount that is kept.
#[repr(Rust, packed)]
pub struct Quantity {
    nanos: i128,
    /// Whether it was written with a suffix such as `Gi`. This only affects how it is printed.
    binary: bool,
}

impl Quantity {
    pub const ZERO: Self = Self::whole(0);
    pub const ONE: Self = Self::whole(1);
    pub const MAX: Self = Self::whole(i64::MAX);

    pub const fn whole(count: i64) -> Self {
        Self { nanos: count as i128 * UNIT, binary: false }
    }

    /// At most [`Self::MAX`].
    pub fn of_count(count: impl TryInto<i64>) -> Self {
        Self::whole(count.try_into().unwrap_or(i64::MAX))
    }

    pub fn is_positive(self) -> bool {
        self.nanos > 0
    }

    pub fn is_whole(self) -> bool {
        self.nanos % UNIT == 0
    }

    pub fn has_binary_suffix(self) -> bool {
        self.binary
    }

    /// For sums that must not saturate.
    pub fn billionths(self) -> i128 {
        self.nanos
    }

    /// Another amount, printed with the same kind of suffix.
    pub fn with_billionths(self, nanos: i128) -> Self {
        Self { nanos: nanos.clamp(-MAX_NANOS, MAX_NANOS), ..self }
    }

    /// The product, rounded down to a billionth.
    pub fn times(self, factor: Self) -> Self {
        let by_whole = self.nanos.saturating_mul(factor.nanos / UNIT);
        self.with_billionths(by_whole.saturating_add(self.nanos * (factor.nanos % UNIT) / UNIT))
    }

    /// The quotient, rounded up to a thousandth. Dividing by zero gives [`Self::MAX`].
    pub fn over(self, divisor: Self) -> Self {
        let millis = (self.nanos * 1000 + divisor.nanos - 1).checked_div(divisor.nanos);
        self.with_billionths(millis.map_or(MAX_NANOS, |millis| millis.saturating_mul(MILLI)))
    }

    /// How many times `each` fits into this amount.
    pub fn count_of(self, each: Self) -> u64 {
        self.nanos.checked_div(each.nanos).map_or(u64::MAX, |count| count.clamp(0, u64::MAX.into()) as u64)
    }

    /// Rounds down to what a resource is measured in: thousandths of a cpu, or else whole units.
    pub fn floor_for(self, resource: &str) -> Self {
        let step = if resource == super::names::CPU { MILLI } else { UNIT };
        Self { nanos: self.nanos - self.nanos.rem_euclid(step), ..self }
    }

    /// A round amount that is no larger, for messages: a node's `263846028Ki` is `251Gi`.
    pub fn round_down(self) -> Self {
        self.rounded(|nanos, step| nanos / step)
    }

    /// A round amount that is no smaller.
    pub fn round_up(self) -> Self {
        self.rounded(|nanos, step| (nanos + step - 1) / step)
    }

    /// The amount as a plain number, such as `1.2`.
    pub fn as_decimal(self) -> String {
        let sign = if self.nanos < 0 { "-" } else { "" };
        let padded = format!("{sign}{}.{:09}", self.nanos.abs() / UNIT, self.nanos.abs() % UNIT);
        padded.trim_end_matches('0').trim_end_matches('.').to_owned()
    }

    fn rounded(self, count_steps: fn(i128, i128) -> i128) -> Self {
        let step = [UNIT << 30, UNIT << 20].into_iter().find(|step| self.nanos >= 16 * step);
        step.map_or(self, |step| Self { nanos: (count_steps(self.nanos, step) * step).min(MAX_NANOS), binary: true })
    }

    fn parse(text: &str) -> Option<Self> {
        let (negative, unsigned) = match text.strip_prefix('-') {
            Some(rest) => (true, rest),
            None => (false, text.strip_prefix('+').unwrap_or(text)),
        };
        let (number, suffix) = split_number(unsigned);
        let (integer, fraction) = number.split_once('.').unwrap_or((number, ""));
        if integer.len() + fraction.len() == 0 || fraction.contains('.') {
            return None;
        }
        let (shift, exponent) = parse_suffix(suffix)?;

        // Digits beyond what 128 bits hold can only round the result up.
        let room = (u128::MAX >> shift) / 10 - 10;
        let (mut digits, mut dropped, mut inexact) = (0u128, 0i64, false);
        for digit in integer.bytes().chain(fraction.bytes()).map(|byte| u128::from(byte - b'0')) {
            if digits < room {
                digits = digits * 10 + digit;
            } else {
                dropped += 1;
                inexact |= digit != 0;
            }
        }
        let digits = (digits + u128::from(inexact)) << shift;
        let exponent = i64::from(exponent) + 9 + dropped - fraction.len() as i64;
        let scale = u32::try_from(exponent.unsigned_abs()).ok().and_then(|power| 10u128.checked_pow(power));
        let scale = scale.unwrap_or(u128::MAX);
        let nanos = if exponent < 0 { digits.div_ceil(scale) } else { digits.saturating_mul(scale) };
        let nanos = nanos.min(MAX_NANOS as u128) as i128;
        Some(Self { nanos: if negative { -nanos } else { nanos }, binary: shift > 0 })
    }
}

fn split_number(text: &str) -> (&str, &str) {
    text.split_at(text.find(|letter: char| !letter.is_ascii_digit() && letter != '.').unwrap_or(text.len()))
}

/// The powers of two and of ten that a suffix stands for.
fn parse_suffix(suffix: &str) -> Option<(u32, i32)> {
    if let Some(at) = DECIMAL_SUFFIXES.iter().position(|known| *known == suffix) {
        return Some((0, 3 * at as i32 - 9));
    }
    if let Some(at) = BINARY_SUFFIXES.iter().position(|known| *known == suffix) {
        return Some((10 * (at as u32 + 1), 0));
    }
    Some((0, suffix.strip_prefix(['e', 'E'])?.parse().ok()?))
}

impl FromStr for Quantity {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::parse(text.trim()).ok_or_else(|| {
            let (number, suffix) = split_number(text.trim());
            let suffix = suffix.trim().to_ascii_lowercase();
            let unit = suffix.trim_end_matches('b').trim_end_matches('i');
            let meant = BINARY_SUFFIXES.iter().find(|known| known[..1].eq_ignore_ascii_case(unit));
            let advice = match meant {
                Some(suffix) if Self::parse(number).is_some() && number.len() < 20 => format!("Write {number}{suffix}"),
                _ => "Write a number with an optional suffix, such as 2, 500m or 16Gi".to_owned(),
            };
            format!("{} is not a quantity. {advice}", quoted(text))
        })
    }
}

impl fmt::Display for Quantity {
    /// Always prints the exact amount, in a form that Kubernetes reads.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = if self.nanos < 0 { "-" } else { "" };
        let nanos = self.nanos.abs();
        // The API server turns 1.2Gi into 1288490188800m, which nobody would know again.
        let was_binary = self.binary || !self.is_whole() && nanos > UNIT << 20;
        for (at, suffix) in BINARY_SUFFIXES.iter().enumerate().rev().filter(|_| was_binary) {
            let step = UNIT << (10 * (at + 1));
            if nanos >= step && nanos % step == 0 {
                return write!(f, "{sign}{}{suffix}", nanos / step);
            }
            if nanos >= step && !self.is_whole() && nanos * 1000 % step == 0 {
                let fraction = format!("{:03}", nanos * 1000 / step % 1000);
                return write!(f, "{sign}{}.{}{suffix}", nanos / step, fraction.trim_end_matches('0'));
            }
        }
        let largest_suffix = if nanos < 1_000_000 * UNIT { 3 } else { DECIMAL_SUFFIXES.len() - 1 };
        let step = |at: usize| 1000i128.pow(at as u32);
        let at = (0..=largest_suffix).rev().find(|at| nanos % step(*at) == 0).unwrap_or(0);
        write!(f, "{sign}{}{}", nanos / step(at), DECIMAL_SUFFIXES[at])
    }
}

impl Sub for Quantity {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.with_billionths(self.nanos - other.nanos)
    }
}

impl Add for Quantity {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { nanos: (self.nanos + other.nanos).clamp(-MAX_NANOS, MAX_NANOS), binary: self.binary || other.binary }
    }
}

impl std::iter::Sum for Quantity {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, Add::add)
    }
}

impl PartialEq for Quantity {
    fn eq(&self, other: &Self) -> bool {
        self.nanos == other.nanos
    }
}

impl Eq for Quantity {}

impl Hash for Quantity {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.billionths().hash(state);
    }
}

impl Serialize for Quantity {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl PartialOrd for Quantity {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Quantity {
    fn cmp(&self, other: &Self) -> Ordering {
        self.billionths().cmp(&other.billionths())
    }
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct QuantityVisitor;

        impl Visitor<'_> for QuantityVisitor {
            type Value = Quantity;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a quantity such as 2, 500m or 16Gi")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Quantity, E> {
                text.parse().map_err(E::custom)
            }

            fn visit_i64<E: de::Error>(self, number: i64) -> Result<Quantity, E> {
                Ok(Quantity::whole(number))
            }

            fn visit_u64<E: de::Error>(self, number: u64) -> Result<Quantity, E> {
                Ok(Quantity::of_count(number))
            }

            // The shortest decimal that gives this float is what was written.
            fn visit_f64<E: de::Error>(self, number: f64) -> Result<Quantity, E> {
                self.visit_str(&number.to_string())
            }
        }

        deserializer.deserialize_any(QuantityVisitor)
    }
}

impl JsonSchema for Quantity {
    fn schema_name() -> Cow<'static, str> {
        "Quantity".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": ["string", "number"], "pattern": r"^\+?(\d+\.?\d*|\.\d+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d+)?$"})
    }
}

#[cfg(test)]
#[path = "quantity_tests.rs"]
mod tests;
