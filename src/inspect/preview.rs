//! What the webhook would say, worked out apart from a review, and what had to be assumed for that.

use std::borrow::Cow;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Coverage, Gaps, Requester};
use crate::cluster::{Cluster, Kind, LiveRead};
use crate::engine::{self, Finding, Phase, Request, RequestObject, Severity, Verdict, World};
use crate::model::{Globs, Json, Pod, Text, WorkloadKind, without_nulls};
use crate::placement::Queueing;
use crate::policy::Policy;
use crate::rules::{self, Context, Rule, Subject};

/// Whether an object of a kind that is not watched exists, by its namespace and name. `None` if that cannot be known.
pub type ExistenceCheck = Arc<dyn Fn(Kind, &str, &str) -> Option<bool> + Send + Sync>;

pub struct Preview {
    pub world: World,
    pub now: Timestamp,
    /// Where a kind is known in full although the world has only a part of it.
    pub coverage: Coverage,
    pub unguarded_namespaces: Globs,
    pub existence_check: Option<ExistenceCheck>,
    /// What could not be read, and so on.
    pub notes: Vec<String>,
}

/// An object that is about to be created.
#[derive(Clone, Copy)]
pub struct Case<'a> {
    pub group: &'a str,
    pub kind: &'a str,
    pub namespace: &'a str,
    pub object: &'a Value,
    pub requester: &'a Requester,
    pub phase: Phase,
}

impl<'a> Case<'a> {
    /// A Pod that has yet to be defaulted and mutated.
    pub(super) fn new_pod(namespace: &'a str, object: &'a Value, requester: &'a Requester) -> Self {
        Self { group: "", kind: "Pod", namespace, object, requester, phase: Phase::Offline }
    }
}

impl Preview {
    pub fn new(world: World, now: Timestamp) -> Self {
        Self {
            world,
            now,
            coverage: Coverage::default(),
            unguarded_namespaces: Globs::default(),
            existence_check: None,
            notes: Vec::new(),
        }
    }

    pub fn policy(&self) -> &Arc<Policy> {
        &self.world.policy
    }

    pub fn is_exempt(&self, namespace: &str) -> bool {
        self.policy().exempt_namespaces.matches(namespace) || self.unguarded_namespaces.matches(namespace)
    }

    pub fn judge(&self, case: Case, gaps: &mut Gaps) -> Verdict {
        if self.is_exempt(case.namespace) {
            gaps.note_exempt(case.namespace);
            return Verdict::default();
        }
        let tree = without_nulls(case.object);
        let object = &RequestObject::read(case.group, case.kind, Json::Tree(&tree), self.policy());
        let mut world = self.world_in(case.namespace);
        let groups: Vec<Text> = case.requester.groups.iter().map(|group| group.as_str().into()).collect();
        let request = Request {
            phase: case.phase,
            subresource: "",
            namespace: case.namespace,
            user: case.requester.name(),
            groups: &groups,
            author: case.requester.author(self.policy()),
            is_dry_run: false,
            object,
            old_object: None,
            now: self.now,
            unanswered: &[],
        };
        let mut verdict = engine::judge(&world, &request);
        if let Some(cluster) = self.with_existence(&verdict, case.namespace, &world) {
            world = Cow::Owned(world.with_cluster(cluster));
            verdict = engine::judge(&world, &request);
        }
        let path_faults = |verdict: &Verdict| verdict.findings.iter().filter(|it| it.rule == "host-paths").count();
        if case.requester.is_unknown() && path_faults(&verdict) > 0 {
            // A denial needs proof, so the author is assumed to be the owner of the host paths.
            let judge_as = |user: String| (engine::judge(&world, &Request { user: &user, ..request }), user);
            let guesses = self.possible_authors(case).into_iter().map(judge_as);
            let best = guesses.min_by_key(|(verdict, _)| path_faults(verdict));
            if let Some((better, user)) = best.filter(|(other, _)| path_faults(other) < path_faults(&verdict)) {
                gaps.note_author(user);
                verdict = better;
            }
        }
        // Where the cluster does not serve a kind, more state would not help.
        verdict.unjudged.retain(|(_, kind)| !world.cluster.is_unavailable(*kind));
        gaps.note_verdict(&verdict, case.namespace, &world);
        verdict
    }

    /// The cluster with the ConfigMaps and Secrets that the verdict asks about. `None` if none is absent.
    fn with_existence(&self, verdict: &Verdict, namespace: &str, world: &World) -> Option<Cluster> {
        let (exists, mut cluster) = (self.existence_check.as_ref()?, None);
        for LiveRead { kind, name } in verdict.live_reads.iter().filter(|read| !read.kind.is_watched()) {
            if let Some(name) = name.as_ref().filter(|name| exists(*kind, namespace, name) == Some(false)) {
                let cluster = cluster.get_or_insert_with(|| world.cluster.clone());
                cluster.set_exists(*kind, kind.key(namespace, name), false);
            }
        }
        cluster
    }

    /// Why the controller of a stored workload could not create a pod. `own` has the findings of the workload itself.
    pub fn denials_of_next_pods(
        &self,
        kind: &WorkloadKind,
        namespace: &str,
        object: &Value,
        own: &[Finding],
        gaps: &mut Gaps,
    ) -> Vec<Finding> {
        let requester = &Requester::maker_of_pods(&kind.group, &kind.kind);
        let name = &object["metadata"]["name"];
        let owner = json!({"apiVersion": object["apiVersion"], "kind": kind.kind, "name": name, "controller": true});
        let mut denials = Vec::new();
        for template in
            kind.pods_of(object).into_iter().filter(|template| !own.is_empty() && template.json["spec"].is_object())
        {
            let mut pod = template.json.into_owned();
            json_patch::merge(&mut pod, &json!({"metadata": {"ownerReferences": [owner]}}));
            let case = Case::new_pod(namespace, &pod, requester);
            // An operator completes a template, so only the faults of the template itself count.
            let counts = |finding: &Finding| {
                finding.severity == Severity::Deny && own.iter().any(|known| known.rule == finding.rule)
            };
            let found = self.judge(case, gaps).findings.into_iter().filter(counts);
            let found = found.filter(|finding| !rules::is_wait_for_own_pods(&finding.to_string()));
            denials.extend(found.map(|finding| Finding { path: template.location.locate(&finding.path), ..finding }));
        }
        denials
    }

    /// For asking a single rule about a pod that the cluster has already. Its queue, if any, has had its say.
    pub fn with_pod<T>(&self, pod: &Pod, ask: impl FnOnce(&Context) -> T) -> T {
        let (namespace, author) =
            (&pod.metadata.namespace, Requester::maker_of(&pod.metadata, self.policy()).author(self.policy()));
        self.world_in(namespace).with_context(namespace, self.now, Some((pod, author)), |cx| {
            ask(&Context { subject: Subject { queueing: Queueing::None, ..cx.subject }, ..*cx })
        })
    }

    /// For a question about no object in particular.
    pub fn in_context<T>(&self, namespace: &str, ask: impl FnOnce(&Context) -> T) -> T {
        self.world_in(namespace).with_context(namespace, self.now, None, ask)
    }

    /// For an object in this namespace, a kind that was listed there is complete.
    fn world_in(&self, namespace: &str) -> Cow<'_, World> {
        let mut cluster = Cow::Borrowed(&self.world.cluster);
        for kind in Kind::ALL {
            if self.coverage.includes(kind, namespace) && !cluster.is_complete(kind) {
                cluster.to_mut().mark_complete(kind);
            }
        }
        match cluster {
            Cow::Borrowed(_) => Cow::Borrowed(&self.world),
            Cow::Owned(cluster) => Cow::Owned(self.world.with_cluster(cluster)),
        }
    }

    fn possible_authors(&self, case: Case) -> Vec<String> {
        const MAX_COUNT: usize = 8;
        let (policy, rules) = (self.policy(), self.world.rules_in(case.namespace, self.now));
        let Some(rule) = rules.shared.host_paths.if_on() else { return Vec::new() };
        let templates = policy.workload(case.group, case.kind).map(|kind| kind.templates_of(case.object));
        let pods = templates.into_iter().flatten().map(|(_, template)| template).chain([case.object]);
        let volumes = pods.filter_map(|pod| pod["spec"]["volumes"].as_array()).flatten();
        let paths = volumes.filter_map(|volume| volume["hostPath"]["path"].as_str());
        // Neither a placeholder nor a name that is exempt from the other rules.
        let is_plain_user = |name: &&str| {
            name.chars().all(|letter| letter.is_alphanumeric() || "-_.@".contains(letter))
                && !policy.exempt_users.matches(name)
                && !policy.controllers.matches(name)
        };
        let names = paths.flat_map(|path| rule.users_named_by(path, case.namespace)).filter(is_plain_user);
        names.take(MAX_COUNT).map(str::to_owned).collect()
    }
}

/// A rule with the namespace's settings, or with none where the policy has it off.
pub fn rule_in(cx: &Context, id: &str) -> Arc<dyn Rule> {
    let active = cx.rules.active.iter().find(|active| active.descriptor.id == id).map(|active| active.rule.clone());
    let plain = || (rules::find(id)?.read)(&serde_json::Map::new().into()).ok();
    active.or_else(plain).expect("every rule can be read without settings")
}
