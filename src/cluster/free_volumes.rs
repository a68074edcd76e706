//! An index of the volumes that a new claim could bind to, so that no decision scans all volumes.

use std::ops::Bound::{Excluded, Included, Unbounded};
use std::sync::Arc;

use imbl::{OrdMap, OrdSet};

use super::{Index, Key, Volume};
use crate::model::wording::nearest;
use crate::model::{AccessModes, Quantity, VolumeMode};

/// The class is not interned, because interning the name to look up would take a lock that all reviews share.
type VolumeGroup = (Key, VolumeMode, AccessModes);

#[derive(Clone, Default)]
pub struct FreeVolumes {
    by_size: OrdMap<VolumeGroup, OrdSet<(Quantity, Key)>>,
    /// Claim and volume, where a `claimRef` without a UID keeps the volume for that claim.
    kept: OrdSet<(Key, Key)>,
    /// A name with a typo keeps a long start or a long end, so it sorts next to the real one in one of these.
    names: OrdSet<Key>,
    reversed_names: OrdMap<Box<str>, Key>,
}

impl Index<Volume> for FreeVolumes {
    fn add(&mut self, name: &Key, volume: &Arc<Volume>) {
        if volume.is_free() {
            self.by_size.entry(group_of(volume)).or_default().insert((volume.size, name.clone()));
            self.names.insert(name.clone());
            self.reversed_names.insert(reversed(name), name.clone());
        }
        if let Some(holder) = volume.holder.as_ref().filter(|holder| holder.uid.is_empty()) {
            self.kept.insert((holder.claim.clone(), name.clone()));
        }
    }

    fn remove(&mut self, name: &Key, volume: &Volume) {
        if let Some(holder) = &volume.holder {
            self.kept.remove(&(holder.claim.clone(), name.clone()));
        } else if let Some(sizes) = self.by_size.get_mut(&group_of(volume)) {
            sizes.remove(&(volume.size, name.clone()));
            if sizes.is_empty() {
                self.by_size.remove(&group_of(volume));
            }
            self.names.remove(name);
            self.reversed_names.remove(&reversed(name));
        }
    }
}

impl FreeVolumes {
    /// The names of the free volumes of a class that are large enough and have these modes.
    pub fn fitting(
        &self,
        class: &str,
        volume_mode: VolumeMode,
        access_modes: AccessModes,
        size: Quantity,
    ) -> impl Iterator<Item = &str> + use<'_> {
        let class = Key::from(class);
        let groups =
            access_modes.supersets().filter_map(move |modes| self.by_size.get(&(class.clone(), volume_mode, modes)));
        groups.flat_map(move |sizes| sizes.range((size, Key::default())..)).map(|(_, name)| &**name)
    }

    pub fn kept_for<'v>(&'v self, claim: &'v Key) -> impl Iterator<Item = &'v str> {
        let later = self.kept.range((claim.clone(), Key::default())..);
        later.take_while(move |(holder, _)| holder == claim).map(|(_, volume)| &**volume)
    }

    /// The classes that free volumes have, each at least once.
    pub fn classes(&self) -> impl Iterator<Item = &str> {
        self.by_size.keys().map(|(class, ..)| &**class)
    }

    pub fn nearest(&self, typed: &str) -> Option<&str> {
        const WINDOW: usize = 4;
        let backwards = reversed(typed);
        let before = self.names.range::<_, str>((Unbounded, Excluded(typed))).rev().take(WINDOW);
        let after = self.names.range::<_, str>((Included(typed), Unbounded)).take(WINDOW);
        let ends_before = self.reversed_names.range::<_, str>((Unbounded, Excluded(&*backwards))).rev().take(WINDOW);
        let ends_after = self.reversed_names.range::<_, str>((Included(&*backwards), Unbounded)).take(WINDOW);
        let by_end = ends_before.chain(ends_after).map(|(_, name)| name);
        nearest(typed, before.chain(after).chain(by_end).map(|name| &**name))
    }
}

fn group_of(volume: &Volume) -> VolumeGroup {
    (volume.storage.class.clone(), volume.volume_mode, volume.access_modes)
}

fn reversed(name: &str) -> Box<str> {
    name.chars().rev().collect()
}
