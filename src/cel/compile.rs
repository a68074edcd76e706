//! Checks names and types, and builds the tree that is evaluated.

use ::cel::IdedExpr;
use ::cel::common::ast::{CallExpr, EntryExpr, Expr, ListExpr, LiteralValue, MapExpr, operators};

use super::composition::{self, Composition};
use super::functions::{self, Pattern};
use super::tree::{Absent, Item, Node};
use super::{Budget, CompileError, Environment, Type, Value};
use crate::model::wording::{listed, nearest, quoted};

const MAX_DEPTH: usize = 64;
/// Each can put a value inside another, and values are compared and dropped by recursion.
const MAX_CONTAINERS: usize = 256;
const MAX_PATTERNS: usize = 32;
const TYPE_NAMES: [&str; 10] =
    ["bool", "double", "int", "list", "map", "null_type", "optional_type", "string", "type", "uint"];

pub type Typed = Result<(Node, Type), CompileError>;

pub struct Compiler<'a> {
    pub environment: &'a Environment<'a>,
    pub locals: Vec<(String, Type)>,
    composition: Option<&'a Composition>,
    depth: usize,
    pub deepest: usize,
    pub containers: usize,
    patterns: usize,
    /// An upper estimate of the bytes of what has been compiled, without its strings.
    pub size: usize,
}

impl<'a> Compiler<'a> {
    pub fn new(environment: &'a Environment<'a>, composition: Option<&'a Composition>) -> Self {
        let containers = composition.map_or(0, |composition| composition.containers);
        Self { environment, locals: Vec::new(), composition, depth: 0, deepest: 0, containers, patterns: 0, size: 0 }
    }

    pub fn compile(&mut self, source: &IdedExpr) -> Typed {
        self.depth += 1;
        self.size += 2 * size_of::<Node>();
        self.reach(self.depth)?;
        let compiled = match &source.expr {
            Expr::Literal(literal) => constant(literal),
            Expr::Ident(name) => self.variable(name),
            Expr::Select(select) => {
                self.field(&select.operand, &select.field, if select.test { Absent::False } else { Absent::Error })
            }
            Expr::Call(call) => self.call(call),
            Expr::List(list) => self.list(list),
            Expr::Map(map) => self.map(map),
            Expr::Comprehension(expanded) => self.standard_macro(expanded),
            Expr::Struct(_) | Expr::Unspecified => Err(CompileError::new("object literals are not supported")),
        };
        self.depth -= 1;
        compiled
    }

    fn reach(&mut self, depth: usize) -> Result<(), CompileError> {
        self.deepest = self.deepest.max(depth);
        if depth > MAX_DEPTH { Err(CompileError::new("the expression is nested too deeply")) } else { Ok(()) }
    }

    pub fn condition(&mut self, source: &IdedExpr) -> Result<Node, CompileError> {
        let (node, found) = self.compile(source)?;
        expect(&Type::Bool, &found).map(|()| node)
    }

    /// Counts a node that makes a list, a map or an optional.
    pub fn container(&mut self, node: Node, made: &Type) -> Typed {
        self.containers += 1;
        if self.containers > MAX_CONTAINERS {
            return Err(CompileError::new(format!("the expression makes over {MAX_CONTAINERS} lists and maps")));
        }
        Ok((node, made.cut(4)))
    }

    fn variable(&self, name: &str) -> Typed {
        if let Some(at) = self.locals.iter().rposition(|(known, _)| known == name) {
            return Ok((Node::Local(at), self.locals[at].1.clone()));
        }
        let variables = self.environment.variables;
        if let Some(at) = variables.iter().position(|(known, _)| *known == name) {
            return Ok((Node::Variable(at), variables[at].1.clone()));
        }
        match TYPE_NAMES.iter().find(|known| **known == name) {
            Some(known) => Ok((Node::Constant(Value::Type(known)), Type::Name)),
            None if name == composition::NAME && self.composition.is_some() => {
                Err(CompileError::new("write variables.NAME, without has(), ? or brackets"))
            }
            None => Err(unknown("variable", name, variables)),
        }
    }

    fn field(&mut self, of: &IdedExpr, name: &str, absent: Absent) -> Typed {
        let is_named = matches!(&of.expr, Expr::Ident(of) if of == composition::NAME && self.variable(of).is_err());
        if let Some(composition) = self.composition.filter(|_| is_named && absent == Absent::Error) {
            let (at, named) = composition.find(name)?;
            self.reach(self.depth + named.depth)?;
            return Ok((Node::Named(at, named.root.clone()), named.result.clone()));
        }
        let of = self.compile(of)?;
        access(of, (Node::Constant(Value::copy_of(name)), Type::String), absent)
    }

    fn call(&mut self, call: &CallExpr) -> Typed {
        match (call.func_name.as_str(), call.args.as_slice()) {
            (name @ (operators::LOGICAL_AND | operators::LOGICAL_OR), terms) => {
                let terms = terms.iter().map(|term| self.condition(term)).collect::<Result<_, _>>()?;
                Ok((Node::Logic { decisive: name == operators::LOGICAL_OR, terms }, Type::Bool))
            }
            (operators::CONDITIONAL, [condition, yes, no]) => self.conditional(condition, yes, no),
            (operators::INDEX, [of, key]) => self.index(of, key, Absent::Error),
            (operators::OPT_INDEX | operators::OPT_SELECT, [of, key]) => self.index(of, key, Absent::Empty),
            _ => self.extension_macro(call).unwrap_or_else(|| self.function(call)),
        }
    }

    fn index(&mut self, of: &IdedExpr, key: &IdedExpr, absent: Absent) -> Typed {
        access(self.compile(of)?, self.compile(key)?, absent)
    }

    fn conditional(&mut self, condition: &IdedExpr, yes: &IdedExpr, no: &IdedExpr) -> Typed {
        let (condition, yes, no) = (self.condition(condition)?, self.compile(yes)?, self.compile(no)?);
        expect(&yes.1, &no.1)?;
        Ok((Node::Conditional(Box::new([condition, yes.0, no.0])), yes.1.join(&no.1)))
    }

    fn function(&mut self, call: &CallExpr) -> Typed {
        let (name, target) = match call.target.as_deref() {
            Some(IdedExpr { expr: Expr::Ident(space), .. }) if functions::NAMESPACES.contains(&space.as_str()) => {
                match self.variable(space) {
                    Ok(_) => (call.func_name.clone(), call.target.as_deref()),
                    Err(_) => (format!("{space}.{}", call.func_name), None),
                }
            }
            target => (call.func_name.clone(), target),
        };
        functions::check_name(&name)?;
        let (mut arguments, mut types) = (Vec::new(), Vec::new());
        for argument in target.into_iter().chain(&call.args) {
            let (node, found) = self.compile(argument)?;
            arguments.push(node);
            types.push(found);
        }
        let (implementation, result) = functions::resolve(&name, target.is_some(), &types)?;
        if functions::TAKE_A_PATTERN.contains(&name.as_str()) {
            self.precompile_pattern(&mut arguments[1])?;
        }
        // As in Kubernetes, a constant is converted at once.
        if let ([Node::Constant(value)], true) = (&arguments[..], functions::CONVERSIONS.contains(&name.as_str())) {
            let converted = implementation(std::slice::from_ref(value), &mut Budget::new(usize::MAX));
            return Ok((Node::Constant(converted.map_err(CompileError::new)?), result));
        }
        let node = if name == operators::ADD { Node::Sum } else { Node::Call }(implementation, arguments);
        if matches!(result, Type::Optional(_)) { self.container(node, &result) } else { Ok((node, result)) }
    }

    fn precompile_pattern(&mut self, argument: &mut Node) -> Result<(), CompileError> {
        let Node::Constant(Value::String(text)) = argument else { return Ok(()) };
        self.patterns += 1;
        if self.patterns > MAX_PATTERNS {
            return Err(CompileError::new(format!("the expression has over {MAX_PATTERNS} regular expressions")));
        }
        let pattern = Pattern::compile(text).map_err(|cause| {
            CompileError::new(format!("cannot use the regular expression {}: {cause}", quoted(text)))
        })?;
        self.size += pattern.size();
        *argument = Node::Constant(Value::Pattern(pattern.into()));
        Ok(())
    }

    /// Compiles an item of a literal, whose type must fit that of the items before it.
    fn item(&mut self, source: &IdedExpr, optional: bool, common: &mut Option<Type>) -> Result<Item, CompileError> {
        let (value, found) = self.compile(source)?;
        let wanted = if optional { Type::optional(Type::Parameter) } else { Type::Parameter };
        let before = common.clone().unwrap_or(Type::Dyn);
        if !wanted.matches(&found, common) {
            return Err(mismatch(&wanted.with_parameter(&before), &found));
        }
        Ok(Item { value, optional })
    }

    fn list(&mut self, list: &ListExpr) -> Typed {
        let (mut items, mut common) = (Vec::new(), None);
        for (at, element) in list.elements.iter().enumerate() {
            items.push(self.item(element, list.optional_indices.contains(&at), &mut common)?);
        }
        let constants = items.iter().map(|item| match item {
            Item { value: Node::Constant(value), optional: false } => Some(value.clone()),
            _ => None,
        });
        let node = match constants.collect::<Option<Vec<_>>>() {
            Some(values) => Node::Constant(Value::list(values)),
            None => Node::List(items),
        };
        self.container(node, &Type::list(common.unwrap_or(Type::Dyn)))
    }

    fn map(&mut self, map: &MapExpr) -> Typed {
        let (mut entries, mut keys, mut values) = (Vec::new(), None, None);
        for entry in &map.entries {
            if let EntryExpr::MapEntry(entry) = &entry.expr {
                let key = self.item(&entry.key, false, &mut keys)?.value;
                entries.push((key, self.item(&entry.value, entry.optional, &mut values)?));
            }
        }
        self.container(Node::Map(entries), &Type::map(keys.unwrap_or(Type::Dyn), values.unwrap_or(Type::Dyn)))
    }
}

fn constant(literal: &LiteralValue) -> Typed {
    let (value, found) = match literal {
        LiteralValue::Null => (Value::Null, Type::Null),
        LiteralValue::Boolean(value) => (Value::Bool(**value), Type::Bool),
        LiteralValue::Int(number) => (Value::Int(**number), Type::Int),
        LiteralValue::UInt(number) => (Value::Uint(**number), Type::Uint),
        LiteralValue::Double(number) => (Value::Double(**number), Type::Double),
        LiteralValue::String(text) => (Value::copy_of(text.inner()), Type::String),
        LiteralValue::Bytes(_) => return Err(CompileError::new("bytes are not supported")),
    };
    Ok((Node::Constant(value), found))
}

fn access((of, container): (Node, Type), (key, key_type): (Node, Type), absent: Absent) -> Typed {
    let (container, optional) = match &container {
        Type::Optional(inner) => (&**inner, true),
        other => (other, false),
    };
    let found = match (container, &key) {
        (Type::Object(fields), Node::Constant(Value::String(name))) => {
            let field = fields.iter().find(|(known, _)| *known == &**name);
            field.ok_or_else(|| unknown("field", name, fields))?.1.clone()
        }
        (Type::Map(keys, values), _) => expect(keys, &key_type).map(|()| (**values).clone())?,
        (Type::List(items), _) => expect(&Type::Int, &key_type).map(|()| (**items).clone())?,
        (Type::Dyn, _) => Type::Dyn,
        _ => return Err(CompileError::new(format!("a value of type {container} has no fields or items"))),
    };
    let result = match absent {
        Absent::False => Type::Bool,
        Absent::Error if !optional => found,
        _ => Type::optional(found),
    };
    Ok((Node::Access { of: of.into(), key: key.into(), absent }, result))
}

pub fn expect(wanted: &Type, found: &Type) -> Result<(), CompileError> {
    if wanted.fits(found) { Ok(()) } else { Err(mismatch(wanted, found)) }
}

pub fn mismatch(wanted: &Type, found: &Type) -> CompileError {
    CompileError::new(format!("expected type {wanted}, but found {found}"))
}

pub fn unknown(what: &str, name: &str, known: &[(&str, Type)]) -> CompileError {
    let names = known.iter().map(|(name, _)| *name);
    let advice = match nearest(name, names.clone()) {
        Some(meant) => format!("Did you mean {meant}?"),
        None if known.len() > 5 => format!("Use one of {}", names.collect::<Vec<_>>().join(", ")),
        None => format!("Use {}", listed(names, "or")),
    };
    CompileError::new(format!("unknown {what} {}. {advice}", quoted(name)))
}
