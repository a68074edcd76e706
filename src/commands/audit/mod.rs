//! `gpuvet audit`

mod open_reports;
mod output;
mod source;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::ensure;
use clap::{Args, ValueEnum, ValueHint};

use self::source::ObjectSource;
use crate::cluster::Kind;
use crate::commands::shared::{PolicyArgs, exit_code, namespace};
use crate::commands::terminal;
use crate::commands::{ClusterArgs, Install};
use crate::inspect::audit::{Stage, audit};
use crate::rules::Mode;
use crate::sources::state::{Api, Dump, Scope, State};

/// Tell what a policy would deny or change among the workloads of a cluster
#[derive(Args)]
#[command(after_help = "Exits with 0 if nothing would be denied, 1 if something would, 2 if something was not read.")]
pub struct Audit {
    /// Output of `kubectl get -o json` or `gpuvet snapshot`, or - for standard input [default: read the cluster]
    #[arg(value_name = "DUMP", value_hint = ValueHint::FilePath)]
    dumps: Vec<PathBuf>,

    #[command(flatten)]
    policy: PolicyArgs,

    /// Show only what differs from this policy, or from the cluster's with "installed"
    #[arg(long, value_name = "FILE|installed", value_hint = ValueHint::FilePath)]
    against: Option<PathBuf>,

    /// Only this namespace [default: all]
    #[arg(short, long, value_name = "NS", value_parser = namespace)]
    namespace: Option<String>,

    /// Output format
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Format,

    #[command(flatten)]
    cluster: ClusterArgs,
}

#[derive(Clone, ValueEnum)]
enum Format {
    #[value(alias = "human")]
    Table,
    Json,
    Openreports,
}

impl Audit {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let api = self.dumps.is_empty().then(|| self.cluster.api()).transpose()?;
        let install = self.policy.install(api.as_ref())?;
        let earlier = self.against.as_deref().map(|file| self.earlier_policy(file, api.as_ref())).transpose()?;
        let stage = if earlier.is_some() { Stage::NotEnforced } else { stage(&install, api.as_ref()) };
        let install = install.naming_its_policy().uncapped()?;
        let scope = Scope::of(self.namespace.as_deref());
        let dumps: Vec<Dump> = self.dumps.iter().map(|path| Dump::open(path)).collect::<Result<_, _>>()?;
        let mut state = match &api {
            Some(api) => State::read(api, &Kind::without_pods(), &scope, |_, _| {})?,
            None => State::from_dumps(&dumps)?,
        };
        if let Some(api) = api.as_ref().filter(|_| install.policy.has_gpu_limits) {
            state.read_pods(api)?;
        }
        let source = ObjectSource { api: api.as_ref(), dumps: &dumps, scope: &scope };
        let earlier = earlier.map(|earlier| earlier.preview(State { notes: Vec::new(), ..state.clone() }));
        let preview = install.preview(state);
        let (mut found, mut gone) = (audit(&preview, &source, stage)?, None);
        found.notes.extend(source.lack());
        let workloads = Vec::from_iter(found.records.iter().map(|it| (&*it.id.namespace, &*it.id.kind, &*it.id.name)));
        let workloads = (scope == Scope::Everywhere && found.errors.is_empty()).then_some(&workloads[..]);
        let on_overrides = preview.policy().notes_on_overrides(&preview.world.cluster, workloads, preview.now);
        found.notes.extend(on_overrides);
        if let Some(earlier) = &earlier {
            let mut before = audit(earlier, &source, stage)?;
            (found, gone) = (found.without(&before, earlier), Some(before.without(&found, &preview)));
            found.notes.push("Only what differs from the policy of --against is shown and counted.".to_owned());
            before.errors.retain(|error| !found.errors.contains(error));
            found.errors.extend(before.errors);
        }
        match self.output {
            Format::Table => terminal::print(&output::human(&found, gone.as_ref()))?,
            Format::Json => terminal::print_json(&output::json(&found, gone.as_ref()))?,
            Format::Openreports => {
                terminal::print_notes_aside(&[found.notes.as_slice(), &found.errors].concat())?;
                terminal::print_json(&open_reports::list(&found))?;
            }
        }
        Ok(exit_code(!found.errors.is_empty(), found.count(|record| !record.allowed) > 0))
    }

    fn earlier_policy(&self, file: &Path, api: Option<&Api>) -> anyhow::Result<Install> {
        let is_whole_report = matches!(self.output, Format::Openreports);
        ensure!(
            !is_whole_report,
            "--against cannot be used with --output openreports: each Report replaces a whole one"
        );
        if file != "installed" {
            return Install::find(Some(file), api)?.uncapped();
        }
        let installed = match api {
            Some(api) => Install::find(None, Some(api))?,
            None => Install::find(None, Some(&self.cluster.api()?))?,
        };
        ensure!(!installed.is_policy_hidden, "--against installed: you may not read the cluster's policy");
        ensure!(!installed.is_built_in() || installed.is_registered, "--against installed: the cluster has no gpuvet");
        installed.uncapped()
    }
}

fn stage(audited: &Install, api: Option<&Api>) -> Stage {
    let installed =
        api.and_then(|api| Install::find(None, Some(api)).ok()).filter(|installed| !installed.is_policy_hidden);
    match installed {
        _ if audited.policy.max_mode != Mode::Enforce => Stage::NotEnforced,
        Some(installed) if !installed.has_policy_of(audited) => Stage::NotEnforced,
        Some(installed) if installed.is_registered => Stage::Enforced,
        _ => Stage::Unknown,
    }
}
