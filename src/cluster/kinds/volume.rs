//! Facts about a PersistentVolume.

use internment::ArcIntern;
use serde::Deserialize;

use crate::cluster::fact::ObjectParts;
use crate::cluster::free_volumes::FreeVolumes;
use crate::cluster::{Api, Key, Labels, Presence, Uid, Watched, key_of};
use crate::model::{AccessModes, Meta, NodeSelector, NodeTerm, Quantity, ResourceList, Text, VolumeMode};

#[derive(Clone, Debug, PartialEq)]
pub struct Volume {
    pub size: Quantity,
    pub access_modes: AccessModes,
    pub volume_mode: VolumeMode,
    pub storage: ArcIntern<Storage>,
    pub labels: Labels,
    pub holder: Option<Holder>,
    pub phase: VolumePhase,
    pub is_being_deleted: bool,
    pub node_terms: Option<ArcIntern<Vec<NodeTerm<'static>>>>,
}

/// What most volumes have in common with many others.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Storage {
    pub class: Key,
    pub attributes_class: Box<str>,
    /// Empty unless it is a CSI volume.
    pub csi_driver: Box<str>,
}

/// A volume's `claimRef`.
#[derive(Clone, Debug, PartialEq)]
pub struct Holder {
    pub claim: Key,
    /// Empty where the volume waits for any claim of that name.
    pub uid: Uid,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub enum VolumePhase {
    Released,
    Failed,
    #[default]
    #[serde(other)]
    Usable,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct VolumeSpec<'a> {
    capacity: ResourceList<'a>,
    access_modes: AccessModes,
    volume_mode: VolumeMode,
    storage_class_name: Text<'a>,
    volume_attributes_class_name: Text<'a>,
    claim_ref: Option<ClaimRef<'a>>,
    csi: Csi<'a>,
    node_affinity: VolumeAffinity<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct ClaimRef<'a> {
    namespace: Text<'a>,
    name: Text<'a>,
    uid: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Csi<'a> {
    driver: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct VolumeAffinity<'a> {
    required: Option<NodeSelector<'a>>,
}

#[derive(Default, Deserialize)]
struct Status {
    phase: Option<VolumePhase>,
}

impl Volume {
    /// Whether any claim could take it.
    pub fn is_free(&self) -> bool {
        self.holder.is_none() && !self.is_being_deleted
    }
}

impl Watched for Volume {
    const API: Api = Api {
        presence: Presence::Required,
        is_changed_by_controllers: true,
        snapshot_fields: &[
            "metadata labels",
            "metadata deletionTimestamp",
            "metadata annotations volume.beta.kubernetes.io/storage-class",
            "spec capacity",
            "spec accessModes",
            "spec volumeMode",
            "spec storageClassName",
            "spec volumeAttributesClassName",
            "spec claimRef namespace",
            "spec claimRef name",
            "spec claimRef uid",
            "spec nodeAffinity",
            "spec csi driver",
            "status phase",
        ],
        ..Api::new("", "PersistentVolume", "persistentvolumes")
    };
    type Index = FreeVolumes;

    fn read(json: &str) -> serde_json::Result<(Meta<'_>, Self)> {
        let ObjectParts::<VolumeSpec, Status> { metadata, spec, status } = serde_json::from_str(json)?;
        let holder =
            |claim: ClaimRef| Holder { claim: key_of(&claim.namespace, &claim.name), uid: (*claim.uid).into() };
        // Binding checks a volume's affinity against labels alone, so its `matchFields` hold for every node.
        let on_labels = |required: NodeSelector| {
            let is_open = required.terms.iter().any(|term| !term.is_empty() && term.match_expressions.is_empty());
            let terms = required.terms.into_iter().map(|term| NodeTerm::from(term.match_expressions).owned());
            (!is_open).then(|| ArcIntern::new(terms.collect()))
        };
        let volume = Self {
            size: spec.capacity.get("storage").copied().unwrap_or_default(),
            access_modes: spec.access_modes,
            volume_mode: spec.volume_mode,
            storage: ArcIntern::new(Storage {
                class: metadata.beta_storage_class().unwrap_or(&spec.storage_class_name).into(),
                attributes_class: spec.volume_attributes_class_name.as_str().into(),
                csi_driver: spec.csi.driver.as_str().into(),
            }),
            labels: Labels::from(&metadata.labels),
            holder: spec.claim_ref.map(holder),
            phase: status.phase.unwrap_or_default(),
            is_being_deleted: metadata.deletion_timestamp.is_some(),
            node_terms: spec.node_affinity.required.and_then(on_labels),
        };
        Ok((metadata, volume))
    }
}
