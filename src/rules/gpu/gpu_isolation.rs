use schemars::JsonSchema;
use serde::Deserialize;

use super::device_names::{selects_devices, visibilities};
use crate::model::kai;
use crate::model::{Container, ImageName, NVIDIA, Pod, Role, Slot, VENDORS, Vendor, Visibility};
use crate::rules::images::cuda_tag::is_cuda_image;
use crate::rules::restore::{NamedList, Restore};
use crate::rules::{Context, Descriptor, Edit, Form, GpuRequest, Mode, Notes, Rule, Weight};

pub static RULE: Descriptor =
    Descriptor::new::<GpuIsolation>("gpu-isolation", Mode::Enforce, include_str!("gpu_isolation.md"));

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GpuIsolation {}

impl Rule for GpuIsolation {
    fn mutate(&self, pod: &Pod, cx: &Context, notes: &mut Notes) {
        let mut is_left_to_deny = [None; VENDORS.len()];
        for (slot, container) in pod.all_containers().filter(|(_, container)| !cx.subject.will_complete(container)) {
            let mut given = Vec::new();
            for ((vendor, visibility), is_left_to_deny) in with_variables(cx).zip(&mut is_left_to_deny) {
                match cx.gpu_request_from(vendor, pod, container) {
                    GpuRequest::Yes => {
                        given.push(visibility.variable);
                        continue;
                    }
                    GpuRequest::Unknown(claims) => notes.stale_inputs.extend(claims),
                    GpuRequest::No => {}
                }
                let (name, value) = (visibility.variable, visibility.no_gpu_values[0]);
                match container.variable(name) {
                    None if cannot_meet(vendor, pod, container, cx) => {}
                    None => {
                        notes.add(Edit::AddEnv { container: slot, name: name.into(), value: value.into() });
                        warn_daemon_set(vendor, slot, container, cx, notes);
                    }
                    Some((index, variable)) if selects_devices(vendor, variable) => {
                        // Overwriting a deliberate value would hide it, and the job would run without its GPU.
                        let is_denied = cx.rules.shared.gpu_request.is_enforced()
                            && (slot.role == Role::Debug
                                || *is_left_to_deny.get_or_insert_with(|| cx.requests_no_gpu_from(vendor, pod)));
                        if !is_denied {
                            let reason = no_request(container, name, vendor);
                            notes.rewrite(Edit::ReplaceEnv { container: slot, index, value }, reason);
                        }
                    }
                    Some(_) => {}
                }
            }
            // Last, because a removal moves the variables that follow it.
            remove_overrides(pod, slot, container, &given, notes);
        }
    }

    fn restore(pod: &mut Restore) {
        pod.added_to(NamedList::OfContainer("env"), |_, old| {
            let could_be_ours = |visibility: &&Visibility| {
                let variable = old.iter().rfind(|variable| variable["name"] == visibility.variable);
                variable.is_none_or(|variable| variable["value"] == visibility.no_gpu_values[0])
            };
            visibilities().filter(could_be_ours).map(|visibility| visibility.variable).collect()
        });
    }

    fn find_exposures(&self, pod: &Pod, cx: &Context, notes: &mut Notes) {
        let offers = cx.fleet.live_node(&pod.spec.node_name).into_iter().flat_map(|node| &node.offers);
        let gpus = offers.map(|offer| &*offer.resource).filter(|resource| cx.gpus.is_gpu(resource));
        let on_node: Vec<&Vendor> = gpus.map(Vendor::of_resource).collect();
        let pod = &*kai::before_binding(pod);
        for (vendor, visibility) in
            with_variables(cx).filter(|(vendor, _)| on_node.is_empty() || on_node.contains(vendor))
        {
            // A privileged container sees every GPU whatever its variable says.
            for (slot, _) in pod.all_containers().filter(|(_, it)| !it.security_context.privileged) {
                find_exposure(vendor, visibility.variable, pod, slot, cx, notes);
            }
        }
    }
}

fn with_variables<'a>(cx: &Context<'a>) -> impl Iterator<Item = (&'static Vendor, &'static Visibility)> + use<'a> {
    cx.gpus.vendors().filter_map(|vendor| Some((vendor, vendor.visibility.as_ref()?)))
}

/// Whether the container's own GPU keeps it off every node with this vendor's. NVIDIA's variable is always set: CUDA
/// images ask for all GPUs, and its runtime may be on a node that offers none.
fn cannot_meet(vendor: &Vendor, pod: &Pod, container: &Container, cx: &Context) -> bool {
    let has_gpu = || cx.granted_gpus(pod, container).next().is_some() || kai::share_of(pod, container).is_some();
    if *vendor == NVIDIA || !cx.fleet.is_known() || !pod.spec.node_name.is_empty() || !has_gpu() {
        return false;
    }
    let gpus = cx.fleet.resources().filter(|(name, _)| cx.gpus.is_gpu(name));
    let (own, others): (Vec<_>, Vec<_>) = gpus.partition(|(name, _)| Vendor::of_resource(name) == vendor);
    own.iter().all(|(_, nodes)| others.iter().all(|(_, other_nodes)| nodes.is_disjoint(other_nodes)))
}

fn no_request(container: &Container, name: &str, vendor: &Vendor) -> String {
    let gpu = if *vendor == NVIDIA { "GPU".to_owned() } else { format!("{} GPU", vendor.name) };
    format!("{} sets {name} but requests no {gpu}", container.title())
}

fn remove_overrides(pod: &Pod, slot: Slot, container: &Container, names: &[&str], notes: &mut Notes) {
    for (index, variable) in container.variables().rev().filter(|(_, variable)| names.contains(&variable.name.as_str()))
    {
        // A later webhook, such as HAMi's, has added the request since this rule hid the GPUs.
        let is_ours = pod.metadata.has_applied(RULE.id)
            && visibilities().any(|it| variable.name == it.variable && variable.value == it.no_gpu_values[0]);
        if is_ours {
            notes.add(Edit::RemoveEnv { container: slot, index });
        } else if !(kai::is_its_variable(variable) && kai::share_of(pod, container).is_some()) {
            let (title, name) = (container.title(), &variable.name);
            let reason = format!("{title} sets {name}, which would override the GPUs that it is given");
            notes.rewrite(Edit::RemoveEnv { container: slot, index }, reason);
        }
    }
}

/// A monitor or exporter requests no GPU on purpose, and would run without one and report nothing.
fn warn_daemon_set(vendor: &Vendor, slot: Slot, container: &Container, cx: &Context, notes: &mut Notes) {
    let is_daemon_set = cx.subject.form == Form::Template && cx.subject.is_from("DaemonSet");
    if is_daemon_set
        && *vendor == NVIDIA
        && is_nvidia_image(&container.image)
        && cx.rules.shared.gpu_isolation.is_enforced()
    {
        let problem = format!("{} requests no GPU, so it will see none", container.title());
        let advice = "If it monitors or manages the node's GPUs, add its namespace to the policy's exempt.namespaces.";
        notes.report(slot.path().key("image"), problem, advice).weigh(Weight::Advice);
    }
}

fn is_nvidia_image(image: &str) -> bool {
    let name = ImageName::split(image);
    name.is_from("nvcr.io") || name.repository.split('/').any(|part| part.starts_with("nvidia")) || is_cuda_image(image)
}

fn find_exposure(vendor: &Vendor, name: &str, pod: &Pod, slot: Slot, cx: &Context, notes: &mut Notes) {
    let container = pod.container(slot);
    let (title, has_request) = (container.title(), cx.gpu_request_from(vendor, pod, container) != GpuRequest::No);
    match container.variable(name) {
        Some((_, variable)) if kai::is_its_variable(variable) && kai::share_of(pod, container).is_some() => {}
        Some((index, variable)) if selects_devices(vendor, variable) => {
            let beside = if has_request { "which overrides the GPUs it was given" } else { "but requests no GPU" };
            notes.report(slot.path().key("env").index(index), format!("{title} sets {name}, {beside}"), "");
        }
        None if !has_request => {
            let (image, weight) = if *vendor == NVIDIA && is_cuda_image(&container.image) {
                ("CUDA image will", Weight::Violation)
            } else {
                ("image may", Weight::Advice)
            };
            notes.report(slot.path(), format!("{title} requests no GPU, and its {image} set {name}"), "").weigh(weight);
        }
        _ => {}
    }
}
