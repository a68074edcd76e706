use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::cluster::Kind;
use crate::model::names::{HOSTNAME_LABEL, NVIDIA_PREFIX, PLAIN_GPU, is_arch_label, is_extended_resource};
use crate::model::{NVIDIA, Pod, Quantity, Taint, Vendor};
use crate::placement::Needs;
use crate::rules::images::cuda_labels::before_narrowing;
use crate::rules::restore::{JsonMap, Restore};
use crate::rules::{Context, Descriptor, Edit, Form, Mode, Notes, Rule};

pub static RULE: Descriptor =
    Descriptor::new::<SpecialGpu>("special-gpu", Mode::Enforce, include_str!("special_gpu.md")).about_feasibility();

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SpecialGpu {}

impl Rule for SpecialGpu {
    fn mutate(&self, pod: &Pod, cx: &Context, notes: &mut Notes) {
        if !pod.extended_resources().any(|resource| resource == PLAIN_GPU) {
            return;
        }
        let pod = &*before_narrowing(pod);
        if !chooses_hardware(pod) {
            return;
        }
        // A pod cannot be changed later, so the last known nodes are better than none.
        if !cx.fleet.is_known() && !cx.cluster.nodes.is_stale() {
            return notes.unknown.push(Kind::Node.all());
        }
        let Some(special) = only_other_gpu(pod, cx) else { return };
        if cx.scope().has_provisioner() && may_get_new_node(pod, cx) {
            return;
        }
        // With both names in one container, it is unclear which one was meant.
        if pod
            .containers()
            .any(|(_, container)| container.resources.mentions(PLAIN_GPU) && container.resources.mentions(special))
        {
            return;
        }
        let edit = Edit::RenameResource { from: PLAIN_GPU, to: special.to_owned() };
        let reason = format!("the chosen nodes offer their GPUs as {special}");
        if cx.subject.form == Form::Template && cx.subject.queueing.is_queued() && !cx.subject.is_derived {
            let problem = format!("{reason}, and the queue counts quota by the name here");
            notes.report(edit.path(pod), problem, format!("Write {special} for {PLAIN_GPU}."));
            notes.add(edit);
        } else {
            notes.rewrite(edit, reason);
        }
    }

    fn restore(pod: &mut Restore) {
        pod.each_container(|container, old| {
            for side in ["limits", "requests"] {
                let sent =
                    container.get_mut("resources").and_then(|resources| resources.get_mut(side)?.as_object_mut());
                if let Some((sent, old)) = sent.zip(old["resources"][side].as_object()) {
                    restore_gpu_name(sent, old);
                }
            }
        });
    }
}

fn chooses_hardware(pod: &Pod) -> bool {
    let is_hardware = |key: &str| key.starts_with(NVIDIA_PREFIX) || is_arch_label(key) || key == HOSTNAME_LABEL;
    !pod.spec.node_name.is_empty()
        || pod.spec.node_selector.keys().any(is_hardware)
        || pod.required_terms().unwrap_or_default().iter().any(|term| {
            !term.match_fields.is_empty()
                || term.match_expressions.iter().any(|requirement| is_hardware(&requirement.key))
        })
}

/// Such a node may offer the plain resource. The pod gets its tolerations after this rule.
fn may_get_new_node(pod: &Pod, cx: &Context) -> bool {
    let granted = cx.granted_tolerations(pod);
    let will_tolerate = |taint: &Taint| {
        cx.subject.queueing.awaits_kueue() || *taint.key == *PLAIN_GPU || granted.iter().any(|it| it.tolerates(taint))
    };
    Needs::only(Vec::new(), pod, cx.scope(), will_tolerate).may_get_new_node()
}

/// The one resource for whole NVIDIA GPUs that all the chosen GPU nodes offer, if none of them offers the plain one.
fn only_other_gpu<'c>(pod: &Pod, cx: &Context<'c>) -> Option<&'c str> {
    let chosen = cx.fleet.chosen_by(pod);
    if cx.fleet.offering(PLAIN_GPU).is_some_and(|nodes| !nodes.is_disjoint(&chosen)) {
        return None;
    }
    let offered = cx.fleet.resources().filter(|(name, nodes)| {
        !nodes.is_disjoint(&chosen) && cx.gpus.is_whole_gpu(name) && *Vendor::of_resource(name) == NVIDIA
    });
    let mut with_gpus = cx.fleet.none();
    offered.clone().for_each(|(_, nodes)| with_gpus.union_with(nodes));
    with_gpus.intersect_with(&chosen);
    let mut common = offered.filter(|(_, nodes)| with_gpus.is_subset(nodes));
    common.next().filter(|_| common.next().is_none()).map(|(name, _)| name)
}

/// The plain name is back, with the count that the old Pod has under another.
fn restore_gpu_name(list: &mut JsonMap, old: &JsonMap) {
    let count = |value: &Value| Quantity::deserialize(value).ok();
    let Some(asked) = list.get(PLAIN_GPU).filter(|_| !old.contains_key(PLAIN_GPU)).and_then(count) else { return };
    let has_nvidia = old.keys().any(|name| name.starts_with(NVIDIA_PREFIX));
    let could_be_it =
        |name: &str| if has_nvidia { name.starts_with(NVIDIA_PREFIX) } else { is_extended_resource(name) };
    let candidates = old.iter().filter(|(name, amount)| could_be_it(name) && count(amount) == Some(asked));
    if let Some((name, amount)) = candidates.min_by_key(|(name, _)| list.contains_key(*name)) {
        list.shift_remove(PLAIN_GPU);
        list.entry(name).or_insert_with(|| amount.clone());
    }
}
