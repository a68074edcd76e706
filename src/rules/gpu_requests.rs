//! What counts as a request for a GPU: a resource, a DRA claim, or KAI's annotations.

use super::Context;
use crate::cluster::LiveRead;
use crate::model::kai;
use crate::model::{Container, NVIDIA, Pod, Quantity, Slot, Vendor};

/// Whether a container has asked for a GPU.
#[derive(PartialEq, Eq)]
pub enum GpuRequest {
    Yes,
    No,
    /// It uses DRA claims that are not in the cache.
    Unknown(Vec<LiveRead>),
}

impl Context<'_> {
    /// The GPU resources of a container that it will get. With `nodeName`, the kubelet ignores those that it lacks.
    pub fn granted_gpus<'c>(&self, pod: &Pod, container: &'c Container) -> impl Iterator<Item = (&'c str, Quantity)> {
        let name = Some(&*pod.spec.node_name).filter(|name| !name.is_empty());
        let node = name.and_then(|name| self.fleet.live_node(name));
        self.gpus.asked_by(container).filter(move |(resource, _)| node.is_none_or(|node| node.offers(resource)))
    }

    /// The most whole GPUs that the pod can get, by resources and by DRA claims.
    pub fn whole_gpus(&self, pod: &Pod) -> Quantity {
        self.peak_gpus(pod, |resource| !self.gpus.is_slice(resource)) + self.claimed_gpus(pod).most
    }

    /// The whole GPUs that the pod is sure to get. A claim can leave the scheduler a choice.
    pub fn fewest_whole_gpus(&self, pod: &Pod) -> Quantity {
        self.peak_gpus(pod, |resource| !self.gpus.is_slice(resource)) + self.claimed_gpus(pod).fewest
    }

    /// The pod's parts of GPUs: MIG devices, shared GPUs and KAI's fractions.
    pub fn slices(&self, pod: &Pod) -> Quantity {
        self.peak_gpus(pod, |resource| self.gpus.is_slice(resource))
            + kai::share(pod).map_or(Quantity::ZERO, |share| share.devices)
    }

    fn peak_gpus(&self, pod: &Pod, is_counted: impl Fn(&str) -> bool) -> Quantity {
        pod.peak(|container| {
            let counted = self.granted_gpus(pod, container).filter(|(resource, _)| is_counted(resource));
            counted.map(|(_, count)| count).sum()
        })
    }

    /// For a GPU of any vendor.
    pub fn gpu_request(&self, pod: &Pod, container: &Container) -> GpuRequest {
        self.request_where(pod, container, |_| true)
    }

    /// A request for one vendor's device says nothing about another's.
    pub fn gpu_request_from(&self, vendor: &Vendor, pod: &Pod, container: &Container) -> GpuRequest {
        self.request_where(pod, container, |other| other == vendor)
    }

    pub fn gpu_containers<'p, 'v>(&self, pod: &'p Pod<'v>) -> impl Iterator<Item = (Slot, &'p Container<'v>)> {
        pod.containers().filter(move |(_, container)| self.gpu_request(pod, container) == GpuRequest::Yes)
    }

    /// Whether it is certain that no container has asked for a GPU.
    pub fn requests_no_gpu(&self, pod: &Pod) -> bool {
        pod.containers().all(|(_, container)| self.gpu_request(pod, container) == GpuRequest::No)
    }

    pub fn requests_no_gpu_from(&self, vendor: &Vendor, pod: &Pod) -> bool {
        pod.containers().all(|(_, container)| self.gpu_request_from(vendor, pod, container) == GpuRequest::No)
    }

    /// How a message names the GPU that a container lacks. Its vendor matters only beside another vendor's.
    pub fn missing_gpu(&self, vendor: &Vendor, pod: &Pod) -> String {
        let has_another = self.gpus.vendors().any(|other| other != vendor && !self.requests_no_gpu_from(other, pod));
        if has_another || *vendor != NVIDIA { format!("{} GPU", vendor.name) } else { "GPU".to_owned() }
    }

    fn request_where(&self, pod: &Pod, container: &Container, is_wanted: impl Fn(&Vendor) -> bool) -> GpuRequest {
        if self.granted_gpus(pod, container).any(|(resource, _)| is_wanted(Vendor::of_resource(resource)))
            || is_wanted(&NVIDIA) && kai::share_of(pod, container).is_some()
        {
            return GpuRequest::Yes;
        }
        let is_gpu_class =
            |class: &str| self.gpus.device_classes.matches(class) && is_wanted(Vendor::of_device_class(class));
        let mut unknown = Vec::new();
        for used in &container.resources.claims {
            let Ok(at) = pod.spec.resource_claims.binary_search_by(|claim| claim.name.cmp(&used.name)) else {
                continue;
            };
            let Some(claim) = self.scope().device_claim(&pod.spec.resource_claims[at]) else { continue };
            match claim.found() {
                Some(found) if found.classes_of(&used.request).any(is_gpu_class) => return GpuRequest::Yes,
                Some(_) => {}
                None => unknown.push(claim.read()),
            }
        }
        if unknown.is_empty() { GpuRequest::No } else { GpuRequest::Unknown(unknown) }
    }
}
