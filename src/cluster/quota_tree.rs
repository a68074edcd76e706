//! The most quota that a ClusterQueue can ever have: its own, and what its cohorts can lend while nothing else runs.
//!
//! ```text
//! Cohort ─▶ Cohort ─▶ ClusterQueue      Each keeps what is above its lendingLimit, and lends the rest to its parent.
//!    └────▶ ClusterQueue                Each takes at most its borrowingLimit from its parent.
//! ```
//!
//! The indexes keep the sum that each cohort's queues lend, so the work does not grow with the number of queues.

use std::sync::Arc;

use imbl::{OrdMap, OrdSet};

use super::queue_spec::{FlavorQuota, ResourceGroup};
use super::table::add_to;
use super::{Cluster, ClusterQueue, Cohort, Index, Key};

/// A deeper tree is taken for a cycle.
const MAX_DEPTH: usize = 64;

/// What the ClusterQueues that are directly in a cohort lend to it.
#[derive(Clone, Default)]
pub struct LentQuotas {
    /// By cohort, flavor and resource.
    amounts: OrdMap<(Key, Key, Key), i128>,
    /// By cohort, how many of its queues cannot be understood.
    unreadable: OrdMap<Key, i128>,
}

/// Each parent with each of its children.
#[derive(Clone, Default)]
pub struct ChildCohorts(OrdSet<(Key, Key)>);

impl Cluster {
    /// In billionths. The search ends as soon as there is `enough`, so only a smaller answer is exact.
    /// `None` where a part of the tree is not known.
    pub fn most_quota(&self, queue: &ClusterQueue, flavor: &Key, resource: &str, enough: i128) -> Option<i128> {
        let mut quota = find(&queue.spec.as_ref()?.resource_groups, flavor, resource);
        let mut subtree = nominal(quota);
        if subtree >= enough {
            return Some(subtree);
        }
        let resource = Key::from(resource);
        let (mut kept, mut ceiling, mut parent) = (0, i128::MAX, queue.cohort.as_ref());
        for _ in 0..MAX_DEPTH {
            let Some(cohort) = parent.filter(|_| kept + subtree < enough) else {
                return Some(ceiling.min(kept + subtree));
            };
            if let Some(limit) = quota.and_then(|quota| quota.borrowing_limit) {
                ceiling = ceiling.min(kept + subtree + limit);
            }
            kept += subtree - lent(subtree, quota);
            (subtree, quota) = self.subtree(cohort, flavor, &resource, 0)?;
            parent = self.cohorts.get(cohort).and_then(|cohort| cohort.parent.as_ref());
        }
        None
    }

    pub fn has_cohort_cycle(&self, queue: &ClusterQueue) -> bool {
        let parent = |cohort: &&Key| self.cohorts.get(cohort)?.parent.as_ref();
        std::iter::successors(queue.cohort.as_ref(), parent).nth(MAX_DEPTH).is_some()
    }

    /// All that the cohort holds and is lent, in billionths, and its own quota. `None` where that is not known.
    fn subtree(
        &self,
        cohort: &Key,
        flavor: &Key,
        resource: &Key,
        depth: usize,
    ) -> Option<(i128, Option<&FlavorQuota>)> {
        let Self { cluster_queues, cohorts, .. } = self;
        let LentQuotas { amounts, unreadable } = cluster_queues.index();
        if depth > MAX_DEPTH
            || !cluster_queues.is_complete()
            || !cohorts.is_complete()
            || unreadable.contains_key(cohort)
        {
            return None;
        }
        let quota = match cohorts.get(cohort) {
            Some(object) => find(object.resource_groups.as_ref()?, flavor, resource),
            None => None,
        };
        let from_queues = amounts.get(&(cohort.clone(), flavor.clone(), resource.clone()));
        let mut total = nominal(quota) + from_queues.unwrap_or(&0);
        let later = cohorts.index().0.range((cohort.clone(), Key::default())..);
        for (_, child) in later.take_while(|(parent, _)| parent == cohort) {
            let (subtree, quota) = self.subtree(child, flavor, resource, depth + 1)?;
            total += lent(subtree, quota);
        }
        Some((total, quota))
    }
}

fn find<'a>(groups: &'a [ResourceGroup], flavor: &str, resource: &str) -> Option<&'a FlavorQuota> {
    let flavors = groups.iter().flat_map(|group| &group.flavors).filter(|quotas| *quotas.name == *flavor);
    flavors.flat_map(|quotas| &quotas.resources).find(|quota| *quota.name == *resource)
}

fn nominal(quota: Option<&FlavorQuota>) -> i128 {
    quota.and_then(|quota| quota.nominal_quota).unwrap_or(0)
}

fn lent(subtree: i128, quota: Option<&FlavorQuota>) -> i128 {
    quota.and_then(|quota| quota.lending_limit).map_or(subtree, |limit| limit.min(subtree))
}

impl LentQuotas {
    fn count(&mut self, queue: &ClusterQueue, sign: i128) {
        let Some(cohort) = &queue.cohort else { return };
        let Some(spec) = &queue.spec else { return add_to(&mut self.unreadable, cohort.clone(), sign) };
        for flavor in spec.resource_groups.iter().flat_map(|group| &group.flavors) {
            for quota in &flavor.resources {
                let key = (cohort.clone(), flavor.name.clone(), quota.name.clone());
                add_to(&mut self.amounts, key, sign * lent(nominal(Some(quota)), Some(quota)));
            }
        }
    }
}

impl Index<ClusterQueue> for LentQuotas {
    fn add(&mut self, _: &Key, queue: &Arc<ClusterQueue>) {
        self.count(queue, 1);
    }

    fn remove(&mut self, _: &Key, queue: &ClusterQueue) {
        self.count(queue, -1);
    }
}

impl Index<Cohort> for ChildCohorts {
    fn add(&mut self, key: &Key, cohort: &Arc<Cohort>) {
        if let Some(parent) = &cohort.parent {
            self.0.insert((parent.clone(), key.clone()));
        }
    }

    fn remove(&mut self, key: &Key, cohort: &Cohort) {
        if let Some(parent) = &cohort.parent {
            self.0.remove(&(parent.clone(), key.clone()));
        }
    }
}
