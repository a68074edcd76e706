//! Facts about a LimitRange.

use serde::Deserialize;

use crate::cluster::fact::ObjectParts;
use crate::cluster::{Api, Name, Presence, Watched};
use crate::model::{Meta, Pod, Quantity, ResourceList, Text};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct LimitRange {
    /// What it fills in for each container.
    pub limits: ResourceList<'static>,
    pub requests: ResourceList<'static>,
    pub of_container: Box<[Bound]>,
    pub of_pod: Box<[Bound]>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Bound {
    pub kind: BoundKind,
    pub resource: Name,
    pub amount: Quantity,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BoundKind {
    Min,
    Max,
    MaxRatio,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct LimitRangeSpec<'a> {
    limits: Option<Vec<Limit<'a>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Limit<'a> {
    r#type: Text<'a>,
    default: ResourceList<'a>,
    default_request: ResourceList<'a>,
    max: ResourceList<'a>,
    min: ResourceList<'a>,
    max_limit_request_ratio: ResourceList<'a>,
}

impl Limit<'_> {
    fn bounds(&self) -> impl Iterator<Item = Bound> {
        use BoundKind::{Max, MaxRatio, Min};
        let lists = [(Min, &self.min), (Max, &self.max), (MaxRatio, &self.max_limit_request_ratio)];
        lists.into_iter().flat_map(|(kind, list)| {
            list.iter().map(move |(resource, &amount)| Bound { kind, resource: resource.into(), amount })
        })
    }
}

impl LimitRange {
    pub fn apply_to(&self, pod: &mut Pod) {
        for container in pod.spec.init_containers.iter_mut().chain(&mut pod.spec.containers) {
            container.resources.limits.fill_from(&self.limits);
            container.resources.requests.fill_from(&self.requests);
        }
    }
}

impl Watched for LimitRange {
    const API: Api = Api {
        is_namespaced: true,
        max_fact_bytes: 32 << 10,
        presence: Presence::Required,
        snapshot_fields: &["spec limits"],
        ..Api::new("", "LimitRange", "limitranges")
    };
    type Index = ();

    fn read(json: &str) -> serde_json::Result<(Meta<'_>, Self)> {
        let ObjectParts::<LimitRangeSpec> { metadata, spec, .. } = serde_json::from_str(json)?;
        let of_type = |name: &'static str| spec.limits.iter().flatten().filter(move |limit| limit.r#type == name);
        let bounds = |name| of_type(name).flat_map(Limit::bounds).collect();
        let mut defaults = Self { of_container: bounds("Container"), of_pod: bounds("Pod"), ..Self::default() };
        // This includes the API server's defaulting, for a LimitRange that comes from a file.
        for limit in of_type("Container") {
            for source in [&limit.default, &limit.max] {
                defaults.limits.fill_from(&source.owned());
            }
            for source in [&limit.default_request, &limit.default, &limit.max, &limit.min] {
                defaults.requests.fill_from(&source.owned());
            }
        }
        Ok((metadata, defaults))
    }
}
