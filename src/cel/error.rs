//! Why an expression has no result, and the limit on its work.

use std::fmt::Display;

use crate::model::wording::{clipped, one_line};

#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct CompileError(String);

impl CompileError {
    pub(super) fn new(message: impl Display) -> Self {
        Self(one_line(clipped(&message.to_string(), 300)))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EvalError {
    /// It fails in Kubernetes too. The text may quote a key, and never a value.
    #[error("{0}")]
    Failed(String),
    /// Kubernetes may have a result.
    #[error("{0} is not supported")]
    Unsupported(&'static str),
    /// The result depends on a [`super::Value::Unknown`].
    #[error("it depends on {0}")]
    Unknown(&'static str),
    #[error("it needs more steps than are allowed")]
    OverBudget,
}

impl EvalError {
    pub(super) fn failed(message: &str) -> Self {
        Self::Failed(message.to_owned())
    }
}

/// The steps that are left. A step is one operator, one item of a list or map, or 16 bytes of text, so this
/// limits memory as well as time.
#[derive(Clone, Debug)]
pub struct Budget {
    left: usize,
}

impl Budget {
    pub fn new(steps: usize) -> Self {
        Self { left: steps }
    }

    pub fn left(&self) -> usize {
        self.left
    }

    /// Called before the work is done. Once it has failed, it always fails.
    pub(super) fn spend(&mut self, steps: usize) -> Result<(), EvalError> {
        self.left = self.left.saturating_sub(steps);
        if self.left == 0 { Err(EvalError::OverBudget) } else { Ok(()) }
    }

    pub(super) fn spend_on_text(&mut self, bytes: usize) -> Result<(), EvalError> {
        self.spend(bytes / 16)
    }
}
