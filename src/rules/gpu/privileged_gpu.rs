use std::cell::LazyCell;
use std::collections::HashSet;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::model::wording::quoted;
use crate::model::{Container, Path, Pod, Role, Slot, WorkloadKind};
use crate::placement::{Placement, Queueing, Scope};
use crate::rules::storage::path_segments;
use crate::rules::{Author, Context, Descriptor, Diagnostic, Form, Mode, Notes, Rule, Weight};

pub static RULE: Descriptor =
    Descriptor::new::<PrivilegedGpu>("privileged-gpu", Mode::Enforce, include_str!("privileged_gpu.md"))
        .warning_for_controllers();

/// Whoever can reach one of these can start a container with any device. A read-only mount does not prevent that.
const RUNTIME_SOCKETS: [&str; 11] = [
    "/run/containerd/containerd.sock",
    "/run/cri-dockerd.sock",
    "/run/crio/crio.sock",
    "/run/docker.sock",
    "/run/docker/containerd/containerd.sock",
    "/run/dockershim.sock",
    "/run/k0s/containerd.sock",
    "/run/k3s/containerd/containerd.sock",
    "/run/nri/nri.sock",
    "/run/podman/podman.sock",
    "/var/snap/microk8s/common/run/containerd.sock",
];

/// The privileged init container that JupyterHub's chart adds to each server.
const HUB_CONTAINER: &str = "block-cloud-metadata";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PrivilegedGpu {}

/// Whether a pod can be on a node with GPUs that it does not hold.
#[derive(PartialEq)]
enum Reach {
    OtherGpus,
    Unknown,
    NoOtherGpus,
}

impl Rule for PrivilegedGpu {
    fn check_pod(&self, pod: &Pod, cx: &Context, notes: &mut Notes) {
        let mut found = node_access(pod, cx);
        if found.is_empty() {
            return;
        }
        let reach = reach(pod, cx);
        if reach == Reach::NoOtherGpus {
            return;
        }
        // What an operator makes of a workload has been judged as that workload, or is older than the policy.
        let is_from_workload = cx.subject.is_derived && cx.subject.has_workload_owner;
        for diagnostic in &mut found {
            if reach == Reach::Unknown || is_from_workload || cx.subject.is_partial {
                diagnostic.weigh(Weight::Advice);
            }
        }
        // One is enough to have the claims read.
        found[0].unless_stale(cx.uncached_device_claims(pod));
        notes.diagnostics.append(&mut found);
    }

    fn find_exposures(&self, pod: &Pod, cx: &Context, notes: &mut Notes) {
        let found = node_access(pod, cx);
        if !found.is_empty() && reach(pod, cx) != Reach::NoOtherGpus {
            notes.diagnostics.extend(found.into_iter().map(|found| Diagnostic { weight: Weight::Violation, ..found }));
        }
    }
}

fn reach(pod: &Pod, cx: &Context) -> Reach {
    // With `nodeName` nothing else chooses the node, and its kubelet ignores a resource that it lacks.
    let (nodes, may_grow) = if pod.spec.node_name.is_empty() {
        // A volume claim can be made again for other nodes, as long as its pod has none.
        let mut unpinned = pod.clone();
        unpinned.spec.volumes.clear();
        let mut placement = Placement::of(&unpinned, cx.scope());
        // Only a workload that Kueue is sure to hold back is sure to get its flavors' nodes.
        let is_held_back =
            |kind: &WorkloadKind| kind.quirks.is_managed_by_default() && kind.quirks.is_admitted_before_its_pods();
        if cx.subject.queueing.awaits_kueue() && !cx.subject.workload.is_some_and(is_held_back) {
            let without_queue = Scope { queueing: Queueing::None, ..cx.scope() };
            placement.nodes.union_with(&Placement::of(&unpinned, without_queue).nodes);
        }
        // What keeps it off every node now, such as a device claim, can be replaced once it is admitted.
        let fits_nowhere = placement.nodes.is_clear() && !placement.may_grow;
        (if fits_nowhere { cx.fleet.chosen_by(pod) } else { placement.nodes }, placement.may_grow)
    } else {
        (cx.fleet.named(&pod.spec.node_name), false)
    };
    if !cx.nodes_with_other_gpus(Some(pod), &nodes).is_clear() {
        Reach::OtherGpus
    } else if may_grow || nodes.is_clear() || !cx.fleet.is_known() {
        Reach::Unknown
    } else {
        Reach::NoOtherGpus
    }
}

/// Each way in which the pod can get at all devices of its node.
fn node_access(pod: &Pod, cx: &Context) -> Vec<Diagnostic> {
    let mut found = Vec::from_iter(pod.all_containers().filter_map(|(slot, it)| privilege(slot, it, pod, cx)));
    let is_allowed = |path| cx.rules.shared.host_paths.if_on().is_some_and(|rule| rule.allows(path, cx));
    let mounts = pod.all_containers().flat_map(|(_, container)| &container.volume_mounts);
    let mounted = LazyCell::new(|| mounts.map(|mount| &*mount.name).collect::<HashSet<&str>>());
    for (index, volume, path) in pod.host_paths().filter(|(_, _, path)| holds_socket(path) && !is_allowed(path)) {
        if mounted.contains(&*volume.name) {
            found.push(Diagnostic::new(
                Path::of("spec.volumes").index(index).key("hostPath").key("path"),
                format!("the host path {} gives control of the container runtime, and so of every GPU", quoted(path)),
                "Mount only the folder that you need, or select nodes without GPUs.",
            ));
        }
    }
    found
}

fn privilege(slot: Slot, container: &Container, pod: &Pod, cx: &Context) -> Option<Diagnostic> {
    let (context, path) = (&container.security_context, || slot.path().key("securityContext"));
    if context.privileged {
        let problem = format!("{} is privileged, so it sees every GPU of its node", container.title());
        let is_named_as_hubs = slot.role == Role::Init && container.name == HUB_CONTAINER;
        let advice = if is_named_as_hubs {
            "For JupyterHub, an admin can turn off blockWithIptables, or list the hub's account under controllers."
        } else {
            "Remove privileged: true, and add only the capabilities that it needs, such as IPC_LOCK for RDMA."
        };
        let weight = if is_named_as_hubs && is_from_hub(pod, cx) { Weight::Advice } else { Weight::Violation };
        return Some(Diagnostic { weight, ..Diagnostic::new(path().key("privileged"), problem, advice) });
    }
    has_sys_admin(&context.capabilities.add, &context.capabilities.drop).then(|| {
        let problem = format!("{} has SYS_ADMIN, which NVIDIA's runtime treats as privileged", container.title());
        let advice = "Add only the capabilities that it needs, such as IPC_LOCK for RDMA.";
        Diagnostic { weight: Weight::Advice, ..Diagnostic::new(path().key("capabilities").key("add"), problem, advice) }
    })
}

/// Other controllers copy containers from what users wrote, and give their pods an owner.
fn is_from_hub(pod: &Pod, cx: &Context) -> bool {
    cx.author == Author::Operator
        && cx.subject.form != Form::Template
        && pod.metadata.owner_references.is_empty()
        && cx.user.rsplit(':').next().is_some_and(|account| account.contains("hub"))
}

fn holds_socket(path: &str) -> bool {
    let segments = path_segments(path);
    // Both are links: /proc/PID/root to the root, and /var/run to /run.
    let from_root = if let ["proc", _, "root", rest @ ..] = &segments[..] { rest } else { &segments[..] };
    let resolved = if let ["var", "run", ..] = from_root { &from_root[1..] } else { from_root };
    RUNTIME_SOCKETS.iter().any(|socket| path_segments(socket).starts_with(resolved))
}

/// Container runtimes apply `ALL` first, and then the names that are added and dropped. Case does not matter.
fn has_sys_admin(added: &[String], dropped: &[String]) -> bool {
    let has = |list: &[String], name: &str| list.iter().any(|it| it.eq_ignore_ascii_case(name));
    let names_it = |list| has(list, "SYS_ADMIN") || has(list, "CAP_SYS_ADMIN");
    (names_it(added) || has(added, "ALL") && !has(dropped, "ALL")) && !has(dropped, "SYS_ADMIN")
}
