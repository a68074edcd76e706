//! The state that verdicts lacked, collected over a run and reported once.

use std::collections::{BTreeMap, BTreeSet};

use crate::cluster::{Cluster, Kind, LiveRead};
use crate::engine::{Verdict, World};
use crate::model::wording::{listed, one_line};

#[derive(Default)]
pub struct Gaps {
    /// The rules that were skipped for lack of each kind.
    unjudged: BTreeMap<Kind, BTreeSet<&'static str>>,
    /// The namespaces in which a kind that is not known could change a verdict.
    assumed: BTreeMap<Kind, BTreeSet<String>>,
    has_only_pools: bool,
    has_unread_images: bool,
    exempt: BTreeSet<String>,
    authors: BTreeSet<String>,
}

impl Gaps {
    pub fn note_exempt(&mut self, namespace: &str) {
        self.exempt.insert(namespace.to_owned());
    }

    pub(super) fn note_author(&mut self, user: String) {
        self.authors.insert(user);
    }

    pub(super) fn note_verdict(&mut self, verdict: &Verdict, namespace: &str, world: &World) {
        for (rule, kind) in &verdict.unjudged {
            self.note_unjudged(rule, *kind);
        }
        let is_noted = |read: &&LiveRead| verdict.unjudged.iter().any(|(_, kind)| *kind == read.kind);
        for read in
            verdict.live_reads.iter().filter(|read| !is_noted(read) && is_unanswered(read, namespace, &world.cluster))
        {
            self.assumed.entry(read.kind).or_default().insert(namespace.to_owned());
        }
        self.has_unread_images |= !verdict.images.is_empty();
        self.has_only_pools |= world.fleet().is_known() && !world.cluster.nodes.is_complete();
    }

    pub fn note_unjudged(&mut self, rule: &'static str, lacking: Kind) {
        self.unjudged.entry(lacking).or_default().insert(rule);
    }

    pub fn append(&mut self, more: Self) {
        more.unjudged.into_iter().for_each(|(kind, rules)| self.unjudged.entry(kind).or_default().extend(rules));
        more.assumed.into_iter().for_each(|(kind, places)| self.assumed.entry(kind).or_default().extend(places));
        self.has_only_pools |= more.has_only_pools;
        self.has_unread_images |= more.has_unread_images;
        self.exempt.extend(more.exempt);
        self.authors.extend(more.authors);
    }

    /// Whether more of the cluster's state would help.
    pub fn lack_state(&self) -> bool {
        !self.unjudged.is_empty() || !self.assumed.is_empty() || self.has_only_pools
    }

    pub fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if !self.unjudged.is_empty() {
            let kinds = listed(self.unjudged.keys().map(|kind| kind.plural()), "and");
            let rules: BTreeSet<&&str> = self.unjudged.values().flatten().collect();
            notes.push(format!("Not judged without the cluster's {kinds}: {}.", listed(rules, "and")));
        }
        let (mut other_kinds, mut other_namespaces) = (Vec::new(), BTreeSet::new());
        for (kind, namespaces) in &self.assumed {
            let place = namespaces_called(namespaces);
            match kind {
                Kind::LimitRange => notes.push(format!("A LimitRange in {place} could supply default limits.")),
                Kind::Namespace => notes.push(format!("The labels of {place} are unknown, and the policy reads them.")),
                _ => {
                    other_kinds.push(kind.plural());
                    other_namespaces.extend(namespaces.iter().cloned());
                }
            }
        }
        if !other_kinds.is_empty() {
            let (kinds, place) = (listed(other_kinds, "and"), namespaces_called(&other_namespaces));
            notes.push(format!("The cluster's {kinds} are unknown, and could change a verdict in {place}."));
        }
        if self.has_only_pools {
            notes.push("The cluster's nodes are unknown, so the policy's nodePools stand for all of them.".to_owned());
        }
        if self.has_unread_images {
            notes.push("Only the webhook reads registries, so image-platform has not judged the images.".to_owned());
        }
        if !self.authors.is_empty() {
            notes.push(format!("Host paths are allowed only if the user is {}.", listed(&self.authors, "or")));
        }
        if !self.exempt.is_empty() {
            notes.push(format!("gpuvet does not look at {}.", namespaces_called(&self.exempt)));
        }
        notes.into_iter().map(one_line).collect()
    }
}

fn namespaces_called(names: &BTreeSet<String>) -> String {
    format!("namespace{} {}", if names.len() == 1 { "" } else { "s" }, listed(names, "and"))
}

/// Whether the state has no answer to it.
fn is_unanswered(read: &LiveRead, namespace: &str, cluster: &Cluster) -> bool {
    let key = read.name.as_ref().map(|name| read.kind.key(namespace, name));
    match read.kind {
        // Nearly every pod names one, and the rule's manual says when they are looked up.
        kind if !kind.is_watched() => false,
        // A namespace that is not there will get its labels when it is created.
        Kind::Namespace => !cluster.contains(Kind::Namespace, namespace),
        kind => !cluster.is_complete(kind) && key.is_none_or(|key| !cluster.contains(kind, &key)),
    }
}
