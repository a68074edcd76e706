use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Deserialize;

use super::cuda_labels::{COMPUTE_CAPABILITY, CUDA, VersionLabels, allows_older_drivers, older_drivers};
use super::cuda_tag::{Version, cuda_version};
use super::facts::{ImageCuda, ImageFacts, Interest};
use super::older_drivers::OlderDrivers;
use crate::cluster::Kind;
use crate::model::{Container, NVIDIA, NodeTerm, Pod, PreferredTerm};
use crate::rules::restore::Restore;
use crate::rules::{Context, Descriptor, Edit, GpuRequest, Mode, Notes, Rule};

pub static RULE: Descriptor =
    Descriptor::new::<CudaVersion>("cuda-version", Mode::Off, include_str!("cuda_version.md")).about_feasibility();

/// CUDA 13 dropped every architecture before Turing.
const TURING: Version = Version { major: 7, minor: 5 };

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CudaVersion {
    /// How much of the image's version a node must have. With major, the minor version is only preferred.
    require: Precision,
}

#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Precision {
    #[default]
    Major,
    Minor,
}

/// What one container's image needs.
struct Reading {
    by_tag: Option<Version>,
    /// By the image's variables, as far as they are known and say anything.
    best: Option<Version>,
    older_drivers: OlderDrivers,
    /// Its registry could say more.
    is_awaited: bool,
}

impl Rule for CudaVersion {
    fn mutate(&self, pod: &Pod, cx: &Context, notes: &mut Notes) {
        let with_gpus =
            pod.containers().filter(|(_, container)| cx.gpu_request_from(&NVIDIA, pod, container) == GpuRequest::Yes);
        let readings: Vec<Reading> = with_gpus.map(|(_, container)| Reading::of(container, cx, notes)).collect();
        let Some(needed) = readings.iter().filter_map(|reading| reading.best).max() else { return };
        if !cx.fleet.is_known() && !cx.cluster.nodes.is_stale() {
            return notes.unknown.push(Kind::Node.all());
        }
        if !self.is_settled(pod, &readings, cx) {
            self.edits(needed, &readings, pod, cx).into_iter().for_each(|edit| notes.add(edit));
        }
    }

    fn restore(pod: &mut Restore) {
        super::cuda_restore::restore(pod);
    }
}

impl Reading {
    fn of(container: &Container, cx: &Context, notes: &mut Notes) -> Self {
        let (image, by_tag) = (container.image.as_str(), cuda_version(&container.image));
        let lookup = cx.rules.shared.image_platform.if_on().filter(|rule| rule.covers(container));
        let is_current = |facts: &ImageFacts| facts.is_current(image, ImageFacts::USUAL_AGE, cx.now);
        let cuda = lookup.and_then(|_| cx.images.get(image).filter(|facts| is_current(facts))?.cuda.clone());
        let awaited = lookup.filter(|_| cuda.is_none());
        notes.images.extend(awaited.map(|rule| rule.requirement(image, Interest::Cuda)));
        let ImageCuda { installed, required, older_drivers } = cuda.unwrap_or_default();
        let best = installed.or(by_tag).max(required);
        let by_name = best.filter(|_| older_drivers.is_empty()).map(|version| OlderDrivers::by_name(image, version));
        Self { by_tag, best, older_drivers: by_name.unwrap_or(older_drivers), is_awaited: awaited.is_some() }
    }
}

impl CudaVersion {
    /// Whether an earlier invocation has narrowed the pod for these images, with more or fewer facts than are known
    /// now. A container that was added since, and needs a newer CUDA by any reading, narrows it again.
    fn is_settled(&self, pod: &Pod, readings: &[Reading], cx: &Context) -> bool {
        if !pod.metadata.has_applied(RULE.id) {
            return false;
        }
        let least = readings.iter().filter_map(|reading| reading.by_tag.min(reading.best)).max();
        let versions = readings.iter().flat_map(|it| [it.by_tag, it.best]).filter(|it| *it >= least);
        let possible: BTreeSet<Version> = versions.flatten().collect();
        readings.iter().any(|it| it.is_awaited)
            || possible.into_iter().any(|version| self.edits(version, readings, pod, cx).is_empty())
    }

    fn edits(&self, needed: Version, readings: &[Reading], pod: &Pod, cx: &Context) -> Vec<Edit> {
        let mut edits = Vec::new();
        let mut gpu_nodes = cx.fleet.none();
        for (_, nodes) in cx.fleet.resources().filter(|(name, _)| cx.gpus.is_gpu(name)) {
            gpu_nodes.union_with(nodes);
        }
        let chosen = cx.fleet.chosen_by(pod);
        let labels = |spellings| VersionLabels::find(spellings, cx.fleet, &gpu_nodes, &chosen);

        let cuda = labels(CUDA);
        let required = if self.require == Precision::Minor { needed } else { Version { minor: 0, ..needed } };
        let mut choices = cuda.as_ref().map(|labels| labels.at_least(required)).unwrap_or_default();
        let newest = readings.iter().filter(|reading| reading.best.max(reading.by_tag) >= Some(required));
        if !choices.is_empty() && newest.clone().all(|it| !it.older_drivers.is_empty()) {
            let mut excluded = gpu_nodes.clone();
            excluded.difference_with(&cx.fleet.matching_any(&choices));
            let accepts = |branch| newest.clone().all(|it| it.older_drivers.contains(branch));
            choices.extend(older_drivers(accepts, &excluded, cx.fleet));
        }
        if let Some(capability) = labels(COMPUTE_CAPABILITY).filter(|_| needed.major >= 13) {
            choices = both(choices, capability.at_least(TURING));
        }
        if !choices.is_empty() && !is_narrowed(pod, &choices) {
            edits.push(Edit::RequireNodes(choices));
        }
        let preferred = pod.node_affinity().map_or(&[][..], |affinity| &affinity.preferred);
        for preference in cuda.iter().filter(|_| required < needed).flat_map(|labels| labels.surely_at_least(needed)) {
            if !preferred.iter().any(|held| held.preference == preference) {
                edits.push(Edit::PreferNodes(PreferredTerm { weight: 50, preference }));
            }
        }
        edits
    }
}

/// The terms for "one of these, and one of those".
fn both(these: Vec<NodeTerm<'static>>, those: Vec<NodeTerm<'static>>) -> Vec<NodeTerm<'static>> {
    if these.is_empty() {
        return those;
    }
    let pairs = these.iter().flat_map(|this| those.iter().map(move |that| (this, that)));
    pairs.map(|(this, that)| [&this.match_expressions[..], &that.match_expressions].concat().into()).collect()
}

fn is_narrowed(pod: &Pod, choices: &[NodeTerm]) -> bool {
    let implies = |term: &NodeTerm, choice: &NodeTerm| {
        choice.match_expressions.iter().all(|wanted| term.match_expressions.iter().any(|held| held == wanted))
    };
    // The drivers that an image accepts are known better once its registry has answered.
    let is_applied = pod.metadata.has_applied(RULE.id);
    let is_narrow = |term: &NodeTerm| {
        term.is_empty()
            || is_applied && allows_older_drivers(term)
            || choices.iter().any(|choice| implies(term, choice))
    };
    pod.required_terms().is_some_and(|terms| terms.iter().all(is_narrow))
}
