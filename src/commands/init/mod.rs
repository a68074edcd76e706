//! `gpuvet init`: a first policy, guessed from what a cluster holds.

mod autoscaler;
mod controllers;
mod defaults;
mod exempt;
mod gpus;
mod inventory;
mod probe;
mod software;
mod storage;
mod taints;
mod text;

use std::process::ExitCode;

use anyhow::{Context, ensure};
use clap::Args;

use super::{ClusterArgs, terminal};
use crate::cluster::Kind;
use crate::model::wording::counted;
use crate::policy::Policy;
use crate::sources::state::{Api, Scope, State};
use inventory::Inventory;
use text::Text;

/// Print a commented policy for the cluster, to start a trial with
#[derive(Args)]
pub struct Init {
    #[command(flatten)]
    cluster: ClusterArgs,
}

impl Init {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        terminal::print(&draft_policy(&self.cluster.api()?)?)?;
        Ok(ExitCode::SUCCESS)
    }
}

fn draft_policy(api: &Api) -> anyhow::Result<String> {
    let kinds = [Kind::Node, Kind::Volume, Kind::StorageClass, Kind::AutoscalerStatus];
    let mut classes = Vec::new();
    let state = State::read(api, &kinds, &Scope::Everywhere, |kind, json| {
        classes.extend((kind == Kind::StorageClass).then(|| serde_json::from_str(json).ok()).flatten());
    })?;
    ensure!(state.cluster.nodes.is_complete(), "cannot write a policy without the nodes{}", state.reasons());
    let (cluster, built_in) = (&state.cluster, Policy::default());
    let inventory = Inventory::read(api, &built_in)?;

    let mut text = Text::default();
    text.comment(&format!("Written by gpuvet init for a cluster of {}.", counted(cluster.count(Kind::Node), "node")));
    text.comment("Check each GUESS. Then see what the policy would deny or change: gpuvet audit --policy THIS-FILE");
    state.notes.iter().for_each(|note| text.comment(note));
    if !inventory.forbidden.is_empty() {
        let resources = inventory.forbidden.join(", ");
        text.comment(&format!(
            "You may not list all {resources}, so controllers and exempt namespaces may be missing."
        ));
    }
    text.line("apiVersion: gpuvet.io/v1\nkind: Policy\n");
    text.comment("A trial: findings are only logged and counted. Raise this to warn, then to enforce.");
    text.line("maxMode: audit");
    text.section("exempt", exempt::draft(&inventory, &built_in));
    text.section("controllers", controllers::draft(&inventory, &built_in));
    text.section("gpus", gpus::draft(cluster, &gpus::device_classes(api)?, &built_in));
    text.section("nodePools", autoscaler::node_pools(cluster));
    let adds_tolerations = probe::adds_tolerations(api);
    let mut schedulable = probe::setting(adds_tolerations);
    schedulable.append(autoscaler::autoprovisioning(cluster));
    let mut rules = schedulable.under("schedulable");
    rules.append(taints::rules(cluster, &built_in, adds_tolerations == Some(true)));
    rules.append(defaults::rules(cluster, &built_in));
    rules.append(storage::rules(&classes, cluster));
    rules.comment("Tells a person who applies GPU work that it has to wait, and what would start now.");
    rules.line("gpu-availability: {mode: warn}");
    text.section("rules", rules);

    let text = text.finish();
    Policy::parse(text.as_bytes()).context("the cluster has a name that a policy cannot hold")?;
    Ok(text)
}
