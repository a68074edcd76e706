//! The facts of one kind, by name.

use std::ops::Bound::{Excluded, Included, Unbounded};
use std::sync::Arc;

use imbl::{OrdMap, OrdSet};

use super::Watched;
use crate::model::wording::nearest;

/// `name`, or `namespace/name`. It takes half the room of an `Arc<str>` in each table and index.
pub type Key = arcstr::ArcStr;

pub fn key_of(namespace: &str, name: &str) -> Key {
    if namespace.is_empty() { name.into() } else { [namespace, name].join("/").into() }
}

#[derive(Clone)]
pub struct Table<T: Watched> {
    facts: OrdMap<Key, Arc<T>>,
    /// The objects that exist, but have no facts.
    unknown: OrdSet<Key>,
    index: T::Index,
    state: Listing,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Listing {
    /// An object that is not here may still exist.
    Partial,
    Complete,
    /// Like `Partial`, because the watch is broken.
    Stale,
    /// The cluster does not serve the kind, or gpuvet may not list it. A live read would not help.
    Unavailable,
}

/// Something that is derived from all facts of a kind. It is cloned with every change, so it should be persistent.
pub trait Index<T>: Clone + Default {
    fn add(&mut self, key: &Key, fact: &Arc<T>);
    fn remove(&mut self, key: &Key, fact: &T);
}

impl<T> Index<T> for () {
    fn add(&mut self, _: &Key, _: &Arc<T>) {}
    fn remove(&mut self, _: &Key, _: &T) {}
}

/// Changes one of an index's sums. A sum of zero takes no room.
pub(super) fn add_to<K: Ord + Clone>(sums: &mut OrdMap<K, i128>, key: K, amount: i128) {
    let sum = sums.remove(&key).unwrap_or(0) + amount;
    if sum != 0 {
        sums.insert(key, sum);
    }
}

pub enum Lookup<'a, T> {
    Found(&'a T),
    Absent,
    /// This kind has not been listed, or the object cannot be read.
    Unknown,
}

impl<T: Watched> Table<T> {
    pub fn index(&self) -> &T::Index {
        &self.index
    }

    pub fn get(&self, key: &str) -> Option<&T> {
        self.facts.get(key).map(Arc::as_ref)
    }

    pub fn look_up(&self, key: &str) -> Lookup<'_, T> {
        match self.get(key) {
            Some(fact) => Lookup::Found(fact),
            None if self.is_complete() && !self.unknown.contains(key) => Lookup::Absent,
            None => Lookup::Unknown,
        }
    }

    pub fn is_complete(&self) -> bool {
        self.state == Listing::Complete
    }

    pub fn has_unknown_objects(&self) -> bool {
        !self.unknown.is_empty()
    }

    /// Whether only some objects are known, as during the first list.
    pub fn is_partial(&self) -> bool {
        self.state == Listing::Partial
    }

    pub fn is_stale(&self) -> bool {
        self.state == Listing::Stale
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &T)> {
        self.facts.iter().map(|(key, fact)| (&**key, &**fact))
    }

    pub fn in_namespace<'t>(&'t self, namespace: &'t str) -> impl Iterator<Item = (&'t str, &'t T)> {
        let from = [namespace, "/"].concat();
        let later = self.facts.range::<_, str>((Included(from.as_str()), Unbounded));
        later.map_while(move |(key, fact)| Some((name_in(namespace, key)?, &**fact)))
    }

    /// The name in `namespace`, which is empty for a cluster-wide kind, that `name` most likely meant.
    /// Only names that sort near it are tried.
    pub fn nearest_in(&self, namespace: &str, name: &str) -> Option<&str> {
        const WINDOW: usize = 32;
        let key = key_of(namespace, name);
        let before = self.facts.range::<_, str>((Unbounded, Excluded(&*key))).rev().take(WINDOW);
        let after = self.facts.range::<_, str>((Included(&*key), Unbounded)).take(WINDOW);
        let before = before.map_while(|(key, _)| name_in(namespace, key));
        nearest(name, before.chain(after.map_while(|(key, _)| name_in(namespace, key))))
    }

    /// Whether nothing has changed since one of the two was cloned from the other.
    pub fn is_unchanged_from(&self, earlier: &Self) -> bool {
        self.state == earlier.state
            && self.has_unknown_objects() == earlier.has_unknown_objects()
            && (self.facts.ptr_eq(&earlier.facts) || self.facts.is_empty() && earlier.facts.is_empty())
    }

    pub(super) fn shared(&self) -> impl Iterator<Item = &Arc<T>> {
        self.facts.values()
    }

    /// An update that changes no fact, such as a node's heartbeat, leaves the table as it is.
    pub(super) fn put(&mut self, key: Key, fact: T) {
        if self.get(&key) != Some(&fact) {
            self.remove(&key);
            let fact = Arc::new(fact);
            self.index.add(&key, &fact);
            self.facts.insert(key, fact);
        }
    }
}

fn name_in<'k>(namespace: &str, key: &'k str) -> Option<&'k str> {
    if namespace.is_empty() { Some(key) } else { key.strip_prefix(namespace)?.strip_prefix('/') }
}

impl<T: Watched> Default for Table<T> {
    fn default() -> Self {
        Self { facts: OrdMap::new(), unknown: OrdSet::new(), index: T::Index::default(), state: Listing::Partial }
    }
}

/// What can be done to a table without knowing its facts.
pub(super) trait AnyTable {
    fn count(&self) -> usize;
    fn keys_where(&self, test: &dyn Fn(&str) -> bool) -> Vec<Key>;
    fn remove(&mut self, key: &str);
    fn contains(&self, key: &str) -> bool;
    fn unknown(&self) -> &OrdSet<Key>;
    fn put_unknown(&mut self, key: Key);
    fn state(&self) -> Listing;
    fn set_state(&mut self, state: Listing);
}

impl<T: Watched> AnyTable for Table<T> {
    fn count(&self) -> usize {
        self.facts.len() + self.unknown.len()
    }

    fn keys_where(&self, test: &dyn Fn(&str) -> bool) -> Vec<Key> {
        self.facts.keys().chain(&self.unknown).filter(|key| test(key)).cloned().collect()
    }

    fn remove(&mut self, key: &str) {
        self.unknown.remove(key);
        if let Some((key, fact)) = self.facts.remove_with_key(key) {
            self.index.remove(&key, &fact);
        }
    }

    fn contains(&self, key: &str) -> bool {
        self.facts.contains_key(key)
    }

    fn unknown(&self) -> &OrdSet<Key> {
        &self.unknown
    }

    fn put_unknown(&mut self, key: Key) {
        self.remove(&key);
        self.unknown.insert(key);
    }

    fn state(&self) -> Listing {
        self.state
    }

    fn set_state(&mut self, state: Listing) {
        self.state = state;
    }
}
