//! The policy and the facts that rules are given.

use std::sync::Arc;

use jiff::Timestamp;

use super::{OwnersUser, RequestObject, subject};
use crate::cluster::{Cluster, Fleet, PodFact, key_of};
use crate::model::{Budget, Json, Meta, Pod};
use crate::policy::{Member, Policy};
use crate::rules::{Author, Context, Form, History, KnownImages, RuleSet, site};

/// Everything that a verdict depends on, at one moment.
#[derive(Clone)]
pub struct World {
    pub policy: Arc<Policy>,
    pub cluster: Cluster,
    pub images: KnownImages,
    /// For one review: that of the object's owner.
    pub owners_user: OwnersUser,
    fleet: Arc<Fleet>,
}

impl World {
    pub fn new(policy: Arc<Policy>, cluster: Cluster) -> Self {
        let fleet = Arc::new(Fleet::new(&cluster, &policy.node_pools));
        Self { policy, cluster, images: KnownImages::default(), owners_user: OwnersUser::Unknown, fleet }
    }

    /// The same policy over a later state of the cluster. The fleet is indexed again only if it has changed.
    pub fn with_cluster(&self, cluster: Cluster) -> Self {
        let mut world = self.with_same_fleet(cluster);
        if !Fleet::is_unchanged(&world.cluster, &self.cluster) {
            world.fleet = Arc::new(Fleet::new(&world.cluster, &self.policy.node_pools));
        }
        world
    }

    pub fn with_same_fleet(&self, cluster: Cluster) -> Self {
        Self {
            policy: self.policy.clone(),
            cluster,
            owners_user: self.owners_user.clone(),
            images: self.images.clone(),
            fleet: self.fleet.clone(),
        }
    }

    pub fn fleet(&self) -> &Fleet {
        &self.fleet
    }

    pub fn rules_in(&self, namespace: &str, now: Timestamp) -> Arc<RuleSet> {
        self.rules_of(namespace, None, now)
    }

    /// With the overrides for the workload that `member` is, or is part of.
    pub fn rules_of(&self, namespace: &str, member: Option<Member>, now: Timestamp) -> Arc<RuleSet> {
        self.policy.rules_for(namespace, self.cluster.namespace_labels(namespace), member, now)
    }

    pub fn rules_for_object(
        &self,
        namespace: &str,
        object: &RequestObject,
        author: Author,
        now: Timestamp,
    ) -> Arc<RuleSet> {
        let metadata = self.policy.selects_workloads().then(|| object.metadata()).flatten();
        self.rules_of(namespace, metadata.as_ref().map(|metadata| member(object.kind, metadata, author)), now)
    }

    /// For asking rules about what the cluster has already. A stored pod comes with who is taken to have made it.
    pub fn with_context<T>(
        &self,
        namespace: &str,
        now: Timestamp,
        pod: Option<(&Pod, Author)>,
        ask: impl FnOnce(&Context) -> T,
    ) -> T {
        let rules = self.rules_of(namespace, pod.map(|(pod, author)| member("Pod", &pod.metadata, author)), now);
        let subject = pod.map(|(pod, author)| subject::of_pod(pod, Form::Admitted, author, None, &self.policy));
        let recorded = pod.filter(|_| self.policy.users.record);
        let gpu_user = recorded.map(|(pod, _)| PodFact::of(pod).user(&key_of(namespace, "")));
        self.with_rules(&rules, Json::Tree(&serde_json::Value::Null), now, &Budget::full(), |cx| {
            ask(&Context { namespace, gpu_user: gpu_user.as_ref(), subject: subject.unwrap_or(cx.subject), ..*cx })
        })
    }

    /// A context for `object` that knows nothing of a request yet.
    pub(super) fn with_rules<T>(
        &self,
        rules: &RuleSet,
        object: Json,
        now: Timestamp,
        budget: &Budget,
        ask: impl FnOnce(&Context) -> T,
    ) -> T {
        ask(&Context {
            cluster: &self.cluster,
            fleet: &self.fleet,
            gpus: self.policy.gpus.on(&self.fleet),
            images: &self.images,
            rules,
            namespace: "",
            user: "",
            groups: &[],
            author: Author::User,
            gpu_user: None,
            is_update: false,
            is_file: false,
            now,
            budget,
            subject: subject::of_other(Form::Admitted),
            object,
            workload: None,
            pod_set: None,
            history: &History::of(object),
            site: &site::ObjectState::default(),
        })
    }
}

fn member<'a>(kind: &'a str, metadata: &'a Meta, author: Author) -> Member<'a> {
    Member { kind, metadata, is_from_controller: author != Author::User }
}
