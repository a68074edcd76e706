use std::cell::LazyCell;
use std::collections::HashSet;

use schemars::JsonSchema;
use serde::Deserialize;

use super::device_annotations::Injector;
use super::device_names::{
    is_device_list, selects_devices, value_selects_devices, variable_completing, vendor_of_host_path,
};
use crate::model::kai;
use crate::model::wording::quoted;
use crate::model::{Container, EnvSource, Globs, NVIDIA, Path, Pod, Role, Slot, VENDORS, Vendor};
use crate::rules::{Context, Descriptor, GpuRequest, Mode, Notes, Rule, Weight};

pub static RULE: Descriptor =
    Descriptor::new::<GpuRequestRule>("gpu-request", Mode::Enforce, include_str!("gpu_request.md"));

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct GpuRequestRule {
    /// Globs of the users, besides KAI's binder, that hand out GPUs through a ConfigMap, a Secret or KAI's annotation.
    #[schemars(with = "Vec<String>")]
    assigners: Globs,
}

impl GpuRequestRule {
    /// Not every controller: users' workflows run under some controllers' accounts.
    fn may_assign(&self, cx: &Context) -> bool {
        cx.user == kai::BINDER || self.assigners.matches(cx.user)
    }
}

impl Rule for GpuRequestRule {
    fn check_pod(&self, pod: &Pod, cx: &Context, notes: &mut Notes) {
        check_devices(pod, cx, notes);
        // A running pod that is read back has what the binder gave it.
        let is_running = cx.is_file && !pod.spec.node_name.is_empty();
        for (key, value) in pod.metadata.annotations.iter().filter(|(key, _)| kai::is_assignment(key)) {
            if !is_running && !self.may_assign(cx) {
                let problem = "this annotation gives a container GPUs, and only KAI's binder may set it";
                let path = Path::of("metadata.annotations").key(key.to_owned());
                notes.report(path, problem, instead("annotation", &NVIDIA)).identified_by(format!("{key}={value}"));
            }
        }
    }

    fn check_env_source(&self, source: &EnvSource, old: Option<&EnvSource>, cx: &Context, notes: &mut Notes) {
        if self.may_assign(cx) {
            return;
        }
        let had: HashSet<&str> = old.iter().flat_map(|old| &old.entries).map(|entry| &*entry.key).collect();
        for entry in &source.entries {
            let is_read_by = |vendor: &&Vendor| vendor.variables().any(|name| name.matches(&entry.key));
            let Some(vendor) = cx.gpus.vendors().find(is_read_by) else { continue };
            if had.contains(&*entry.key) && !value_selects_devices(vendor, &entry.value) {
                continue;
            }
            let problem = "through envFrom, this key would override the devices that a container is given";
            notes
                .report(Path::of(entry.field).key(entry.key.clone()), problem, instead("key", vendor))
                .identified_by(format!("{}={}", entry.key, entry.value));
        }
    }

    fn find_exposures(&self, pod: &Pod, cx: &Context, notes: &mut Notes) {
        check_devices(&kai::before_binding(pod), cx, notes);
    }
}

fn check_devices(pod: &Pod, cx: &Context, notes: &mut Notes) {
    for vendor in cx.gpus.vendors() {
        check_visibility(vendor, pod, cx, notes);
    }
    for (slot, container) in pod.all_containers() {
        check_other_variables(slot, container, cx, notes);
        check_env_from(pod, slot, container, cx, notes);
        check_mounts(slot, container, cx, notes);
    }
    for (index, _, path) in pod.host_paths() {
        if let Some(vendor) = vendor_of_host_path(path, &cx.gpus) {
            let problem = format!("the host's {} gives access to GPUs that the scheduler did not assign", quoted(path));
            notes.report(Path::of("spec.volumes").index(index).key("hostPath"), problem, instead("volume", vendor));
        }
    }
    check_annotations(pod, cx, notes);
}

/// Beside a request, the variable is more likely a mistake than a bypass, and `gpu-isolation` corrects it.
fn check_visibility(vendor: &Vendor, pod: &Pod, cx: &Context, notes: &mut Notes) {
    let Some(name) = vendor.visibility.as_ref().map(|visibility| visibility.variable) else { return };
    let (mut has_no_request, mut missing, mut asks_kai) = (None, None, None);
    for (slot, container) in pod.all_containers() {
        let Some((index, variable)) = container.variable(name).filter(|(_, it)| selects_devices(vendor, it)) else {
            continue;
        };
        if slot.role != Role::Debug && !*has_no_request.get_or_insert_with(|| cx.requests_no_gpu_from(vendor, pod)) {
            continue;
        }
        let title = container.title();
        let unserved = cx.gpus.asked_by(container).find(|(resource, _)| Vendor::of_resource(resource) == vendor);
        let (problem, advice) = if slot.role == Role::Debug {
            let problem = format!("debug container {title} sets {name}, but cannot request a GPU");
            (problem, "Remove the variable.".to_owned())
        } else if let Some((resource, _)) = unserved {
            let node = quoted(&pod.spec.node_name);
            let problem = format!("{title} sets {name}, and its request has no effect: node {node} has no {resource}");
            (problem, "Remove the variable and nodeName.".to_owned())
        } else if *asks_kai.get_or_insert_with(|| *vendor == NVIDIA && matches!(kai::is_asked(pod), Ok(true))) {
            let problem = format!("{title} sets {name}, and KAI assigns no GPU to a pod with nodeName");
            (problem, "Remove nodeName.".to_owned())
        } else {
            let gpu = missing.get_or_insert_with(|| cx.missing_gpu(vendor, pod));
            let mut advice = instead("variable", vendor);
            if cx.subject.is_from("DaemonSet") {
                advice += " A monitor of all GPUs needs a namespace in the policy's exempt.namespaces.";
            }
            (format!("{title} sets {name}, but the pod requests no {gpu}"), advice)
        };
        // An update to another value is a new finding. The value is never shown.
        let identity = format!("{title} {name}={}", variable.value);
        // An operator may add the request.
        let is_unproven = cx.subject.is_partial && !cx.subject.workload.is_some_and(|kind| kind.quirks.states_its_gpus);
        let weight = if is_unproven { Weight::Advice } else { Weight::Violation };
        notes.report(slot.path().key("env").index(index), problem, advice).weigh(weight).identified_by(identity);
    }
}

fn check_other_variables(slot: Slot, container: &Container, cx: &Context, notes: &mut Notes) {
    let is_a_vendors = |name: &str| VENDORS.iter().any(|vendor| vendor.reads_other_variable(name));
    for (index, variable) in container.variables().filter(|(_, variable)| is_a_vendors(&variable.name)) {
        let is_read_by =
            |vendor: &&Vendor| vendor.reads_other_variable(&variable.name) && selects_devices(vendor, variable);
        if let Some(vendor) = cx.gpus.vendors().find(is_read_by)
            && !cx.rules.shared.gpu_env.if_on().is_some_and(|rule| rule.adds(variable))
        {
            let (title, name) = (container.title(), quoted(&variable.name));
            let problem = format!("{title} sets {name}, which selects devices that the scheduler did not assign");
            let identity = format!("{title} {name}={}", variable.value);
            notes
                .report(slot.path().key("env").index(index), problem, instead("variable", vendor))
                .identified_by(identity);
        }
    }
}

fn check_env_from(pod: &Pod, slot: Slot, container: &Container, cx: &Context, notes: &mut Notes) {
    let with_gpu =
        LazyCell::new(|| vendors_where(|vendor| cx.gpu_request_from(vendor, pod, container) == GpuRequest::Yes, cx));
    for (index, source) in container.env_from.iter().enumerate().filter(|(_, source)| !source.prefix.is_empty()) {
        let completed = |vendor: &Vendor| variable_completing(vendor, &source.prefix, || with_gpu.contains(&vendor));
        if let Some(name) = cx.gpus.vendors().find_map(completed) {
            let (title, prefix) = (container.title(), quoted(&source.prefix));
            let problem = format!("with the prefix {prefix}, a key could set {name} in {title} and select other GPUs");
            let advice = "Use another prefix, or write the whole names as keys.";
            notes.report(slot.path().key("envFrom").index(index).key("prefix"), problem, advice);
        }
    }
}

fn check_mounts(slot: Slot, container: &Container, cx: &Context, notes: &mut Notes) {
    for (index, mount) in container.volume_mounts.iter().enumerate() {
        if is_device_list(&mount.mount_path) && cx.gpus.vendors().any(|vendor| *vendor == NVIDIA) {
            let (title, path) = (container.title(), quoted(&mount.mount_path));
            let problem = format!("{title} mounts {path}, which selects devices that the scheduler did not assign");
            notes.report(slot.path().key("volumeMounts").index(index), problem, instead("mount", &NVIDIA));
        }
    }
}

fn check_annotations(pod: &Pod, cx: &Context, notes: &mut Notes) {
    let path = |key: &str| Path::of("metadata.annotations").key(key.to_owned());
    let unrequested = LazyCell::new(|| vendors_where(|vendor| cx.requests_no_gpu_from(vendor, pod), cx));
    for (key, value) in pod.metadata.annotations.iter() {
        let Some(injector) = Injector::of(key) else { continue };
        // On GKE, the sidecars for GPUDirect get their own pod's GPUs this way.
        let is_closed = |vendor: &Vendor| injector != Injector::Gke || unrequested.contains(&vendor);
        if !cx.gpus.vendors().any(is_closed) {
            continue;
        }
        let (problem, advice) = match injector.vendors_in(value, &cx.gpus) {
            Ok(vendors) => {
                let Some(vendor) = vendors.into_iter().find(|vendor| is_closed(vendor)) else { continue };
                ("this annotation injects GPUs that the scheduler did not assign".into(), instead("annotation", vendor))
            }
            Err(cause) => (
                format!("gpuvet cannot tell which devices this annotation injects: {cause}"),
                "Write a plain YAML list, or remove the annotation.".to_owned(),
            ),
        };
        notes.report(path(key), problem, advice).identified_by(format!("{key}={value}"));
    }
    if let Err(kai::Invalid { key, expected }) = kai::is_asked(pod) {
        notes
            .report(path(key), "KAI cannot read this request for a GPU", format!("Write {expected}."))
            .identified_by(key);
    }
}

/// For a question that looks at one list, and is asked for each item of another.
fn vendors_where(is_wanted: impl Fn(&Vendor) -> bool, cx: &Context) -> Vec<&'static Vendor> {
    cx.gpus.vendors().filter(|vendor| is_wanted(vendor)).collect()
}

fn instead(what: &str, vendor: &Vendor) -> String {
    format!("Remove the {what}; to get a GPU, add {}: 1 to resources.limits.", vendor.plain_resource())
}
