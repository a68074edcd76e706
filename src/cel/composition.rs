//! Named expressions, which later ones read as `variables.NAME`. Kubernetes calls this variable composition.

use std::sync::Arc;

use super::compile::{Compiler, unknown};
use super::tree::Node;
use super::{CompileError, Environment, Program, Type, parse};
use crate::model::wording::quoted;

pub const NAME: &str = "variables";
const MAX_COUNT: usize = 64;

#[derive(Default)]
pub struct Composition {
    named: Vec<Named>,
    /// Of them all, since one can put the value of another inside its own.
    pub(super) containers: usize,
}

pub(super) struct Named {
    name: String,
    pub root: Arc<Node>,
    pub result: Type,
    /// With that of the others that it reads, since they are evaluated inside it.
    pub depth: usize,
}

impl Composition {
    /// It can read only those that were added before it.
    pub fn add(&mut self, name: &str, source: &str, environment: &Environment) -> Result<(), CompileError> {
        if !parse::is_name(name) {
            return Err(CompileError::new(format!("{} is not a name that CEL allows", quoted(name))));
        }
        if self.find(name).is_ok() {
            return Err(CompileError::new(format!("an earlier variable is named {} too", quoted(name))));
        }
        if self.named.len() == MAX_COUNT {
            return Err(CompileError::new(format!("there are over {MAX_COUNT} variables")));
        }
        let mut compiler = Compiler::new(environment, Some(self));
        let (root, result) = compiler.compile(&parse::parse(source)?)?;
        let (depth, containers) = (compiler.deepest, compiler.containers);
        self.containers = containers;
        self.named.push(Named { name: name.to_owned(), root: root.into(), result: result.as_declared(), depth });
        Ok(())
    }

    /// An expression that can read them all, and whose result has the type `wanted`.
    pub fn compile(&self, source: &str, environment: &Environment, wanted: &Type) -> Result<Program, CompileError> {
        Program::build(source, Compiler::new(environment, Some(self)), wanted)
    }

    /// With its position.
    pub(super) fn find(&self, name: &str) -> Result<(usize, &Named), CompileError> {
        self.named.iter().enumerate().find(|(_, named)| named.name == name).ok_or_else(|| {
            let known = Vec::from_iter(self.named.iter().map(|named| (named.name.as_str(), Type::Dyn)));
            let unknown = match known.is_empty() {
                true => format!("unknown variable {}", quoted(name)),
                false => unknown("variable", name, &known).to_string(),
            };
            let unknown = if unknown.ends_with('?') { unknown } else { unknown + "." };
            CompileError::new(format!("{unknown} An expression sees only the {NAME} that come before it"))
        })
    }
}
