//! One limit: whose pods it counts, and which of them.

use std::collections::{HashMap, HashSet};

use schemars::JsonSchema;
use serde::Deserialize;

use crate::cluster::{Holder, Key, NodeSet, PodFact, PodShape, split_key};
use crate::model::names::is_qualified_name;
use crate::model::{Globs, Operator, Path, Pod, Vendor};
use crate::placement::{Placement, Queueing, Scope};
use crate::rules::{Context, GpuCount, GpuCounter, SettingError};

/// The nodes are worked out for this many different waiting pods. Any more are taken to be able to land anywhere.
const MAX_PLACEMENTS: usize = 128;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Limit {
    /// Whose pods are counted together: user, namespace, or {namespaceLabel: KEY}.
    pub per: Per,
    /// Which pods count: all unless set.
    #[serde(default)]
    pub pods: Pods,
    /// Globs of the GPU products that count: all unless set.
    pub products: Option<Products>,
    /// The most whole GPUs.
    gpus: Option<u32>,
    /// The most MIG devices, shared GPUs and fractions.
    slices: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected user, namespace or {namespaceLabel: KEY}")]
pub enum Per {
    Each(Each),
    Label(Label),
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Each {
    User,
    Namespace,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Label {
    /// The namespaces that have the same value for this label are counted together.
    namespace_label: String,
}

#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Pods {
    #[default]
    All,
    Interactive,
}

#[derive(Deserialize, JsonSchema)]
#[serde(from = "Vec<String>")]
#[schemars(with = "Vec<String>")]
pub struct Products {
    globs: Globs,
    pub written: Vec<String>,
}

/// What a limit counts, and the most of it.
#[derive(Clone, Copy)]
pub struct Cap {
    pub of: fn(GpuCount) -> u64,
    pub noun: &'static str,
    pub most: u64,
}

/// What a holder has under a limit.
pub struct Held<'c> {
    pub total: GpuCount,
    pub pods: Vec<(&'c Key, &'c PodFact, GpuCount)>,
}

impl From<Vec<String>> for Products {
    fn from(written: Vec<String>) -> Self {
        Self { globs: written.iter().collect(), written }
    }
}

impl Limit {
    pub fn check(&self) -> Result<(), SettingError> {
        let error = |path, problem| Err(SettingError::new(path, problem));
        match (&self.per, &self.products) {
            _ if self.gpus.or(self.slices).is_none() => error(Path::default(), "set gpus, slices or both"),
            (Per::Label(label), _) if !is_qualified_name(&label.namespace_label) => {
                error(Path::of("per.namespaceLabel"), "write the key of a label, such as example.com/faculty")
            }
            (_, Some(products)) if products.written.is_empty() => {
                error(Path::of("products"), "list at least one, such as \"*H100*\", or leave it out for all")
            }
            _ => Ok(()),
        }
    }

    pub fn caps(&self) -> impl Iterator<Item = Cap> {
        let cap = |most: Option<u32>, noun, of: fn(GpuCount) -> u64| Some(Cap { of, noun, most: most?.into() });
        [cap(self.gpus, "GPU", |count| count.gpus), cap(self.slices, "GPU slice", |count| count.slices)]
            .into_iter()
            .flatten()
    }

    /// The cap that `asked` does not fit under beside `held`. Being over one cap does not close the other.
    pub fn exceeded(&self, held: GpuCount, asked: GpuCount) -> Option<Cap> {
        self.caps().find(|cap| (cap.of)(asked) > 0 && (cap.of)(held + asked) > cap.most)
    }

    pub fn is_for(&self, is_interactive: bool) -> bool {
        self.pods == Pods::All || is_interactive
    }

    /// Whether it is about pods like this one, whatever their product.
    pub fn covers(&self, asked: GpuCount, is_interactive: bool) -> bool {
        self.is_for(is_interactive) && self.caps().any(|cap| (cap.of)(asked) > 0)
    }

    /// `None` where the user is not known. A namespace without the label is counted by itself.
    pub fn holder(&self, cx: &Context) -> Option<Holder> {
        let alone = || Holder::Namespace(cx.namespace.into());
        Some(match &self.per {
            Per::Each(Each::User) => Holder::User(cx.gpu_user?.clone()),
            Per::Each(Each::Namespace) => alone(),
            Per::Label(Label { namespace_label: key }) => {
                let value = cx.cluster.namespace_labels(cx.namespace).and_then(|labels| labels.get(key));
                value.map_or_else(alone, |value| Holder::Label(key.as_str().into(), value.into()))
            }
        })
    }

    /// Leaves out the pod named `except`: a new pod of that name can exist only in its place.
    pub fn held_by<'c>(
        &self,
        holder: &'c Holder,
        except: &str,
        counter: &mut GpuCounter,
        cx: &Context<'c>,
    ) -> Held<'c> {
        let mut is_on_product = self.products.as_ref().map(|products| products.filter(cx));
        let mut count = |(key, pod): (&'c Key, &'c PodFact)| {
            let counts = **key != *except
                && self.is_for(pod.shape.is_interactive)
                && is_on_product.as_mut().is_none_or(|is_on_product| is_on_product(key, pod));
            counts.then(|| (key, pod, counter.count(key, pod))).filter(|(_, _, count)| !count.is_zero())
        };
        let mut pods: Vec<_> = holder.pods(cx.cluster).filter_map(&mut count).collect();
        let admitted = cx.cluster.admitted_pods.iter().filter(|(key, pod)| holder.has(key, pod, cx.cluster));
        let admitted = Vec::from_iter(admitted.map(|(key, pod)| (key, pod)).filter_map(count));
        if !admitted.is_empty() {
            // Of two pods with one name only one can exist, so the larger counts.
            pods.extend(admitted);
            pods.sort_by(|a, b| (a.0, b.2).cmp(&(b.0, a.2)));
            pods.dedup_by_key(|(key, ..)| *key);
        }
        Held { total: pods.iter().fold(GpuCount::default(), |total, (_, _, count)| total + *count), pods }
    }
}

impl Products {
    pub fn nodes(&self, cx: &Context) -> NodeSet {
        cx.fleet.with_product(|product| self.globs.matches(product))
    }

    /// Whether a pod with these nodes could land on one of `nodes`, or waits for a new node of such a product.
    pub fn are_within_reach(&self, pod: &Pod, placement: &Placement, nodes: &NodeSet) -> bool {
        !placement.nodes.is_disjoint(nodes)
            || (placement.nodes.is_clear() || placement.may_grow) && !self.named_by(pod).is_empty()
    }

    /// The labels by which the pod asks for one of these products, and does not keep away from it too.
    pub fn named_by<'p>(&self, pod: &'p Pod) -> Vec<(&'p str, &'p str)> {
        let mut named = Vec::from_iter(pod.spec.node_selector.iter().map(|(key, value)| (key, value.as_str())));
        for term in pod.required_terms().unwrap_or_default() {
            let labels = |operator: Operator| {
                let requirements = term.match_expressions.iter().filter(move |wanted| wanted.operator == operator);
                requirements.flat_map(|wanted| wanted.values.iter().map(|value| (wanted.key.as_str(), value.as_str())))
            };
            let avoided: HashSet<_> = labels(Operator::NotIn).collect();
            named.extend(labels(Operator::In).filter(|label| !avoided.contains(label)));
        }
        named.retain(|(key, value)| Vendor::is_product_label(key) && self.globs.matches(value));
        named
    }

    /// Tells whether a pod of the store is on such a node, or could still land on one.
    fn filter<'p>(&'p self, cx: &'p Context) -> impl FnMut(&str, &PodFact) -> bool + 'p {
        let (nodes, mut known) = (self.nodes(cx), HashMap::<usize, bool>::new());
        move |key, pod| {
            if let Some(name) = pod.node() {
                return cx.fleet.id_of(name).is_some_and(|id| nodes.contains(id));
            }
            // Pods of one shape can still differ in their device claims.
            let identity = match pod.device_claims.is_empty() {
                true => std::ptr::from_ref::<PodShape>(&pod.shape).addr(),
                false => std::ptr::from_ref(pod).addr(),
            };
            let is_full = known.len() >= MAX_PLACEMENTS;
            *known.entry(identity).or_insert_with(|| {
                let scope = Scope {
                    namespace: split_key(key).0,
                    queueing: Queueing::None,
                    is_admitted: true,
                    is_partial: false,
                    workload: None,
                    pod_set: None,
                    ..cx.scope()
                };
                let waiting = pod.as_pod();
                is_full || self.are_within_reach(&waiting, &Placement::of(&waiting, scope), &nodes)
            })
        }
    }
}
