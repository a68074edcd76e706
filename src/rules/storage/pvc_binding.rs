use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::named_volume;
use crate::cluster::{Kind, Lookup, Volume, key_of};
use crate::model::wording::{listed, nearest_or_containing, quoted};
use crate::model::{AccessMode, AccessModes, Claim, Path, Quantity, VolumeMode};
use crate::rules::settings::{Resource, check_amount};
use crate::rules::{Context, Descriptor, Form, Mode, Notes, Rule, SettingError, Weight};

pub static RULE: Descriptor =
    Descriptor::new::<PvcBinding>("pvc-binding", Mode::Enforce, include_str!("pvc_binding.md")).about_feasibility();

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PvcBinding {
    /// What the provisioner of each class can make, which Kubernetes does not record.
    classes: BTreeMap<String, Provisioner>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Provisioner {
    #[schemars(with = "Option<Vec<AccessMode>>")]
    access_modes: Option<AccessModes>,
    max_size: Option<Quantity>,
}

impl Rule for PvcBinding {
    fn check_settings(&self) -> Result<(), SettingError> {
        self.classes.iter().try_for_each(|(class, can)| {
            let error = |field: &'static str, problem| {
                SettingError::new(Path::of("classes").key(class.clone()).key(field), problem)
            };
            if can.access_modes == Some(AccessModes::default()) {
                return Err(error("accessModes", "list at least one mode".to_owned()));
            }
            let size = can.max_size.map_or(Ok(()), |size| check_amount(Resource::EphemeralStorage, size));
            size.map_err(|problem| error("maxSize", problem))
        })
    }

    fn check_claim(&self, claim: &Claim, cx: &Context, notes: &mut Notes) {
        let gets_default = claim.class().is_none() && cx.subject.form != Form::Admitted;
        let class = match cx.cluster.default_class().filter(|_| gets_default) {
            None if gets_default && !cx.cluster.storage_classes.is_complete() => None,
            default => Some(claim.class().or(default).unwrap_or_default()),
        };
        let before = notes.diagnostics.len();
        match class {
            _ if !claim.spec.volume_name.is_empty() => named_volume::check(claim, class, cx, notes),
            Some(class) => self.check_unnamed(claim, class, cx, notes),
            None => notes.unknown.push(Kind::StorageClass.all()),
        }
        for finding in notes.diagnostics[before..].iter_mut().filter(|_| gets_default) {
            finding.unless_stale([Kind::StorageClass.all()]);
        }
    }
}

impl PvcBinding {
    /// Whether a claim of this class that names no volume gets advice at most, whatever else it asks for.
    pub(super) fn accepts_all_of(&self, class: &str, cx: &Context) -> bool {
        cx.cluster.storage_classes.get(class).is_some() && !self.classes.contains_key(class)
    }

    fn check_unnamed(&self, claim: &Claim, class: &str, cx: &Context, notes: &mut Notes) {
        let stored = cx.cluster.storage_classes.look_up(class);
        let has_selector = claim.spec.selector.as_ref().is_some_and(|selector| !selector.is_empty());
        let is_dynamic = matches!(stored, Lookup::Found(stored) if stored.provisions);
        let refusals = self.refusals(claim, class);
        let unshared = self.unshared_modes(claim, class, cx);
        let is_refused = !refusals.is_empty() || unshared.is_some();
        if is_dynamic && !has_selector && !is_refused || has_fitting_volume(claim, class, cx) {
            return;
        }
        if let Some(modes) = unshared {
            let problem = format!("class {} makes disks for one node, so a claim for {modes} will wait", quoted(class));
            let advice = "Use ReadWriteOnce, or the class of a shared filesystem.";
            let finding = notes.report(Path::of("spec.accessModes"), problem, advice).weigh(Weight::Advice);
            finding.unless_stale([Kind::Volume.all()]);
        }
        for (field, amount, problem, advice) in refusals {
            let finding = notes.report(Path::of(field), problem, advice);
            finding.identified_by(format!("{class} {field}")).measuring(amount).unless_stale([Kind::Volume.all()]);
        }
        if is_refused {
            return;
        }
        let is_copy = claim.spec.data_source.is_some() || claim.spec.data_source_ref.is_some();
        let (field, weight, (problem, advice)) = match stored {
            Lookup::Unknown if !class.is_empty() => return notes.unknown.push(Kind::StorageClass.named(class)),
            _ if !cx.cluster.volumes.is_complete() => return notes.unknown.push(Kind::Volume.all()),
            Lookup::Absent if !class.is_empty() => ("spec.storageClassName", Weight::Pending, no_such_class(class, cx)),
            Lookup::Found(_) if is_dynamic => {
                let why = "a claim with a selector is never provisioned";
                ("spec.selector", Weight::Advice, waits(why, "Remove the selector"))
            }
            // A populator may bind such a claim to a volume that it makes itself.
            _ if is_copy => return,
            Lookup::Found(_) => {
                let why = format!("class {} has no provisioner", quoted(class));
                ("spec.storageClassName", Weight::Advice, waits(&why, "Choose another class"))
            }
            _ => {
                let why =
                    if claim.class().is_some() { "\"\" asks for no provisioning" } else { "there is no default class" };
                ("spec.storageClassName", Weight::Advice, waits(why, "Name a class"))
            }
        };
        let class_read = (!class.is_empty()).then(|| Kind::StorageClass.named(class));
        let finding = notes.report(Path::of(field), problem, advice).identified_by(class).weigh(weight);
        finding.unless_stale(class_read).unless_stale([Kind::Volume.all()]);
    }

    /// The modes of the claim for which a well-known block driver makes no filesystem. The policy's word comes first.
    fn unshared_modes(&self, claim: &Claim, class: &str, cx: &Context) -> Option<AccessModes> {
        use AccessMode::{ReadOnlyMany, ReadWriteMany};
        let is_described = self.classes.get(class).is_some_and(|can| can.access_modes.is_some());
        if is_described || claim.spec.volume_mode == VolumeMode::Block {
            return None;
        }
        let refused = AccessModes::from(match &*cx.cluster.storage_classes.get(class)?.provisioner {
            "disk.csi.azure.com" | "ebs.csi.aws.com" => vec![ReadOnlyMany, ReadWriteMany],
            "pd.csi.storage.gke.io" => vec![ReadWriteMany],
            // Rook puts its namespace in front.
            driver if driver.ends_with("rbd.csi.ceph.com") => vec![ReadWriteMany],
            _ => return None,
        });
        let asked = claim.spec.access_modes;
        Some(asked.without(asked.without(refused))).filter(|modes| *modes != AccessModes::default())
    }

    /// What the class's provisioner cannot make, by the policy.
    fn refusals(&self, claim: &Claim, class: &str) -> Vec<(&'static str, Quantity, String, String)> {
        let Some(can) = self.classes.get(class) else { return Vec::new() };
        let (asked, size, class) = (claim.spec.access_modes, claim.size(), quoted(class));
        let modes = can.access_modes.filter(|modes| !modes.include(asked)).map(|modes| {
            let problem = format!("class {class} serves {modes}, not {}", asked.without(modes));
            ("spec.accessModes", Quantity::ZERO, problem, "Ask for one of those, or for another class.".to_owned())
        });
        let size = can.max_size.filter(|most| size > *most).map(|most| {
            let problem = format!("class {class} makes volumes of up to {most}, not {size}");
            ("spec.resources.requests.storage", size, problem, format!("Request at most {most}."))
        });
        modes.into_iter().chain(size).collect()
    }
}

/// As the PV controller's `FindMatchingVolume`.
fn has_fitting_volume(claim: &Claim, class: &str, cx: &Context) -> bool {
    let (spec, free) = (&claim.spec, &cx.cluster.volumes.index());
    let volume = |name: &str| cx.cluster.volumes.get(name);
    let has_attributes = |volume: &Volume| named_volume::has_attributes_of(claim, volume, cx);
    let suits_its_claim = |volume: &Volume| {
        volume.size >= claim.size()
            && volume.access_modes.include(spec.access_modes)
            && volume.volume_mode == spec.volume_mode
            && has_attributes(volume)
            && !volume.is_being_deleted
    };
    let is_selected =
        |volume: &Volume| spec.selector.as_ref().is_none_or(|selector| selector.matches(|key| volume.labels.get(key)));
    let key = key_of(cx.namespace, &claim.metadata.name);
    let mut fitting = free.fitting(class, spec.volume_mode, spec.access_modes, claim.size()).filter_map(volume);
    free.kept_for(&key).filter_map(volume).any(suits_its_claim)
        || fitting.any(|it| has_attributes(it) && is_selected(it))
}

fn no_such_class(class: &str, cx: &Context) -> (String, String) {
    let title = quoted(class);
    if cx.cluster.volumes.index().classes().any(|carried| carried == class) {
        let problem = format!("no free volume of class {title} fits, and there is no such StorageClass to make one");
        return (problem, "Match a volume's size, modes and labels, or choose another class.".to_owned());
    }
    let stored: Vec<&str> = cx.cluster.storage_classes.iter().map(|(name, _)| name).collect();
    let known: Vec<&str> = stored.iter().copied().chain(cx.cluster.volumes.index().classes()).collect();
    let advice = match nearest_or_containing(class, known.into_iter().filter(|name| !name.is_empty())) {
        Some(meant) => format!("Did you mean {}?", quoted(meant)),
        None if stored.is_empty() => "Ask an admin for a class or a volume.".to_owned(),
        None => format!("Choose {}.", listed(stored, "or")),
    };
    (format!("there is no storage class {title}, and no free volume has it"), advice)
}

fn waits(why: &str, advice: &str) -> (String, String) {
    (
        format!("no free volume fits, and {why}, so the claim will wait"),
        format!("{advice}, or ask an admin for a volume."),
    )
}
