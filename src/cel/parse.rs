//! Text to the `cel` crate's syntax tree, within limits.

use ::cel::IdedExpr;
use ::cel::parser::PrattParser;
use ::cel::parser::pratt_parser::{Lexer, TokenKind};

use super::CompileError;

/// Kubernetes' own limit for a device selector.
const MAX_BYTES: usize = 10 * 1024;
const MAX_BRACKETS: usize = 32;
const MAX_CHAIN: usize = 128;

pub fn parse(source: &str) -> Result<IdedExpr, CompileError> {
    if source.len() > MAX_BYTES {
        return Err(CompileError::new(format!("the expression is longer than {MAX_BYTES} bytes")));
    }
    check_tokens(source)?;
    let parser = PrattParser::new().enable_optional_syntax(true).enable_variadic_operator_asts(true);
    // Stopping at the first error keeps the tree within what `check_tokens` measured.
    parser.error_recovery_limit(0).parse(source).map_err(|errors| {
        let Some(first) = errors.errors.iter().find(|error| error.pos.0 > 0) else {
            return CompileError::new("syntax error");
        };
        let cause = first.msg.trim_start_matches("Syntax error: ");
        let place = match first.pos {
            (1, column) => format!("column {column}"),
            (line, column) => format!("line {line}, column {column}"),
        };
        CompileError::new(format!("syntax error at {place} of the expression: {cause}"))
    })
}

/// Whether a variable can have this name. A reserved word is a token of another kind.
pub fn is_name(name: &str) -> bool {
    name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        && Lexer::new(name).lex().kind == TokenKind::TokIdent
}

/// An upper bound on how deep the tree inside one pair of brackets is.
#[derive(Default)]
struct Group {
    conditionals: usize,
    /// Operators since the last `,`, `?`, `:`, `&&` or `||`.
    operators: usize,
    deepest_inner: usize,
    deepest_term: usize,
}

impl Group {
    fn end_term(&mut self) {
        self.deepest_term = self.deepest_term.max(self.operators + self.deepest_inner);
        (self.operators, self.deepest_inner) = (0, 0);
    }

    fn depth(&self) -> usize {
        self.conditionals + self.deepest_term.max(self.operators + self.deepest_inner)
    }
}

/// The parser does not limit chains such as `a.b.c` or `1 + 2 + 3`, and it copies and drops their trees by recursion.
fn check_tokens(source: &str) -> Result<(), CompileError> {
    use TokenKind::*;
    let (mut lexer, mut group, mut outer, mut previous) = (Lexer::new(source), Group::default(), Vec::new(), TokEnd);
    loop {
        let token = lexer.lex();
        match token.kind {
            TokEnd => return Ok(()),
            TokError => {
                let cause = lexer.get_error().map_or("unexpected character", |error| &error.message);
                let byte = token.start + 1;
                return Err(CompileError::new(format!("syntax error at byte {byte} of the expression: {cause}")));
            }
            TokWhitespace | TokComment => continue,
            TokNull | TokFalse | TokTrue | TokReservedWord | TokIdent => {}
            TokInt | TokUint | TokFloat | TokString | TokBytes => {}
            TokLeftParen | TokLeftBracket | TokLeftBrace => {
                group.operators += 1;
                outer.push(std::mem::take(&mut group));
            }
            TokRightParen | TokRightBracket | TokRightBrace => {
                let inner = group.depth();
                group = outer.pop().unwrap_or(group);
                group.deepest_inner = group.deepest_inner.max(inner);
            }
            TokQuestion if matches!(previous, TokDot | TokLeftBracket | TokLeftBrace | TokComma) => {}
            TokQuestion => {
                group.conditionals += 1;
                group.end_term();
            }
            TokComma | TokColon | TokLogicalAnd | TokLogicalOr => group.end_term(),
            _ => group.operators += 1,
        }
        if outer.len() > MAX_BRACKETS || group.depth() + outer.iter().map(|it| it.operators).sum::<usize>() > MAX_CHAIN
        {
            return Err(CompileError::new("the expression is nested too deeply"));
        }
        previous = token.kind;
    }
}
