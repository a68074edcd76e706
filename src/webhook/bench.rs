//! The webhook without its server, for `benches/engine.rs`. It is not part of the crate's interface.

use std::sync::Arc;

use super::admission::{Review, respond};
use crate::cluster::{Cluster, Fact, Kind};
use crate::engine::{Phase, World, judge};
use crate::policy::Policy;

pub struct Bench(World);

impl Bench {
    /// `objects` are the whole state of the cluster.
    pub fn new(policy: &str, objects: impl Iterator<Item = serde_json::Value>) -> anyhow::Result<Self> {
        let mut cluster = Cluster::default();
        for object in objects {
            let kind = Kind::ALL.into_iter().find(|kind| object["kind"] == kind.name());
            let kind = kind.ok_or_else(|| anyhow::anyhow!("{} is not a watched kind", object["kind"]))?;
            let (key, fact) = Fact::read(kind, &object.to_string())?;
            cluster.put(key, fact);
        }
        Kind::ALL.into_iter().for_each(|kind| cluster.mark_complete(kind));
        Ok(Self(World::new(Arc::new(Policy::parse(policy.as_bytes())?), cluster)))
    }

    /// From the body of a review to the body of its response, without live reads, logs and metrics.
    pub fn review(&self, is_mutation: bool, body: &str) -> anyhow::Result<Vec<u8>> {
        let ((review, pod), policy) = (Review::parse(body)?, &self.0.policy);
        let objects = review.read_objects(pod, policy);
        let phase = if is_mutation { Phase::Mutate } else { Phase::Validate };
        let verdict = judge(&self.0, &review.to_request(phase, &objects, policy));
        Ok(respond(&review.uid, &verdict.findings, if is_mutation { &verdict.patch } else { &[] }, None))
    }

    /// What a change of any node costs.
    pub fn index_the_fleet(&self) {
        std::hint::black_box(World::new(self.0.policy.clone(), self.0.cluster.clone()));
    }
}
