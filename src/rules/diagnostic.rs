//! One thing that a rule finds wrong, and what to do about it. A rule knows neither its id nor its mode.

use super::{Finding, Mode, Severity};
use crate::cluster::LiveRead;
use crate::model::wording::one_line;
use crate::model::{Path, Quantity};

#[derive(Clone, Debug, PartialEq)]
pub struct Diagnostic {
    /// From the root of the pod, volume claim or workload that the rule was given.
    pub path: Path,
    /// Whether `path` is from the root of the whole object instead.
    pub is_about_object: bool,
    /// One sentence on one line, without its full stop.
    pub problem: String,
    /// Whole sentences that say what to write instead. It may be empty.
    pub advice: String,
    pub weight: Weight,
    /// Whether it denies a controller's pod too, although its rule otherwise only warns there.
    pub binds_controllers: bool,
    /// What stays the same when an update leaves the fault in place. The problem, unless set.
    pub identity: Option<String>,
    /// An update that raises this has made the fault worse.
    pub amount: Quantity,
    /// What would disprove it if the cache were stale.
    pub stale_inputs: Vec<LiveRead>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Weight {
    Violation,
    /// It cannot work unless something appears, which its author may expect.
    Pending,
    /// Worth a warning, never a denial.
    Advice,
    /// Not a fault: it tells of a change that gpuvet makes.
    Notice,
}

impl Diagnostic {
    pub fn new(path: Path, problem: impl Into<String>, advice: impl Into<String>) -> Self {
        Self {
            path,
            is_about_object: false,
            problem: one_line(problem.into()),
            advice: one_line(advice.into()),
            weight: Weight::Violation,
            binds_controllers: false,
            identity: None,
            amount: Quantity::ZERO,
            stale_inputs: Vec::new(),
        }
    }

    /// The finding of an enforced rule, at the same path.
    pub fn by(self, rule: &'static str, severity: Severity) -> Finding {
        let Self { path, problem, advice, weight, .. } = self;
        Finding { rule, mode: Mode::Enforce, severity, path, problem, advice, weight }
    }

    pub fn message(&self) -> String {
        message(&self.problem, &self.advice)
    }

    pub fn identity(&self) -> &str {
        self.identity.as_ref().unwrap_or(&self.problem)
    }

    pub fn weigh(&mut self, weight: Weight) -> &mut Self {
        self.weight = weight;
        self
    }

    pub fn identified_by(&mut self, identity: impl Into<String>) -> &mut Self {
        self.identity = Some(identity.into());
        self
    }

    pub fn measuring(&mut self, amount: Quantity) -> &mut Self {
        self.amount = amount;
        self
    }

    pub fn unless_stale(&mut self, reads: impl IntoIterator<Item = LiveRead>) -> &mut Self {
        self.stale_inputs.extend(reads);
        self
    }
}

/// The problem and the advice as one text.
pub(super) fn message(problem: &str, advice: &str) -> String {
    let stop = if problem.ends_with(['.', '?', '!']) { "" } else { "." };
    let space = if advice.is_empty() { "" } else { " " };
    [problem, stop, space, advice].concat()
}
