//! Facts about a ResourceClaim.

use internment::ArcIntern;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::cluster::devices::{Attribute, Selector, SelectorView};
use crate::cluster::fact::ObjectParts;
use crate::cluster::{Api, Name, Presence, Watched};
use crate::model::{Meta, Text};

pub const DRA_VERSIONS: &[&str] = &["v1", "v1beta2", "v1beta1"];

/// The selectors of a claim are kept up to this many bytes in all. The API allows 10 KiB for one.
const MAX_SELECTOR_BYTES: usize = 12 * 1024;
/// The API's limit.
const MAX_CONSTRAINTS: usize = 32;

#[derive(Clone, Debug, PartialEq)]
pub struct ResourceClaim {
    /// The claims that are made from one template share it.
    pub spec: ArcIntern<ClaimSpec>,
    pub is_allocated: bool,
    /// Without those that it only has admin access to. An older snapshot has none.
    pub devices: Box<[AllocatedDevice]>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct AllocatedDevice {
    /// As [`DeviceRequest::name`].
    pub request: Name,
    pub driver: Name,
    pub pool: Name,
    pub device: Name,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ClaimSpec {
    /// The alternatives of each request: those of `firstAvailable`, or just one.
    pub requests: Vec<Vec<DeviceRequest>>,
    /// The attribute of each `matchAttribute`.
    pub constraints: Vec<Attribute>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DeviceRequest {
    /// The alternatives of a request share its name.
    pub name: Name,
    pub class: Name,
    pub selectors: Vec<Selector>,
    /// Positive, or `None` for all matching devices of a node.
    pub count: Option<usize>,
    pub is_admin: bool,
    /// The positions of the claim's constraints that apply to it.
    pub constraints: Vec<usize>,
    /// False if it narrows its devices in a way that is not kept here.
    pub is_complete: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Spec<'a> {
    devices: DevicesView<'a>,
    /// A template holds the claim's spec.
    spec: Option<Box<Spec<'a>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Status<'a> {
    allocation: Option<Allocation<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Allocation<'a> {
    devices: Results<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Results<'a> {
    results: Vec<ResultView<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct ResultView<'a> {
    request: Text<'a>,
    driver: Text<'a>,
    pool: Text<'a>,
    device: Text<'a>,
    admin_access: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct DevicesView<'a> {
    requests: Option<Vec<RequestView<'a>>>,
    constraints: Vec<ConstraintView<'a>>,
}

/// In v1beta1 a request has the fields that later moved into `exactly`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct RequestView<'a> {
    name: Text<'a>,
    exactly: Option<Box<RequestView<'a>>>,
    first_available: Vec<RequestView<'a>>,
    device_class_name: Text<'a>,
    selectors: Vec<SelectorView<'a>>,
    allocation_mode: Text<'a>,
    count: i64,
    admin_access: bool,
    capacity: Option<IgnoredAny>,
    derived_attributes: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct ConstraintView<'a> {
    requests: Vec<Text<'a>>,
    match_attribute: Option<Text<'a>>,
}

impl RequestView<'_> {
    fn choices(&self) -> impl Iterator<Item = &Self> {
        self.exactly.as_deref().into_iter().chain(&self.first_available)
    }
}

impl ClaimSpec {
    /// Every alternative of every request.
    pub fn all_requests(&self) -> impl Iterator<Item = &DeviceRequest> {
        self.requests.iter().flatten()
    }
}

impl DeviceRequest {
    pub fn of_class(class: &str, count: usize) -> Self {
        Self {
            name: "".into(),
            class: class.into(),
            selectors: Vec::new(),
            count: Some(count.max(1)),
            is_admin: false,
            constraints: Vec::new(),
            is_complete: true,
        }
    }
}

impl ResourceClaim {
    /// The classes of one request, or of all if `name` is empty. An older snapshot has no names.
    pub fn classes_of(&self, name: &str) -> impl Iterator<Item = &str> {
        let is_used =
            move |request: &&DeviceRequest| name.is_empty() || request.name.is_empty() || *request.name == *name;
        self.spec.all_requests().filter(is_used).map(|request| &*request.class)
    }
}

impl Watched for ResourceClaim {
    const API: Api = Api {
        versions: DRA_VERSIONS,
        is_namespaced: true,
        max_fact_bytes: 32 << 10,
        presence: Presence::EmptyUnlessServed,
        snapshot_fields: &[
            "spec devices requests",
            "spec devices constraints",
            "status allocation nodeSelector",
            "status allocation devices results",
        ],
        ..Api::new("resource.k8s.io", "ResourceClaim", "resourceclaims")
    };
    type Index = ();

    /// An older snapshot holds only class names. Such a request reads as one device of its class, the least it can be.
    fn read(json: &str) -> serde_json::Result<(Meta<'_>, Self)> {
        let ObjectParts::<Spec, Status> { metadata, spec, status } = serde_json::from_str(json)?;
        let spec = ClaimSpec::from(&spec.spec.as_deref().unwrap_or(&spec).devices);
        let results = status.allocation.iter().flat_map(|allocation| &allocation.devices.results);
        let devices = results.filter(|result| result.admin_access != Some(true)).map(|result| AllocatedDevice {
            request: result.request.split('/').next().unwrap_or_default().into(),
            driver: result.driver.as_str().into(),
            pool: result.pool.as_str().into(),
            device: result.device.as_str().into(),
        });
        let is_allocated = status.allocation.is_some();
        Ok((metadata, Self { spec: ArcIntern::new(spec), is_allocated, devices: devices.collect() }))
    }
}

impl From<&DevicesView<'_>> for ClaimSpec {
    fn from(view: &DevicesView) -> Self {
        let written = view.requests.as_deref().unwrap_or_default();
        // A derived attribute takes the place of a device's own in a constraint, and is not worked out here.
        let derives = written.iter().flat_map(RequestView::choices).any(|choice| choice.derived_attributes.is_some());
        let constraints = view.constraints.iter().filter_map(|it| Some((it.match_attribute.as_deref()?, &it.requests)));
        let constraints: Vec<_> = constraints.take(if derives { 0 } else { MAX_CONSTRAINTS }).collect();
        let mut bytes_left = MAX_SELECTOR_BYTES;
        let mut request = |parent: &RequestView, choice: &RequestView| {
            let full_name = format!("{}/{}", parent.name, choice.name);
            let applies = |names: &[Text]| {
                names.is_empty() || names.iter().any(|name| *name == parent.name || **name == full_name)
            };
            let fitting = choice.selectors.iter().filter(|selector| {
                bytes_left.checked_sub(selector.length() + 1).inspect(|left| bytes_left = *left).is_some()
            });
            let selectors: Vec<Selector> = fitting.map(Selector::from).collect();
            DeviceRequest {
                name: parent.name.as_str().into(),
                class: choice.device_class_name.as_str().into(),
                count: (choice.allocation_mode != "All").then_some(choice.count.max(1) as usize),
                is_admin: choice.admin_access,
                constraints: (0..constraints.len()).filter(|at| applies(constraints[*at].1)).collect(),
                is_complete: selectors.len() == choice.selectors.len() && choice.capacity.is_none() && !derives,
                selectors,
            }
        };
        let alternatives = |parent: &RequestView| -> Vec<DeviceRequest> {
            let all = [parent].into_iter().chain(parent.choices());
            all.filter(|choice| !choice.device_class_name.is_empty()).map(|choice| request(parent, choice)).collect()
        };
        let requests = written.iter().map(alternatives).filter(|choices| !choices.is_empty()).collect();
        Self { requests, constraints: constraints.iter().map(|(name, _)| Attribute::new(name, "", false)).collect() }
    }
}
