//! Kubernetes' functions on quantities.

use super::{Budget, EvalError, Outcome, Value, wrong_types};
use crate::model::Quantity;

#[derive(Debug)]
pub struct Amount {
    pub value: Quantity,
    form: Form,
    /// Kubernetes fails to recognize the result of `add` or `sub` on the right of `==`.
    pub is_computed: bool,
}

/// How Kubernetes holds an amount. It follows from the spelling, and decides `isInteger`: `1000m` and `1.5Gi` are not.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Eq, Ord)]
enum Form {
    Integer,
    Fraction,
    /// A number of any size. A sum with one is one too.
    Decimal,
}

impl Amount {
    pub fn parse(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let suffix = unsigned.trim_start_matches(|letter: char| letter.is_ascii_digit() || letter == '.');
        let number = &unsigned[..unsigned.len() - suffix.len()];
        if text.is_empty() || text.trim() != text {
            return None;
        }
        // Kubernetes reads a missing number as zero.
        let value = if matches!(number, "" | ".") {
            format!("0{suffix}").parse().ok().filter(|_| !suffix.starts_with(char::is_numeric))?
        } else {
            text.parse().ok()?
        };
        Some(Self { value, form: form(number, suffix), is_computed: false })
    }

    fn integer(&self) -> Option<i64> {
        self.value.as_decimal().parse().ok().filter(|_| self.form == Form::Integer)
    }

    /// Kubernetes has no upper limit, where [`Quantity`] stops at 2⁶³ − 1.
    fn checked<'a>(self) -> Outcome<'a> {
        if self.value == Quantity::MAX || self.value == Quantity::whole(-i64::MAX) {
            return Err(EvalError::Unsupported("a quantity of 8Ei or more"));
        }
        Ok(Value::Quantity(self.into()))
    }
}

fn form(number: &str, suffix: &str) -> Form {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let (whole, fraction) = (whole.trim_start_matches('0').len().max(1) as i64, fraction.len() as i64);
    let thousands = |units: &[&str]| units.iter().position(|unit| *unit == suffix).map(|at| 3 * at as i64);
    if let Some(digits) = thousands(&["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]) {
        return if fraction == 0 && whole + digits + 3 <= 14 { Form::Integer } else { Form::Decimal };
    }
    let power = thousands(&["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]).map(|digits| digits - 9);
    let power = power.or_else(|| suffix.get(1..)?.parse().ok()).unwrap_or(0);
    match power - fraction {
        _ if whole + fraction > 18 => Form::Decimal,
        0.. => Form::Integer,
        -9..0 => Form::Fraction,
        _ => Form::Decimal,
    }
}

fn amount<'a>(values: &'a [Value]) -> Result<&'a Amount, EvalError> {
    let [Value::Quantity(amount)] = values else { return Err(wrong_types(values)) };
    Ok(amount)
}

pub fn parse<'a>(values: &[Value<'a>], _: &mut Budget) -> Outcome<'a> {
    let [Value::String(text)] = values else { return Err(wrong_types(values)) };
    Amount::parse(text).ok_or_else(|| EvalError::failed("quantity() of a string that is not a quantity"))?.checked()
}

pub fn is_quantity<'a>(values: &[Value<'a>], _: &mut Budget) -> Outcome<'a> {
    let [Value::String(text)] = values else { return Err(wrong_types(values)) };
    Ok(Amount::parse(text).is_some().into())
}

pub fn sign<'a>(values: &[Value<'a>], _: &mut Budget) -> Outcome<'a> {
    Ok(Value::Int(amount(values)?.value.cmp(&Quantity::ZERO) as i64))
}

pub fn is_integer<'a>(values: &[Value<'a>], _: &mut Budget) -> Outcome<'a> {
    Ok(amount(values)?.integer().is_some().into())
}

pub fn as_integer<'a>(values: &[Value<'a>], _: &mut Budget) -> Outcome<'a> {
    amount(values)?.integer().map(Value::Int).ok_or_else(|| EvalError::failed("the quantity is not an integer"))
}

pub fn as_double<'a>(values: &[Value<'a>], _: &mut Budget) -> Outcome<'a> {
    Ok(Value::Double(amount(values)?.value.as_decimal().parse().unwrap_or(f64::NAN)))
}

/// The first value plus `sign` times the second.
pub fn add<'a>(values: &[Value<'a>], sign: i64) -> Outcome<'a> {
    let (left, right, right_form) = match values {
        [Value::Quantity(left), Value::Quantity(right)] => (left, right.value, right.form),
        [Value::Quantity(left), Value::Int(right)] => (left, Quantity::whole(*right), Form::Integer),
        _ => return Err(wrong_types(values)),
    };
    let form = match left.form.max(right_form) {
        Form::Fraction if right == Quantity::ZERO => left.form,
        Form::Fraction if left.value == Quantity::ZERO => right_form,
        form => form,
    };
    Amount { value: left.value + right.times(Quantity::whole(sign)), form, is_computed: true }.checked()
}
