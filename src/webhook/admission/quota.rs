//! What a review asks the API server about GPUs in use: whose a pod is, and whether it fits under its limits beside the
//! pods that every replica has admitted.

use std::sync::Arc;

use tokio::time::{Instant, timeout_at};

use super::decision::Decision;
use super::long::Turn;
use crate::cluster::{Holder, Key, Kind, LiveRead, PodFact, key_of};
use crate::engine::{OwnersUser, Phase, Request, Severity, Verdict, World, judge};
use crate::model::Owner;
use crate::policy::Policy;
use crate::rules::GPU_QUOTA;
use crate::sources::clock;
use crate::sources::ledger::{Entry, Gone, Ledger, Outcome};
use crate::sources::owners::Owners;

/// A new GPU pod under a limit.
struct Counting<'a> {
    ledger: &'a Arc<Ledger>,
    request: Request<'a>,
    /// What the review has asked in vain so far.
    unanswered: Vec<LiveRead>,
    /// In order.
    holders: Vec<Holder>,
    pod: (Key, PodFact),
}

impl Decision<'_> {
    pub(super) async fn user_of(&mut self, owner: &Owner<'_>, owners: &Owners, policy: &Policy) -> OwnersUser {
        let namespace = self.request.namespace;
        match owners.remembered(namespace, owner) {
            Some(user) => user,
            None if !(self.may_wait)() => OwnersUser::Unknown,
            None => Turn::pass_during(&mut self.turn, owners.read(namespace, owner, policy, self.timeout / 4)).await,
        }
    }

    /// `verdict` has counted the pods of `world` alone.
    pub(super) async fn count_gpus(
        &mut self,
        ledger: &Arc<Ledger>,
        mut world: Arc<World>,
        mut verdict: Verdict,
        unanswered: Vec<LiveRead>,
    ) -> Verdict {
        let request = self.request;
        // A pod that another rule refuses costs no write, and an update never waits for the ledger.
        let is_refused =
            verdict.findings.iter().any(|finding| finding.severity == Severity::Deny && finding.rule != GPU_QUOTA);
        let Some(pod) = request.object.pod().filter(|_| !is_refused && request.old_object.is_none()) else {
            return verdict;
        };
        let world = Arc::make_mut(&mut world);
        let mut holders = std::mem::take(&mut verdict.holders);
        holders.sort();
        holders.dedup();
        let pod = (key_of(request.namespace, &pod.metadata.name), PodFact::of(pod));
        let counting = Counting { ledger, request, unanswered, holders, pod };
        if request.phase == Phase::Mutate {
            world.cluster.admitted_pods = ledger.admitted(&counting.holders, &world.cluster);
            return if world.cluster.admitted_pods.is_empty() { verdict } else { counting.judge(world, false) };
        }
        drop(verdict);
        if (self.may_wait)() {
            let counted = timeout_at(Instant::now() + self.timeout / 2, counting.count(world));
            if let Ok(Some(verdict)) = Turn::pass_during(&mut self.turn, counted).await {
                return verdict;
            }
        }
        world.cluster.mark_stale(Kind::Pod);
        counting.judge(world, true)
    }
}

impl Counting<'_> {
    fn judge(&self, world: &World, is_unconfirmed: bool) -> Verdict {
        let mut unanswered = self.unanswered.clone();
        unanswered.extend(is_unconfirmed.then(|| Kind::Pod.all()));
        unanswered.sort();
        judge(world, &Request { unanswered: &unanswered, ..self.request })
    }

    /// `None` where the count cannot be known.
    async fn count(&self, world: &mut World) -> Option<Verdict> {
        let (arrived, mut gone, mut has_confirmed) = (Instant::now(), Gone::default(), false);
        let (key, pod) = &self.pod;
        loop {
            let turn = self.ledger.turn(&self.holders, !self.request.is_dry_run).await?;
            world.cluster.adopt(Kind::Pod, &turn.cluster);
            for (uid, key) in gone.pods() {
                if world.cluster.pods.get(key).is_some_and(|stored| stored.uid == uid) {
                    world.cluster.remove(Kind::Pod, key);
                }
            }
            world.cluster.admitted_pods = turn.admitted().into_iter().filter(|(_, pod)| !gone.has(pod.uid)).collect();
            let verdict = self.judge(
                world,
                gone.is_unconfirmed || world.cluster.has_unknown_object_in(&Kind::Pod.all(), self.request.namespace),
            );
            if !verdict.is_allowed() && !has_confirmed {
                drop((turn, verdict));
                (gone, has_confirmed) = (self.ledger.confirm(&self.holders, arrived).await, true);
            } else if !verdict.is_allowed() {
                turn.withdraw(pod.uid);
                return Some(verdict);
            } else if self.request.is_dry_run {
                return Some(verdict);
            } else {
                match turn.add(&Entry { key: key.clone(), pod: pod.clone(), at: clock::now() }, &gone).await {
                    Outcome::Written => return Some(verdict),
                    Outcome::Conflict => {}
                    Outcome::Failed => return None,
                }
            }
        }
    }
}
