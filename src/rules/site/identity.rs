//! When an update leaves an object failing a site rule in the same way as before.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::SiteRule;
use super::values::Values;
use super::variables::{ALL, GPUS, OBJECT, POD};
use crate::cel::{Program, Selection};
use crate::model::{Path, Pod, PodSet, Quantity, Step};
use crate::rules::Context;

/// Changing these is how an object is managed, or is the API server's own doing. Replica counts are measured instead.
const MANAGED_FIELDS: &[&str] = &[
    "replicas",
    "minReplicas",
    "maxReplicas",
    "parallelism",
    "instances",
    "numNodes",
    "suspend",
    "paused",
    "status",
    "generation",
    "managedFields",
    "kubectl.kubernetes.io/last-applied-configuration",
    "kubectl.kubernetes.io/restartedAt",
];

/// Stands for all that `require` reads of the object.
pub fn of_failure(require: &Program, values: &Values, pod: Option<&Pod>, cx: &Context) -> String {
    let mut hasher = DefaultHasher::new();
    for ((name, _), value) in ALL.iter().zip(&values.all).filter(|((name, _), _)| [OBJECT, POD, GPUS].contains(name)) {
        Selection::of(&[name], &[require]).root().hash_parts(value, MANAGED_FIELDS, &mut hasher);
    }
    pod.filter(|_| require.may_read(&[GPUS])).map(|pod| cx.device_claim_names(pod)).hash(&mut hasher);
    format!("{:x}", hasher.finish())
}

impl SiteRule {
    pub fn reads_field(&self, path: &Path) -> bool {
        let keys = path.steps().iter().map_while(|step| if let Step::Key(key) = step { Some(&**key) } else { None });
        self.definition.require.is_some() && self.definition.may_read(&Vec::from_iter([OBJECT].into_iter().chain(keys)))
    }

    /// The replica counts that the rule reads, added up. More of them make a failure worse.
    pub(super) fn replicas_read(&self, is_about_object: bool, cx: &Context) -> Quantity {
        let Some(workload) = cx.workload else { return Quantity::ZERO };
        let sets = cx.pod_set.filter(|_| !is_about_object).map_or(&workload.pod_sets[..], std::slice::from_ref);
        let of_sets = sets.iter().map(|set| (i64::from(set.replicas.count), set.replicas.count_field.path.clone()));
        let scaled = workload.kind.quirks.scale_field.map(Path::of);
        let of_scale = scaled.map(|path| (path.find(workload.object).as_i64().unwrap_or(1), path));
        let beside =
            |set: &PodSet| ["minReplicas", "maxReplicas"].map(|key| set.replicas.minimum_field.path.above(1).key(key));
        let bounds = sets.iter().flat_map(beside).filter_map(|path| Some((path.find(workload.object).as_i64()?, path)));
        let all = of_sets.chain(bounds).chain(of_scale);
        all.filter(|(_, path)| self.reads_field(path)).map(|(count, _)| Quantity::whole(count)).sum()
    }
}
