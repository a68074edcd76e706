//! Facts about a Karpenter NodePool: which labels and taints the nodes that it starts can have.

use serde::Deserialize;

use crate::cluster::fact::ObjectParts;
use crate::cluster::{Api, Watched};
use crate::model::{Meta, NodeTerm, Operator, Pod, Requirement, Taint, Text};

#[derive(Clone, Debug, PartialEq)]
pub struct KarpenterPool {
    /// Its requirements, and one for each of its labels.
    requirements: Box<[Requirement<'static>]>,
    /// Only the taints that keep pods off for good.
    pub taints: Box<[Taint]>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Spec<'a> {
    template: Template<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Template<'a> {
    metadata: Meta<'a>,
    spec: NodeSpec<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct NodeSpec<'a> {
    requirements: Vec<Requirement<'a>>,
    taints: Vec<Taint>,
}

impl Watched for KarpenterPool {
    const API: Api = Api {
        versions: &["v1", "v1beta1"],
        snapshot_fields: &[
            "spec template metadata labels",
            "spec template spec requirements",
            "spec template spec taints",
        ],
        ..Api::new("karpenter.sh", "NodePool", "nodepools")
    };
    type Index = ();

    fn read(json: &str) -> serde_json::Result<(Meta<'_>, Self)> {
        let object: ObjectParts<Spec> = serde_json::from_str(json)?;
        let Template { metadata: node, spec } = object.spec.template;
        let labels = node.labels.iter().chain([("karpenter.sh/nodepool", &object.metadata.name)]);
        let labels = labels.map(|(key, value)| Requirement::new(key, Operator::In, [value]));
        // Karpenter's own operators, such as Gte, count as allowing any value.
        let written = spec.requirements.iter().map(|written| match written.operator {
            Operator::Unknown => Requirement::new(&written.key, Operator::Exists, None::<&str>),
            _ => written.owned(),
        });
        let requirements = labels.chain(written).collect();
        let taints = spec.taints.into_iter().filter(Taint::is_lasting_barrier).collect();
        Ok((object.metadata, Self { requirements, taints }))
    }
}

impl KarpenterPool {
    /// Whether a node of the pool could meet the pod's selector and required affinity.
    pub fn has_labels_for(&self, pod: &Pod) -> bool {
        let selects = |(key, value): (&str, &Text)| self.may_meet(&Requirement::new(key, Operator::In, [value]));
        let matches = |term: &NodeTerm| {
            !term.is_empty() && !term.names_nodes() && term.match_expressions.iter().all(|it| self.may_meet(it))
        };
        pod.spec.node_selector.iter().all(selects) && pod.required_terms().is_none_or(|terms| terms.iter().any(matches))
    }

    /// Karpenter starts no node for a label that the pool does not name, unless Kubernetes or the cloud sets it.
    pub fn may_set(&self, key: &str) -> bool {
        const PROVIDERS: [&str; 8] =
            ["kubernetes.io", "k8s.io", "k8s.aws", "amazonaws.com", "azure.com", "google.com", "gke.io", "karpenter"];
        let domain = key.split_once('/').map_or("", |(domain, _)| domain);
        PROVIDERS.iter().any(|provider| domain.contains(provider)) || self.on(key).next().is_some()
    }

    fn on<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a Requirement<'a>> {
        self.requirements.iter().filter(move |it| it.key == key)
    }

    fn may_meet(&self, wanted: &Requirement) -> bool {
        let all = || self.on(&wanted.key).chain([wanted]);
        let accepts = |value: Option<&str>| all().all(|it| it.accepts(value));
        if accepts(None) {
            return true;
        }
        if !self.may_set(&wanted.key) {
            return false;
        }
        if let Some(list) = all().filter(|it| it.operator == Operator::In).min_by_key(|it| it.values.len()) {
            return list.values.iter().any(|value| accepts(Some(value)));
        }
        let bounds = |operator| all().filter(move |it| it.operator == operator).filter_map(Requirement::bound);
        let range = bounds(Operator::Gt).max().zip(bounds(Operator::Lt).min());
        all().all(|it| it.operator != Operator::DoesNotExist)
            && range.is_none_or(|(above, below)| above.saturating_add(1) < below)
    }
}
