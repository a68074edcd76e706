//! Compiles the calls that declare a variable, or that do not always evaluate their arguments.

use ::cel::IdedExpr;
use ::cel::common::ast::{CallExpr, ComprehensionExpr, Expr, operators};

use super::compile::{Compiler, Typed, expect, mismatch};
use super::tree::{Loop, LoopKind, Node};
use super::{CompileError, Type};

struct LoopSource<'a> {
    kind: LoopKind,
    over: &'a IdedExpr,
    names: &'a [&'a str],
    filter: Option<&'a IdedExpr>,
    body: &'a IdedExpr,
}

impl Compiler<'_> {
    /// The parser has expanded `all`, `exists`, `exists_one`, `map` and `filter` into a fold. Its step shows which.
    pub fn standard_macro(&mut self, fold: &ComprehensionExpr) -> Typed {
        let (filter, step) = match as_call(&fold.loop_step) {
            Some((operators::CONDITIONAL, [filter, step, _])) => (Some(filter), step),
            _ => (None, &fold.loop_step),
        };
        let (kind, filter, body) = match (as_call(step), filter) {
            (Some((operators::LOGICAL_AND, [_, body])), None) => (LoopKind::All, None, body),
            (Some((operators::LOGICAL_OR, [_, body])), None) => (LoopKind::Exists, None, body),
            (Some((_, [_, IdedExpr { expr: Expr::List(one), .. }])), _) if one.elements.len() == 1 => {
                (LoopKind::ToList, filter, &one.elements[0])
            }
            (Some((operators::ADD, _)), Some(body)) => (LoopKind::ExistsOne, None, body),
            _ => return Err(CompileError::new("this macro is not supported")),
        };
        self.compile_loop(&LoopSource { kind, over: &fold.iter_range, names: &[&fold.iter_var], filter, body })
    }

    /// Nothing if `call` is an ordinary function.
    pub fn extension_macro(&mut self, call: &CallExpr) -> Option<Typed> {
        let target = call.target.as_deref()?;
        let (kind, filter, body) = match (call.func_name.as_str(), call.args.as_slice()) {
            ("bind", [name, value, body]) if self.environment.bind && as_name(target).is_ok_and(|it| it == "cel") => {
                return Some(self.bind(name, value, body));
            }
            (name @ ("or" | "orValue"), [other]) => return Some(self.or(target, other, name == "orValue")),
            (function @ ("optMap" | "optFlatMap"), [name, body]) => {
                return Some(self.optional_map(target, name, body, function == "optMap"));
            }
            ("all", [_, _, body]) => (LoopKind::All, None, body),
            ("exists", [_, _, body]) => (LoopKind::Exists, None, body),
            ("exists_one" | "existsOne", [_, _, body]) => (LoopKind::ExistsOne, None, body),
            ("transformList", [_, _, body]) => (LoopKind::ToList, None, body),
            ("transformList", [_, _, filter, body]) => (LoopKind::ToList, Some(filter), body),
            ("transformMap", [_, _, body]) => (LoopKind::ToMap, None, body),
            ("transformMap", [_, _, filter, body]) => (LoopKind::ToMap, Some(filter), body),
            _ => return None,
        };
        Some(match (as_name(&call.args[0]), as_name(&call.args[1])) {
            (Ok(key), Ok(value)) if key != value => {
                self.compile_loop(&LoopSource { kind, over: target, names: &[key, value], filter, body })
            }
            _ => Err(CompileError::new(format!("{} needs two different variable names", call.func_name))),
        })
    }

    fn compile_loop(&mut self, source: &LoopSource) -> Typed {
        let (over, range) = self.compile(source.over)?;
        let (kind, pairs) = (source.kind, source.names.len() == 2);
        let (first, second) = match &range {
            Type::List(item) if pairs => (Type::Int, (**item).clone()),
            Type::List(item) => ((**item).clone(), Type::Dyn),
            Type::Map(key, value) => ((**key).clone(), (**value).clone()),
            Type::Dyn => (Type::Dyn, Type::Dyn),
            _ => return Err(CompileError::new(format!("expected a list or a map, but found {range}"))),
        };
        let outer = self.locals.len();
        self.locals.extend(source.names.iter().map(|name| name.to_string()).zip([first.clone(), second]));
        let filter = source.filter.map(|filter| self.condition(filter)).transpose()?;
        let (body, item) = self.compile(source.body)?;
        self.locals.truncate(outer);
        let node = Node::Loop(Box::new(Loop { kind, over, pairs, filter, body }));
        match kind {
            LoopKind::ToList => self.container(node, &Type::list(item)),
            LoopKind::ToMap => self.container(node, &Type::map(first, item)),
            _ => expect(&Type::Bool, &item).map(|()| (node, Type::Bool)),
        }
    }

    fn with_local(&mut self, name: &IdedExpr, holds: Type, body: &IdedExpr) -> Typed {
        self.locals.push((as_name(name)?.to_owned(), holds));
        let body = self.compile(body);
        self.locals.pop();
        body
    }

    fn bind(&mut self, name: &IdedExpr, value: &IdedExpr, body: &IdedExpr) -> Typed {
        let (value, holds) = self.compile(value)?;
        let (body, result) = self.with_local(name, holds, body)?;
        Ok((Node::Bind { value: value.into(), body: body.into() }, result))
    }

    /// Gives the type of what the optional holds.
    fn optional(&mut self, source: &IdedExpr) -> Typed {
        match self.compile(source)? {
            (node, Type::Optional(holds)) => Ok((node, (*holds).clone())),
            (node, Type::Dyn) => Ok((node, Type::Dyn)),
            (_, found) => Err(mismatch(&Type::optional(Type::Dyn), &found)),
        }
    }

    fn or(&mut self, optional: &IdedExpr, other: &IdedExpr, unwrap: bool) -> Typed {
        let ((optional, holds), (other, found)) = (self.optional(optional)?, self.compile(other)?);
        let wanted = if unwrap { holds } else { Type::optional(holds) };
        expect(&wanted, &found)?;
        Ok((Node::Or { optional: optional.into(), other: other.into(), unwrap }, wanted.join(&found)))
    }

    fn optional_map(&mut self, optional: &IdedExpr, name: &IdedExpr, body: &IdedExpr, wrap: bool) -> Typed {
        let (optional, holds) = self.optional(optional)?;
        let (body, found) = self.with_local(name, holds, body)?;
        let result = if wrap { Type::optional(found) } else { found };
        expect(&Type::optional(Type::Dyn), &result)?;
        self.container(Node::OptionalMap { optional: optional.into(), body: body.into(), wrap }, &result)
    }
}

fn as_call(source: &IdedExpr) -> Option<(&str, &[IdedExpr])> {
    match &source.expr {
        Expr::Call(call) => Some((&call.func_name, &call.args)),
        _ => None,
    }
}

fn as_name(source: &IdedExpr) -> Result<&str, CompileError> {
    match &source.expr {
        Expr::Ident(name) => Ok(name),
        _ => Err(CompileError::new("the first argument must be a variable name")),
    }
}
