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
    let faults = match &volume.holder {
        Some(holder) => {
            // The claims of a template have names that are not known yet, so any in the namespace may be one.
            let is_named = match claim.metadata.name.as_str() {
                "" => holder.claim.starts_with(&format!("{}/", cx.namespace)),
                own_name => holder.claim == key_of(cx.namespace, own_name),
            };
            if is_named && (holder.uid.is_empty() || holder.uid == Uid::from(&*claim.metadata.uid)) {
                return;
            }
            vec![taken(name, volume, is_named)]
        }
        None => mismatches(claim, class, volume, cx),
    };
    for (field, fault, advice) in faults {
        notes.report(Path::of(field), format!("volume {} {fault}", quoted(name)), advice).unless_stale(read());
    }
    if class.is_none() && volume.holder.is_none() {
        notes.unknown.push(Kind::StorageClass.all());
    }
}

/// Where the feature is off, the API server drops the field from claims. So a claim that has it shows that it is on.
pub fn has_attributes_of(claim: &Claim, volume: &Volume, cx: &Context) -> bool {
    let wanted = claim.spec.volume_attributes_class_name.as_str();
    *volume.storage.attributes_class == *wanted || wanted.is_empty() && !cx.cluster.binds_by_attributes_class
}

/// A field of the claim, what is wrong with the volume for it, and the advice.
type Fault = (&'static str, String, String);

/// Never says whose the volume is: the claim may be in another namespace.
fn taken(name: &str, volume: &Volume, is_named: bool) -> Fault {
    let (fault, advice) = if volume.phase == VolumePhase::Usable && !is_named {
        ("belongs to another claim", "Use that claim, or name a free volume.".to_owned())
    } else {
        let advice =
            format!("An admin can free it with kubectl patch pv {name} -p '{{\"spec\":{{\"claimRef\":null}}}}'");
        ("is Released: it still refers to a deleted claim", advice)
    };
    ("spec.volumeName", fault.to_owned(), advice)
}

fn mismatches(claim: &Claim, class: Option<&str>, volume: &Volume, cx: &Context) -> Vec<Fault> {
    let spec = &claim.spec;
    let mut faults = Vec::new();
    if volume.is_being_deleted {
        faults.push(("spec.volumeName", "is being deleted".to_owned(), "Name another volume.".to_owned()));
    }
    if claim.size() > volume.size {
        let (has, asked) = (volume.size, claim.size());
        faults.push((
            "spec.resources.requests.storage",
            format!("has {has}, not {asked}"),
            format!("Request at most {has}."),
        ));
    }
    if !volume.access_modes.include(spec.access_modes) {
        let (has, lacks) = (volume.access_modes, spec.access_modes.without(volume.access_modes));
        let fault = format!("does not list {lacks}, and no mode stands in for another");
        faults.push(("spec.accessModes", fault, format!("Ask for {has}.")));
    }
    if volume.volume_mode != spec.volume_mode {
        let (has, asked) = (volume.volume_mode, spec.volume_mode);
        faults.push(("spec.volumeMode", format!("is {has:?}, not {asked:?}"), format!("Set volumeMode: {has:?}.")));
    }
    if let Some(class) = class.filter(|class| *volume.storage.class != **class) {
        faults.push(other_class(claim, class, &volume.storage.class, cx));
    }
    if !has_attributes_of(claim, volume, cx) {
        let (fault, advice) = match &*volume.storage.attributes_class {
            "" => ("has no attributes class", "Remove volumeAttributesClassName.".to_owned()),
            has => ("has another attributes class", format!("Set volumeAttributesClassName: {has}.")),
        };
        faults.push(("spec.volumeAttributesClassName", fault.to_owned(), advice));
    }
    faults
}

fn other_class(claim: &Claim, asked: &str, has: &str, cx: &Context) -> Fault {
    let title = |class: &str| if class.is_empty() { "no class".to_owned() } else { format!("class {}", quoted(class)) };
    let (origin, field) = if claim.metadata.beta_storage_class().is_some() {
        (", by its beta annotation", "that annotation to")
    } else if cx.cluster.default_class() == Some(asked) {
        (", the default for a claim without storageClassName", "storageClassName:")
    } else {
        ("", "storageClassName:")
    };
    let fault = format!("has {}, but the claim has {}{origin}", title(has), title(asked));
    ("spec.storageClassName", fault, format!("Set {field} {}.", quoted(has)))
}
