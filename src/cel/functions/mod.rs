//! Every supported operator and function: its signatures, and the code that runs it.

mod conversions;
mod duration;
mod lists;
mod operators;
mod pattern;
mod quantity;
mod strings;
mod table;
mod versions;

pub use pattern::Pattern;
pub use quantity::Amount;

use super::evaluate::Outcome;
use super::{Budget, CompileError, EvalError, Type, Value};
use crate::model::wording::{nearest, quoted};
use table::FUNCTIONS;

/// Names before a dot that belong to the function's name, as in `sets.contains`.
pub const NAMESPACES: [&str; 2] = ["optional", "sets"];
pub const CONVERSIONS: [&str; 7] = ["int", "uint", "double", "string", "bool", "duration", "dyn"];
/// The functions whose second argument is a regular expression.
pub const TAKE_A_PATTERN: [&str; 3] = ["matches", "find", "findAll"];

/// Gets a method's target as its first argument. Reading the arguments' text once is already paid for.
pub type Implementation = for<'a> fn(&[Value<'a>], &mut Budget) -> Outcome<'a>;

/// One function. Its implementation checks the types again, because most are only known when it runs.
struct Function {
    name: &'static str,
    /// Whether it is written `a.name(b)`, and not `name(a, b)`.
    method: bool,
    /// The arguments, and then the result.
    signatures: Vec<Vec<Type>>,
    implementation: Implementation,
}

#[cfg(test)]
pub fn names() -> impl Iterator<Item = &'static str> {
    FUNCTIONS.iter().map(|function| function.name).filter(|name| name.starts_with(char::is_alphabetic))
}

pub fn check_name(name: &str) -> Result<(), CompileError> {
    let known = FUNCTIONS.iter().map(|function| function.name);
    if known.clone().any(|known| known == name) {
        return Ok(());
    }
    let advice = nearest(name, known).map(|meant| format!(". Did you mean {meant}?")).unwrap_or_default();
    Err(CompileError::new(format!("the function {} is not supported{advice}", quoted(name))))
}

/// The implementation and the result type of a call with these `arguments`.
pub fn resolve(name: &str, method: bool, arguments: &[Type]) -> Result<(Implementation, Type), CompileError> {
    let result_of = |signature: &Vec<Type>| {
        let (result, wanted) = signature.split_last()?;
        let mut parameter = None;
        let fits = wanted.len() == arguments.len()
            && wanted.iter().zip(arguments).all(|(wanted, found)| wanted.matches(found, &mut parameter));
        fits.then(|| result.with_parameter(&parameter.unwrap_or(Type::Dyn)))
    };
    let function = FUNCTIONS.iter().find(|function| function.name == name && function.method == method);
    let resolved = function.and_then(|function| {
        let result = function.signatures.iter().filter_map(result_of).reduce(|a, b| a.join(&b))?;
        Some((function.implementation, result))
    });
    resolved.ok_or_else(|| {
        let types: Vec<String> = arguments.iter().map(Type::to_string).collect();
        CompileError::new(match types.split_first() {
            _ if !name.starts_with(char::is_alphabetic) => {
                format!("the operator {} does not take {}", name.trim_matches(['_', '@']), types.join(" and "))
            }
            Some((target, rest)) if method => format!("the call {target}.{name}({}) is not supported", rest.join(", ")),
            _ => format!("the call {name}({}) is not supported", types.join(", ")),
        })
    })
}

pub fn wrong_types(arguments: &[Value]) -> EvalError {
    let types: Vec<&str> = arguments.iter().map(Value::type_name).collect();
    EvalError::Failed(format!("an operator or function does not take {}", types.join(" and ")))
}

fn count<'a>(number: usize) -> Value<'a> {
    Value::Int(number as i64)
}
