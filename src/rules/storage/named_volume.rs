//! The half of `pvc-binding` for a claim with `volumeName`, as the PV controller's `syncUnboundClaim` judges it.

use crate::cluster::{Kind, Lookup, Uid, Volume, VolumePhase, key_of};
use crate::model::wording::quoted;
use crate::model::{Claim, Path};
use crate::rules::{Context, Notes, Weight};

/// `class` is `None` where the default class will be filled in and is not known.
pub fn check(claim: &Claim, class: Option<&str>, cx: &Context, notes: &mut Notes) {
    let name = claim.spec.volume_name.as_str();
    let read = || [Kind::Volume.named(name)];
    let volume = match cx.cluster.volumes.look_up(name) {
        Lookup::Found(volume) => volume,
        Lookup::Unknown => return notes.unknown.extend(read()),
        Lookup::Absent => {
            let advice = match cx.cluster.volumes.index().nearest(name) {
                Some(meant) => format!("Did you mean {}?", quoted(meant)),
                None => "Name a volume that exists, or remove volumeName.".to_owned(),
            };
            let finding =
                notes.report(Path::of("spec.volumeName"), format!("no volume is named {}", quoted(name)), advice);
            finding.identified_by(name).weigh(Weight::Pending).unless_stale(read());
            return;
        }
    };
    let mut report = |field: &'static str, fault: &str, advice: &str| {
        notes.report(Path::of(field), format!("volume {} {fault}", quoted(name)), advice).unless_stale(read());
    };
    let Some(holder) = &volume.holder else {
        report_mismatches(claim, class, volume, cx, report);
        return notes.unknown.extend(class.is_none().then(|| Kind::StorageClass.all()));
    };
    // The claims of a template have names that are not known yet, so any in the namespace may be one.
    let is_named = match claim.metadata.name.as_str() {
        "" => holder.claim.starts_with(&format!("{}/", cx.namespace)),
        own_name => holder.claim == key_of(cx.namespace, own_name),
    };
    if is_named && (holder.uid.is_empty() || holder.uid == Uid::from(&*claim.metadata.uid)) {
        return;
    }
    // Neither says whose the volume is: the claim may be in another namespace.
    if volume.phase == VolumePhase::Usable && !is_named {
        report("spec.volumeName", "belongs to another claim", "Use that claim, or name a free volume.");
    } else {
        let advice =
            format!("An admin can free it with kubectl patch pv {name} -p '{{\"spec\":{{\"claimRef\":null}}}}'");
        report("spec.volumeName", "is Released: it still refers to a deleted claim", &advice);
    }
}

/// Where the feature is off, the API server drops the field from claims. So a claim that has it shows that it is on.
pub fn has_attributes_of(claim: &Claim, volume: &Volume, cx: &Context) -> bool {
    let wanted = claim.spec.volume_attributes_class_name.as_str();
    *volume.storage.attributes_class == *wanted || wanted.is_empty() && !cx.cluster.binds_by_attributes_class
}

/// `report` takes a field of the claim, what is wrong with the volume for it, and the advice.
fn report_mismatches(
    claim: &Claim,
    class: Option<&str>,
    volume: &Volume,
    cx: &Context,
    mut report: impl FnMut(&'static str, &str, &str),
) {
    let spec = &claim.spec;
    if volume.is_being_deleted {
        report("spec.volumeName", "is being deleted", "Name another volume.");
    }
    if claim.size() > volume.size {
        let (has, asked) = (volume.size, claim.size());
        let fault = format!("has {has}, not {asked}");
        report("spec.resources.requests.storage", &fault, &format!("Request at most {has}."));
    }
    if !volume.access_modes.include(spec.access_modes) {
        let (has, lacks) = (volume.access_modes, spec.access_modes.without(volume.access_modes));
        let fault = format!("does not list {lacks}, and no mode stands in for another");
        report("spec.accessModes", &fault, &format!("Ask for {has}."));
    }
    if volume.volume_mode != spec.volume_mode {
        let (has, asked) = (volume.volume_mode, spec.volume_mode);
        report("spec.volumeMode", &format!("is {has:?}, not {asked:?}"), &format!("Set volumeMode: {has:?}."));
    }
    if let Some(class) = class.filter(|class| *volume.storage.class != **class) {
        let (fault, advice) = other_class(claim, class, &volume.storage.class, cx);
        report("spec.storageClassName", &fault, &advice);
    }
    if !has_attributes_of(claim, volume, cx) {
        let field = "spec.volumeAttributesClassName";
        match &*volume.storage.attributes_class {
            "" => report(field, "has no attributes class", "Remove volumeAttributesClassName."),
            has => report(field, "has another attributes class", &format!("Set volumeAttributesClassName: {has}.")),
        }
    }
}

fn other_class(claim: &Claim, asked: &str, has: &str, cx: &Context) -> (String, String) {
    let title = |class: &str| if class.is_empty() { "no class".to_owned() } else { format!("class {}", quoted(class)) };
    let (origin, field) = if claim.metadata.beta_storage_class().is_some() {
        (", by its beta annotation", "that annotation to")
    } else if cx.cluster.default_class() == Some(asked) {
        (", the default for a claim without storageClassName", "storageClassName:")
    } else {
        ("", "storageClassName:")
    };
    let fault = format!("has {}, but the claim has {}{origin}", title(has), title(asked));
    (fault, format!("Set {field} {}.", quoted(has)))
}
