//! What the commands that read files or a cluster have in common.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use clap::{Args, ValueHint};
use serde_json::Value;

use super::{ClusterArgs, EXIT_ERROR, Install};
use crate::engine::World;
use crate::inspect::Preview;
use crate::inspect::pools::{GPU_POOLS, PoolStatus};
use crate::model::names::is_dns_label;
use crate::sources::api::ApiError;
use crate::sources::state::{Api, Dump, State};

const EXIT_DENIED: u8 = 1;

#[derive(Args)]
#[command(about = None, long_about = None)]
pub struct PolicyArgs {
    /// Policy file [default: the cluster's if one is read and you may see it, else the built-in policy]
    #[arg(long, env = "GPUVET_POLICY", value_name = "FILE", value_hint = ValueHint::FilePath)]
    policy: Option<PathBuf>,
}

impl PolicyArgs {
    pub fn install(&self, api: Option<&Api>) -> anyhow::Result<Install> {
        Install::find(self.policy.as_deref(), api)
    }
}

impl ClusterArgs {
    pub fn api(&self) -> anyhow::Result<Api> {
        Api::connect(self.kubeconfig.as_deref(), self.context.as_deref())
    }
}

impl Install {
    pub fn preview(self, state: State) -> Preview {
        Preview {
            coverage: state.coverage,
            unguarded_namespaces: self.unguarded_namespaces.iter().collect(),
            existence_check: self.existence_check,
            notes: [self.notes, state.notes].concat(),
            ..Preview::new(World::new(self.policy, state.cluster), jiff::Timestamp::now())
        }
    }
}

/// None if the cluster has none, or the caller may not list them.
pub fn published_pools(api: &Api) -> Vec<PoolStatus> {
    let mut list: Value = api.get_as(GPU_POOLS).unwrap_or_default();
    let pools = list["items"].as_array_mut().into_iter().flatten();
    pools.filter_map(|pool| serde_json::from_value(pool["status"].take()).ok()).collect()
}

/// Whether the caller had the right to list `resource`. Any other failure is an error.
pub fn was_allowed(listed: Result<(), ApiError>, resource: &str) -> anyhow::Result<bool> {
    match listed {
        Err(error) if error.code() == Some(403) => Ok(false),
        listed => listed.map(|()| true).with_context(|| format!("cannot list {resource}")),
    }
}

pub fn state_in(file: &Path) -> anyhow::Result<State> {
    let state = State::from_dumps(&[Dump::open(file)?])?;
    let name = crate::sources::files::name_of(file);
    anyhow::ensure!(
        !state.coverage.is_empty(),
        "{name} holds no cluster state: no nodes, volumes, classes or the like"
    );
    Ok(state)
}

/// It becomes part of a URL.
pub fn namespace(name: &str) -> Result<String, &'static str> {
    is_dns_label(name).then(|| name.to_owned()).ok_or("a namespace has lower-case letters, digits and - only")
}

pub fn exit_code(has_errors: bool, is_denied: bool) -> ExitCode {
    match (has_errors, is_denied) {
        (true, _) => EXIT_ERROR.into(),
        (_, true) => EXIT_DENIED.into(),
        _ => ExitCode::SUCCESS,
    }
}
