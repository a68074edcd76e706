use std::cmp::Reverse;
use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::fit_defaults::{DefaultLimit, fit};
use crate::model::kai;
use crate::model::names::is_extended_resource;
use crate::model::wording::listed;
use crate::model::{Container, Globs, Path, Pod, Quantity, Slot};
use crate::rules::restore::Restore;
use crate::rules::settings::{Amounts, Resource, check_amount, check_amounts};
use crate::rules::{Context, Descriptor, Edit, GpuRequest, Mode, Notes, Rule, SettingError, Weight};

pub static RULE: Descriptor =
    Descriptor::new::<ResourceDefaults>("resource-defaults", Mode::Enforce, include_str!("resource_defaults.md"));

const RESOURCES: [Resource; 3] = [Resource::Cpu, Resource::Memory, Resource::EphemeralStorage];

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct ResourceDefaults {
    /// The limits of a container without a GPU.
    base: Amounts,
    /// The limits of a GPU container, for each of its GPUs.
    per_gpu: Amounts,
    /// The limits for each unit of the resources that a glob matches, ahead of perGpu.
    #[schemars(with = "BTreeMap<String, Amounts>")]
    per_resource: PerResource,
}

/// Exact names first, and then the longer globs.
#[derive(Default, Deserialize)]
#[serde(from = "BTreeMap<String, Amounts>")]
struct PerResource(Vec<(String, Globs, Amounts)>);

impl From<BTreeMap<String, Amounts>> for PerResource {
    fn from(entries: BTreeMap<String, Amounts>) -> Self {
        let with_glob = |(pattern, amounts): (String, _)| (pattern.clone(), Globs::from_iter([pattern]), amounts);
        let mut entries: Vec<_> = entries.into_iter().map(with_glob).collect();
        entries.sort_by_key(|(pattern, glob, _)| (!glob.names(pattern), Reverse(pattern.len())));
        Self(entries)
    }
}

impl Rule for ResourceDefaults {
    fn is_configured(&self) -> bool {
        !self.base.is_empty() || !self.per_gpu.is_empty() || !self.per_resource.0.is_empty()
    }

    fn check_settings(&self) -> Result<(), SettingError> {
        for (pattern, glob, amounts) in &self.per_resource.0 {
            let path = || Path::of("perResource").key(pattern.clone());
            if glob.names(pattern) && !is_extended_resource(pattern) {
                let problem = "write a device's resource name, such as nvidia.com/mig-1g.10gb";
                return Err(SettingError::new(path(), problem));
            }
            for (resource, amount) in amounts {
                check_amount(*resource, *amount)
                    .map_err(|problem| SettingError::new(path().key(resource.name()), problem))?;
            }
        }
        check_amounts("base", &self.base).and(check_amounts("perGpu", &self.per_gpu))
    }

    fn mutate(&self, pod: &Pod, cx: &Context, notes: &mut Notes) {
        // A limit becomes the request too, and requests above the pod's own would make the pod invalid.
        for resource in RESOURCES.into_iter().filter(|resource| !pod.spec.resources.mentions(resource.name())) {
            let default_for = |(slot, _)| self.default_for(pod, slot, resource, cx);
            let mut defaults: Vec<_> = pod.containers().filter_map(default_for).collect();
            fit(&mut defaults, resource, pod, cx);
            for DefaultLimit { slot, amount, .. } in defaults {
                notes.add(Edit::AddLimit { container: slot, resource: resource.name(), amount });
            }
        }
    }

    /// A queue counts the requests of the template, and the defaults are added only to its Pods.
    fn check_pod(&self, pod: &Pod, cx: &Context, notes: &mut Notes) {
        let written = cx.pod_set.and_then(|set| set.unmutated.as_ref());
        let Some(written) = written.filter(|_| !cx.subject.is_derived) else { return };
        for (slot, container) in written.containers() {
            let uncounted = |resource: Resource| {
                self.default_for(written, slot, resource, cx).filter(|it| it.request.is_none())?;
                Some(format!("{}: {}", resource.name(), pod.container(slot).resources.limit(resource.name())?))
            };
            let uncounted: Vec<String> = RESOURCES.into_iter().filter_map(uncounted).collect();
            if !uncounted.is_empty() {
                let title = container.title();
                let problem = format!("{title} will get default limits, which its queue does not count");
                let advice = format!("Write {} in resources.limits.", listed(uncounted, "and"));
                notes.report(slot.path(), problem, advice).weigh(Weight::Advice);
            }
        }
    }

    fn restore(pod: &mut Restore) {
        pod.each_container(|container, old| {
            let Some(resources) = container.get_mut("resources").and_then(Value::as_object_mut) else { return };
            for side in ["limits", "requests"] {
                if let Some(old) = old["resources"].get(side) {
                    resources.entry(side).or_insert_with(|| old.clone());
                }
            }
        });
    }
}

impl ResourceDefaults {
    fn default_for(&self, pod: &Pod, slot: Slot, resource: Resource, cx: &Context) -> Option<DefaultLimit> {
        let container = pod.container(slot);
        if container.resources.limits.contains(resource.name()) || cx.subject.will_complete(container) {
            return None;
        }
        let usual = self.for_devices(pod, container, resource, cx).or_else(|| self.base.get(&resource).copied())?;
        let request = container.resources.request(resource.name());
        let ceiling = request.and_then(|request| cx.rules.shared.resource_limits.if_on()?.ceiling(resource, request));
        let limit = ceiling.filter(|ceiling| ceiling.is_positive()).map_or(usual, |ceiling| usual.min(ceiling));
        Some(DefaultLimit { slot, amount: limit.floor_for(resource.name()).max(request.unwrap_or_default()), request })
    }

    fn for_devices(&self, pod: &Pod, container: &Container, resource: Resource, cx: &Context) -> Option<Quantity> {
        let per_gpu = self.per_gpu.get(&resource).filter(|_| cx.gpu_request(pod, container) == GpuRequest::Yes);
        let per_unit = |device: &str| {
            // A glob such as nvidia.com/* is not meant for a NIC, or for each MiB of GPU memory.
            let is_for = |glob: &Globs| glob.names(device) || glob.matches(device) && !cx.gpus.is_other_device(device);
            let mut entries = self.per_resource.0.iter().filter(|(_, glob, _)| is_for(glob));
            entries.find_map(|(.., amounts)| amounts.get(&resource)).or(per_gpu.filter(|_| cx.gpus.is_gpu(device)))
        };
        let devices =
            container.resources.asked().filter(|(name, count)| is_extended_resource(name) && count.is_positive());
        let total = devices.filter_map(|(name, count)| Some(per_unit(name)?.times(count))).reduce(|a, b| a + b);
        total.or_else(|| {
            // A DRA claim counts as one GPU, and one of KAI's fractions as that part of one.
            let share = kai::share_of(pod, container);
            let gpus =
                share.map_or(Quantity::ONE, |share| share.devices.times(share.fraction.unwrap_or(Quantity::ONE)));
            let amount = per_gpu?.times(gpus);
            Some(if check_amount(resource, amount).is_ok() { amount } else { *per_gpu? })
        })
    }
}
