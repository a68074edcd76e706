//! `gpuvet check`

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, ValueEnum, ValueHint};

use super::batch::{Batch, Options};
use super::json::Json;
use super::run::Run;
use super::{human, policy, sarif};
use crate::cluster::Kind;
use crate::commands::ClusterArgs;
use crate::commands::shared::{PolicyArgs, exit_code, namespace, state_in};
use crate::commands::terminal;
use crate::inspect::Requester;
use crate::sources::state::{Api, State};

/// Each thread may hold a whole object, parsed.
const MAX_THREADS: usize = 8;

/// Tell what the webhook would say to manifests, before they are applied, and validate policies
#[derive(Args)]
#[command(after_help = "Exits with 0 if everything would be admitted, 1 on a denial, 2 if an input cannot be read.")]
pub struct Check {
    /// YAML or JSON files, folders of them, or - for standard input
    #[arg(required = true, value_name = "PATH", value_hint = ValueHint::AnyPath)]
    paths: Vec<PathBuf>,

    #[command(flatten)]
    policy: PolicyArgs,

    /// Namespace of the objects that name none [default: the context's with --live, else "default"]
    #[arg(short, long, value_name = "NS", value_parser = namespace)]
    namespace: Option<String>,

    /// User who would apply them [default: you with --live, else whoever their host paths belong to]
    #[arg(long = "as", value_name = "USER")]
    user: Option<String>,

    /// Group of that user; may be repeated
    #[arg(long = "as-group", value_name = "GROUP", requires = "user")]
    groups: Vec<String>,

    /// Output format
    #[arg(short, long, value_name = "FORMAT", default_value = "human")]
    output: Format,

    /// Show what gpuvet would change in each pod
    #[arg(long)]
    diff: bool,

    /// Exit with 1 on a warning too
    #[arg(long)]
    deny_warnings: bool,

    /// Skip named files that hold no Kubernetes object, as is done in folders
    #[arg(long)]
    skip_non_manifests: bool,

    /// Judge with the state in this file, from `gpuvet snapshot` or `kubectl get nodes,pv,sc,... -o json`
    #[arg(long, value_name = "FILE", conflicts_with = "live", help_heading = "Cluster", value_hint = ValueHint::FilePath)]
    cluster_state: Option<PathBuf>,

    /// Judge with the state of the cluster. Without this, no cluster is contacted
    #[arg(long, help_heading = "Cluster")]
    live: bool,

    /// With --live, also list the pods of all namespaces, for the rules about what is in use
    #[arg(long, requires = "live", help_heading = "Cluster")]
    pods: bool,

    #[command(flatten)]
    cluster: ClusterArgs,
}

#[derive(Clone, ValueEnum)]
enum Format {
    Human,
    Json,
    Sarif,
}

impl Check {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let api = self.live.then(|| self.cluster.api()).transpose()?;
        let install = self.policy.install(api.as_ref())?;
        let namespace = self.namespace.as_deref().or(api.as_ref().map(Api::namespace)).unwrap_or("default");
        let options = Options {
            policy: install.policy.clone(),
            namespace: namespace.to_owned(),
            skips_foreign: self.skip_non_manifests,
            wants_diff: self.diff,
        };
        let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MAX_THREADS));
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build()?;
        let mut batch = pool.install(|| Batch::read(&self.paths, &options));
        let mut state = match (&api, &self.cluster_state) {
            (Some(api), _) => State::read(api, &Kind::without_pods(), &batch.scope(), |_, _| {})?,
            (None, Some(file)) => state_in(file)?,
            (None, None) => State::default(),
        };
        if let Some(api) = api.as_ref().filter(|_| self.pods) {
            state.read_pods(api)?;
        }
        batch.report.notes.extend(policy::notes_on_overrides(&options.policy, &batch.policies, &state, api.as_ref())?);
        let named = self.user.map(|user| Requester::named(&user, self.groups));
        let requester = named
            .or_else(|| api.as_ref()?.caller().map(|(user, groups)| Requester::named(&user, groups)))
            .unwrap_or_default();
        let mut run = Run::new(batch, options, install, state, requester);
        pool.install(|| match self.output {
            Format::Human => Ok(human::print(&mut run)?),
            Format::Json => terminal::print_json(&Json((&mut run).into())),
            Format::Sarif => terminal::print_json(&sarif::log(&mut run)),
        })?;
        let report = &run.report;
        Ok(exit_code(!report.errors.is_empty(), report.denied > 0 || self.deny_warnings && report.warning_count > 0))
    }
}
