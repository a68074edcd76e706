use std::cell::LazyCell;
use std::collections::HashSet;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::cluster::{Kind, key_of};
use crate::model::names::is_object_name;
use crate::model::wording::quoted;
use crate::model::{Container, ImageName, Path, Pod, Reference, Slot, WorkloadKind, kai};
use crate::rules::{Context, Descriptor, Mode, Notes, Rule, Weight};

pub static RULE: Descriptor = Descriptor::new::<PodStart>("pod-start", Mode::Warn, include_str!("pod_start.md"))
    .about_feasibility()
    .warning_for_controllers();

/// Each costs a read from the API server.
const MAX_REFERENCES: usize = 8;
/// What the path of a reference takes of the review's budget.
const PATH_STEPS: usize = 32;

/// Kubernetes puts it into every namespace, and mounts it in every pod that has a service account token.
const ROOT_CA: &str = "kube-root-ca.crt";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PodStart {}

impl Rule for PodStart {
    fn check_pod(&self, pod: &Pod, cx: &Context, notes: &mut Notes) {
        // A controller's pod would repeat the reads that were made for its workload, and nobody would see the warning.
        if cx.subject.is_derived || cx.gpu_containers(pod).next().is_none() {
            return;
        }
        for (slot, container) in pod.containers() {
            check_image(slot, container, cx, notes);
            check_user(slot, container, pod, cx, notes);
        }
        let mut seen = HashSet::new();
        let needed = references(pod, cx)
            .into_iter()
            .filter(|(kind, name, _)| !is_made_later(name, cx) && seen.insert((*kind, *name)));
        for (kind, name, path) in needed.take(MAX_REFERENCES) {
            match cx.cluster.exists(kind, &key_of(cx.namespace, name)) {
                None => notes.stale_inputs.push(kind.named(name)),
                Some(true) => {}
                Some(false) => {
                    let problem =
                        format!("there is no {} {}, so the pod will hold its GPUs and wait", kind.name(), quoted(name));
                    notes
                        .report(path, problem, "Check the name, or create it in this namespace.")
                        .weigh(Weight::Pending);
                }
            }
        }
    }
}

fn is_custom(cx: &Context) -> bool {
    cx.subject.workload.is_some_and(WorkloadKind::is_custom)
}

fn check_image(slot: Slot, container: &Container, cx: &Context, notes: &mut Notes) {
    let image = container.image.as_str();
    // An operator fills these in, as does OpenShift's image trigger.
    let is_placeholder = image.trim().is_empty() || is_custom(cx) && image.contains("{{");
    if let Some(error) = ImageName::syntax_error(image).filter(|_| !is_placeholder) {
        let problem =
            format!("{} will never start: {} is not an image name, since {error}", container.title(), quoted(image));
        notes.report(slot.path().key("image"), problem, "Write it like registry.example.com/team/name:tag.");
    }
}

fn check_user(slot: Slot, container: &Container, pod: &Pod, cx: &Context, notes: &mut Notes) {
    let (own, of_pod) = (&container.security_context, &pod.spec.security_context);
    let is_root = own.run_as_user.or(of_pod.run_as_user) == Some(0);
    // An operator may add a container's settings, which override the pod's.
    let is_certain = !cx.subject.is_partial || own.run_as_user.is_some() && own.run_as_non_root.is_some();
    if is_root && own.run_as_non_root.or(of_pod.run_as_non_root) == Some(true) && is_certain {
        let owner = if own.run_as_user.is_some() { slot.path() } else { Path::of("spec") };
        let problem = format!("{} will never start: it has runAsNonRoot, and user 0 is root", container.title());
        notes.report(
            owner.key("securityContext").key("runAsUser"),
            problem,
            "Set runAsUser to another user, such as 1000.",
        );
    }
}

/// An operator may fill in a name, or make an object that is named after its workload.
fn is_made_later(name: &str, cx: &Context) -> bool {
    let workload = cx.workload.map_or("", |workload| workload.metadata.shown_name());
    is_custom(cx) && (!is_object_name(name) || name.starts_with(workload))
}

/// The ConfigMaps and Secrets that the kubelet needs before it starts the pod and that gpuvet may ask for, and where the
/// pod names them.
fn references<'p>(pod: &'p Pod, cx: &Context) -> Vec<(Kind, &'p str, Path)> {
    let mut found = Vec::new();
    // KAI's webhook adds ConfigMaps that its binder makes later.
    let is_kais = kai::share(pod).is_some();
    let mut add = |maps: [(&'static str, Option<&'p Reference>); 2], parent: &dyn Fn() -> Option<Path>| {
        for (kind, (field, reference)) in [Kind::ConfigMap, Kind::Secret].into_iter().zip(maps) {
            let Some(reference) = reference.filter(|reference| !reference.optional) else { continue };
            let name = if reference.name.is_empty() { &reference.secret_name } else { &reference.name };
            let is_made_for_it = kind == Kind::ConfigMap && (is_kais || *name == ROOT_CA);
            let is_wanted = !name.is_empty() && !is_made_for_it && !cx.cluster.is_unavailable(kind);
            if is_wanted && cx.budget.optional.spend(PATH_STEPS) {
                found.extend(parent().map(|parent| (kind, name.as_str(), parent.key(field))));
            }
        }
    };
    for (slot, container) in pod.containers() {
        for (index, from) in container.env_from.iter().enumerate() {
            let maps = [("configMapRef", from.config_map_ref.as_ref()), ("secretRef", from.secret_ref.as_ref())];
            add(maps, &|| Some(slot.path().key("envFrom").index(index)));
        }
        for (index, from) in
            container.variables().filter_map(|(index, variable)| Some((index, variable.value_from.as_ref()?)))
        {
            let maps =
                [("configMapKeyRef", from.config_map_key_ref.as_ref()), ("secretKeyRef", from.secret_key_ref.as_ref())];
            add(maps, &|| Some(slot.path().key("env").index(index).key("valueFrom")));
        }
    }
    // The kubelet sets up only the volumes that a container mounts.
    let mounts = pod.containers().flat_map(|(_, container)| &container.volume_mounts);
    let mounted = LazyCell::new(|| mounts.map(|mount| &*mount.name).collect::<HashSet<&str>>());
    for (index, volume) in pod.spec.volumes.iter().enumerate() {
        let path = || mounted.contains(&*volume.name).then(|| Path::of("spec.volumes").index(index));
        add([("configMap", volume.config_map.as_deref()), ("secret", volume.secret.as_deref())], &path);
        for (index, source) in volume.projected.iter().flat_map(|projected| &projected.sources).enumerate() {
            let maps = [("configMap", source.config_map.as_ref()), ("secret", source.secret.as_ref())];
            add(maps, &|| Some(path()?.key("projected").key("sources").index(index)));
        }
    }
    found
}
