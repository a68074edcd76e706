//! The Common Expression Language, as Kubernetes uses it in admission policies and DRA device selectors.
//!
//! The `cel` crate parses, and this module checks types and evaluates. The crate's own interpreter has no limit
//! on work or memory, and finds an unknown function only when it is called. `kube-cel` adds Kubernetes' functions to
//! an older version of that interpreter, and lacks `cel.bind`. Selectors come from tenants, so every step here is
//! paid for from a [`Budget`], and whatever is not supported is refused by [`Program::compile`].

mod compile;
mod composition;
mod edit;
mod error;
mod evaluate;
mod functions;
mod json;
mod macros;
mod parse;
mod reads;
mod selection;
#[cfg(test)]
mod tests;
mod tree;
mod types;
mod value;

pub use composition::Composition;
pub use error::{Budget, CompileError, EvalError};
pub use selection::{Selected, Selection};
pub use types::Type;
pub use value::Value;

/// What an expression may use.
#[derive(Clone, Copy, Debug)]
pub struct Environment<'a> {
    pub variables: &'a [(&'a str, Type)],
    /// Whether `cel.bind` exists. It does in a device selector, and not in an admission policy.
    pub bind: bool,
}

/// A compiled expression.
#[derive(Debug)]
pub struct Program {
    root: tree::Node,
    reads: Vec<Vec<reads::ReadStep>>,
    size: usize,
}

impl Program {
    pub fn compile(source: &str, environment: &Environment) -> Result<Self, CompileError> {
        Self::build(source, compile::Compiler::new(environment, None), &Type::Bool)
    }

    fn build(source: &str, mut compiler: compile::Compiler, wanted: &Type) -> Result<Self, CompileError> {
        let (root, result) = compiler.compile(&parse::parse(source)?)?;
        if !result.fits(wanted) {
            let wanted = if *wanted == Type::Bool { "true or false".to_owned() } else { format!("a {wanted}") };
            return Err(CompileError::new(format!("the result must be {wanted}, but its type is {result}")));
        }
        let reads = reads::paths(&root, compiler.environment);
        let of_reads = reads.iter().flatten().map(|step| 2 * size_of_val(step) + step.key().map_or(0, str::len));
        Ok(Self { size: source.len() + compiler.size + of_reads.sum::<usize>(), root, reads })
    }

    /// An upper estimate of its bytes in memory.
    pub fn size(&self) -> usize {
        self.size
    }

    /// `variables` holds a value for each variable of the environment, in the same order.
    pub fn evaluate(&self, variables: &[Value], budget: &mut Budget) -> Result<bool, EvalError> {
        evaluate::Evaluator::new(variables, budget).condition(&self.root)
    }

    /// For a program whose result is a string.
    pub fn evaluate_text(&self, variables: &[Value], budget: &mut Budget) -> Result<String, EvalError> {
        match evaluate::Evaluator::new(variables, budget).evaluate(&self.root)? {
            Value::String(text) => Ok(text.to_string()),
            other => Err(EvalError::Failed(format!("expected a string, but found type {}", other.type_name()))),
        }
    }

    /// The paths that the expression may read, each starting with a variable. A path covers all that is below it, and
    /// ends where a loop starts.
    pub fn reads(&self) -> impl Iterator<Item = impl Iterator<Item = &str>> {
        self.reads.iter().map(|path| path.iter().map_while(reads::ReadStep::key))
    }

    /// Whether the result can depend on the value at `path`, or on a part of it.
    pub fn may_read(&self, path: &[&str]) -> bool {
        self.reads().any(|read| read.zip(path).all(|(a, b)| a == *b))
    }
}
