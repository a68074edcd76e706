//! Node affinity on the version labels of NVIDIA's GPU feature discovery.

use std::borrow::Cow;

use super::cuda_tag::Version;
use super::older_drivers::is_consumer_product;
use crate::cluster::{Fleet, NodeSet};
use crate::model::{NVIDIA, NodeTerm, Operator, Pod, Requirement};

/// The label prefixes, each followed by `.major` and `.minor`.
pub const CUDA: &[&str] = &["nvidia.com/cuda.runtime-version", "nvidia.com/cuda.runtime"];
pub const COMPUTE_CAPABILITY: &[&str] = &["nvidia.com/gpu.compute"];
const DRIVER_BRANCH: [&str; 2] = ["nvidia.com/cuda.driver-version.major", "nvidia.com/cuda.driver.major"];

pub fn is_version_label(key: &str) -> bool {
    let prefix = key.strip_suffix(".major").or(key.strip_suffix(".minor"));
    prefix.is_some_and(|prefix| CUDA.contains(&prefix) || COMPUTE_CAPABILITY.contains(&prefix))
}

/// Tells which of one term's requirements `cuda-version` may have added, from the key and first value of each.
pub fn added_among<'k>(requirements: impl Iterator<Item = (&'k str, Option<&'k str>)>) -> Vec<bool> {
    let requirements: Vec<_> = requirements.collect();
    let mut is_added: Vec<bool> = requirements.iter().map(|(key, _)| is_version_label(key)).collect();
    // Users select by driver and by product too, so only the three requirements of `older_drivers` together count.
    for (at, three) in requirements.windows(3).enumerate() {
        if DRIVER_BRANCH.contains(&three[0].0) && is_added[at + 2] && three[2].1 == Some("0") {
            is_added[at..at + 2].fill(true);
        }
    }
    is_added
}

fn added_to(term: &NodeTerm) -> Vec<bool> {
    added_among(
        term.match_expressions
            .iter()
            .map(|requirement| (&*requirement.key, requirement.values.first().map(|value| value.as_str()))),
    )
}

/// Whether `cuda-version` has added forward compatibility to the term.
pub fn allows_older_drivers(term: &NodeTerm) -> bool {
    let mut requirements = term.match_expressions.iter().zip(added_to(term));
    requirements.any(|(requirement, is_added)| is_added && DRIVER_BRANCH.contains(&&*requirement.key))
}

/// Terms for those of the `excluded` nodes that run an image by forward compatibility. There is none where no node does.
pub fn older_drivers(accepts: impl Fn(u32) -> bool, excluded: &NodeSet, fleet: &Fleet) -> Vec<NodeTerm<'static>> {
    let product = NVIDIA.product_labels[0];
    let mut products = fleet.values_among(product, excluded, "");
    products.retain(|name| !is_consumer_product(name));
    let mut left = fleet.none();
    products.iter().for_each(|name| left.union_with(&fleet.labelled(product, name)));
    left.intersect_with(excluded);
    let mut terms = Vec::new();
    for key in DRIVER_BRANCH {
        let mut branches = fleet.values_among(key, &left, "");
        branches.retain(|branch| branch.parse().is_ok_and(&accepts));
        let mut majors = CUDA.iter().map(|prefix| format!("{prefix}.major"));
        let cuda = majors.find(|key| fleet.carrying(key).is_some_and(|nodes| !nodes.is_disjoint(&left)));
        if let Some(cuda) = cuda.filter(|_| !branches.is_empty()) {
            branches.iter().for_each(|branch| left.difference_with(&fleet.labelled(key, branch)));
            let requirements = vec![
                Requirement::new(key, Operator::In, &branches),
                Requirement::new(product, Operator::In, &products),
                // Every such node has this label. It marks the term as gpuvet's.
                Requirement::new(&cuda, Operator::Gt, [0]),
            ];
            terms.push(requirements.into());
        }
    }
    terms
}

/// The pod without the requirements that an earlier invocation added, which its author did not choose.
pub fn before_narrowing<'p, 'v>(pod: &'p Pod<'v>) -> Cow<'p, Pod<'v>> {
    if !pod.metadata.has_applied(super::cuda_version::RULE.id) {
        return Cow::Borrowed(pod);
    }
    let mut pod = pod.clone();
    if let Some(affinity) = pod.spec.affinity.as_mut().and_then(|affinity| affinity.node_affinity.as_mut())
        && let Some(required) = &mut affinity.required
    {
        required.terms.retain(|term| !term.is_empty());
        for term in &mut required.terms {
            let mut is_added = added_to(term).into_iter();
            term.match_expressions.retain(|_| is_added.next() == Some(false));
        }
        if required.terms.iter().any(NodeTerm::is_empty) {
            affinity.required = None;
        }
    }
    Cow::Owned(pod)
}

/// The spellings of one version that the fleet's nodes carry.
pub struct VersionLabels {
    prefixes: Vec<&'static str>,
    /// One spelling is on every GPU node, so a node without it need not be considered.
    is_on_every_node: bool,
}

impl VersionLabels {
    /// `None` where none of the `chosen` nodes carries any of the spellings.
    pub fn find(spellings: &[&'static str], fleet: &Fleet, gpu_nodes: &NodeSet, chosen: &NodeSet) -> Option<Self> {
        let carriers = |prefix: &&'static str| Some((*prefix, fleet.carrying(&format!("{prefix}.major"))?));
        let carried: Vec<(&str, &NodeSet)> = spellings.iter().filter_map(carriers).collect();
        carried.iter().find(|(_, nodes)| !nodes.is_disjoint(chosen))?;
        Some(match carried.iter().find(|(_, nodes)| gpu_nodes.is_subset(nodes)) {
            Some((prefix, _)) => Self { prefixes: vec![prefix], is_on_every_node: true },
            None => Self { prefixes: carried.iter().map(|(prefix, _)| *prefix).collect(), is_on_every_node: false },
        })
    }

    /// Terms of which a node matches one, unless it is labelled with a lower version.
    pub fn at_least(&self, version: Version) -> Vec<NodeTerm<'static>> {
        let same_major = self.part_at_least("major", version.major);
        if version.minor == 0 {
            return vec![same_major.into()];
        }
        let same_major = [same_major, self.part_at_least("minor", version.minor)].concat();
        vec![same_major.into(), self.part_at_least("major", version.major + 1).into()]
    }

    /// Terms of which a node that is known to have `version` matches exactly one for each spelling.
    pub fn surely_at_least(&self, version: Version) -> Vec<NodeTerm<'static>> {
        let terms = |prefix: &&str| {
            let (major, minor) = (format!("{prefix}.major"), format!("{prefix}.minor"));
            let same_major = vec![
                Requirement::new(&major, Operator::In, [version.major]),
                Requirement::new(&minor, Operator::Gt, [version.minor.saturating_sub(1)]),
            ];
            [same_major.into(), vec![Requirement::new(&major, Operator::Gt, [version.major])].into()]
        };
        self.prefixes.iter().flat_map(terms).collect()
    }

    /// `Gt` also excludes the nodes without the label. Where there are such, list the lower numbers instead.
    fn part_at_least(&self, part: &str, least: u32) -> Vec<Requirement<'static>> {
        let requirement = |prefix: &&str| match format!("{prefix}.{part}") {
            key if self.is_on_every_node => Requirement::new(&key, Operator::Gt, [least - 1]),
            key => Requirement::new(&key, Operator::NotIn, (0..least).rev()),
        };
        self.prefixes.iter().map(requirement).collect()
    }
}
