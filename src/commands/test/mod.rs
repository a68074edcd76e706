//! `gpuvet test`: judges manifests as `check` does, and compares the rule ids with those of a `PolicyTest`.

mod file;
mod outcome;

use std::collections::BTreeSet;
use std::path::{Path as FilePath, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, bail, ensure};
use clap::{Args, ValueHint};

pub(super) use file::PolicyTest;

use super::Install;
use super::check;
use super::shared::{exit_code, state_in};
use super::terminal::{self, GREEN, RED, labelled, styled};
use crate::inspect::Requester;
use crate::model::Path;
use crate::model::wording::{counted, describe};
use crate::policy::{PolicyError, only_document};
use crate::rules::SettingError;
use crate::sources::files::{MAX_MANIFEST_BYTES, name_of, read_bytes};
use crate::sources::state::State;
use file::Case;

/// Test that a policy denies, warns about and changes what it should
#[derive(Args)]
#[command(after_help = "Exits with 0 if every case passes, 1 if one fails, 2 if a file cannot be used.")]
pub struct Test {
    /// Files of kind PolicyTest
    #[arg(required = true, value_name = "FILE", value_hint = ValueHint::FilePath)]
    files: Vec<PathBuf>,
}

#[derive(Default)]
struct Totals {
    passed: usize,
    /// The text for each case that failed.
    failures: Vec<String>,
    errors: Vec<String>,
    notes: BTreeSet<String>,
}

impl Test {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let mut totals = Totals::default();
        for file in &self.files {
            if let Err(error) = run_file(file, &mut totals) {
                totals.errors.push(format!("{}: {}", name_of(file), describe(error.as_ref())));
            }
        }
        let Totals { passed, failures, errors, notes } = totals;
        let mut summary = vec![styled(GREEN, format!("{passed} passed"))];
        summary.extend((!failures.is_empty()).then(|| styled(RED, format!("{} failed", failures.len()))));
        summary.extend((!errors.is_empty()).then(|| styled(RED, counted(errors.len(), "error"))));
        terminal::print(&(failures.concat() + &labelled("note", GREEN, &Vec::from_iter(notes))))?;
        terminal::print_errors(&errors)?;
        terminal::print(&(summary.join(", ") + "\n"))?;
        Ok(exit_code(!errors.is_empty(), !failures.is_empty()))
    }
}

/// An error in one case does not keep the others from running.
fn run_file(file: &FilePath, totals: &mut Totals) -> anyhow::Result<()> {
    let bytes = read_bytes(file, MAX_MANIFEST_BYTES).context("cannot read it")?;
    let document = only_document(&bytes, "test", "PolicyTest")?;
    let located = |error| PolicyError::at(&document.place, error);
    let at_field = |path, error: anyhow::Error| located(SettingError::new(path, describe(error.as_ref())));
    let test = PolicyTest::read(&document.value).map_err(located)?;

    let install = beside(file, &test.policy).and_then(|policy| Install::find(Some(&policy), None));
    let install = install.map_err(|error| at_field(Path::of("policy"), error))?;
    let state = test.cluster_state.as_ref().map(|state| state_in(&beside(file, state)?)).transpose();
    let state = state.map_err(|error| at_field(Path::of("clusterState"), error))?.unwrap_or_default();

    for (at, case) in test.cases.iter().enumerate() {
        let path = Path::of("cases").index(at);
        let place = format!("{}:{}", name_of(file), document.place.nearest(&path).name.line);
        match beside(file, &case.file).and_then(|manifest| judge(manifest, case, &install, &state)) {
            Ok((differences, notes)) => {
                totals.notes.extend(notes.iter().map(|note| format!("{}: {note}", name_of(file))));
                if differences.is_empty() {
                    totals.passed += 1;
                } else {
                    let title = labelled("failed", RED, &[format!("{place}: {}", case.file.display())]);
                    totals.failures.push(title + &differences + "\n");
                }
            }
            Err(error) => totals.errors.push(format!("{}: {}", name_of(file), at_field(path.key("file"), error))),
        }
    }
    Ok(())
}

fn beside(test: &FilePath, named: &FilePath) -> anyhow::Result<PathBuf> {
    ensure!(!named.as_os_str().is_empty(), "the path is empty");
    let path = test.parent().unwrap_or(test).join(named);
    path.metadata().with_context(|| format!("cannot read {}", path.display()))?;
    Ok(path)
}

/// How the outcome differs from what the case expects, and notes on what was unknown or assumed.
fn judge(manifest: PathBuf, case: &Case, install: &Install, state: &State) -> anyhow::Result<(String, Vec<String>)> {
    let namespace = case.namespace.as_ref().map_or("default", |name| &name.0);
    let groups = case.groups.iter().map(|group| group.0.clone()).collect();
    let requester = case.user.as_ref().map(|user| Requester::named(&user.0, groups)).unwrap_or_default();
    let (results, report) = check::judge_path(&manifest, namespace, install.clone(), state.clone(), requester);
    if let Some(error) = report.errors.first() {
        let line = error.located.line().map(|line| format!(":{line}")).unwrap_or_default();
        bail!("{}{line}: {}", error.file, error.located.finding.message());
    }
    ensure!(!results.is_empty(), "{} has no workload or volume claim to judge", name_of(&manifest));
    Ok((outcome::differences(&results, &case.expect), report.gaps.notes()))
}
