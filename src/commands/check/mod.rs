//! `gpuvet check`: the webhook's verdict on the objects of some files.
//!
//! ```text
//! files ─▶ Batch: read all, keep the facts ─▶ Run: judge and print, a megabyte at a time ─▶ Report
//! ```
//!
//! All files are read before any object is judged, since an object in one can change the verdict on one in another.
//! Memory follows the size of the files: results are printed and dropped, and a large input is parsed twice.

mod args;
mod batch;
mod definitions;
mod diff;
mod human;
mod inputs;
mod json;
mod manifest;
mod policy;
mod report;
mod run;
mod sarif;

use std::convert::Infallible;
use std::path::Path;

pub use args::Check;
pub use manifest::FILE_CHECKS;
pub use report::Judged;

use super::Install;
use crate::inspect::Requester;
use crate::sources::state::State;

/// The results for one file or folder, kept instead of printed.
pub fn judge_path(
    path: &Path,
    namespace: &str,
    install: Install,
    state: State,
    requester: Requester,
) -> (Vec<Judged>, report::Report) {
    let (policy, namespace) = (install.policy.clone(), namespace.to_owned());
    let options = batch::Options { policy, namespace, skips_foreign: false, wants_diff: false };
    let batch = batch::Batch::read(&[path.to_owned()], &options);
    let (mut run, mut results) = (run::Run::new(batch, options, install, state, requester), Vec::new());
    let keep = |result| -> Result<(), Infallible> {
        results.push(result);
        Ok(())
    };
    let Ok(()) = run.results(|result| result, keep);
    (results, run.report)
}
