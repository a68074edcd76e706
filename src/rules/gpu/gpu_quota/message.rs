//! The sentences about a limit. They name nothing in another namespace.

use super::limit::{Cap, Held, Limit, Pods};
use crate::cluster::{Holder, PodFact, split_key};
use crate::model::Class;
use crate::model::wording::{age, counted, listed, quoted};
use crate::rules::{Context, GpuCount};

/// A cap of one limit, for one holder.
pub struct Wording<'a> {
    pub limit: &'a Limit,
    pub cap: Cap,
    pub holder: Option<&'a Holder>,
    pub cx: &'a Context<'a>,
}

impl Wording<'_> {
    /// "2 interactive GPUs", or "1 GPU of *H100*"
    pub fn amount(&self, count: u64) -> String {
        let kind = if self.limit.pods == Pods::Interactive { "interactive " } else { "" };
        let products = self.limit.products.as_ref().map(|products| format!(" of {}", listed(&products.written, "or")));
        let count = count.try_into().unwrap_or(usize::MAX);
        counted(count, &format!("{kind}{}", self.cap.noun)) + &products.unwrap_or_default()
    }

    /// "you may hold 4"
    pub fn may_hold(&self) -> String {
        format!("{} may hold {}", self.who().0, self.cap.most)
    }

    /// `you already hold 1 interactive GPU (pod "debug", for 9h), and may hold 1`
    pub fn already_holds(&self, held: &Held) -> String {
        let ((who, holds), amount) = (self.who(), self.amount((self.cap.of)(held.total)));
        let shown = self.own_pods(held).map(|(name, pod)| match pod.created() {
            Some(created) => format!("pod {}, for {}", quoted(name), age(self.cx.now.duration_since(created))),
            None => format!("pod {}, just admitted", quoted(name)),
        });
        let shown = Vec::from_iter(shown.take(3));
        let rest = held.pods.iter().filter(|(_, _, count)| (self.cap.of)(*count) > 0).count() - shown.len();
        let is_elsewhere = held.pods.iter().all(|(key, ..)| split_key(key).0 != self.cx.namespace);
        let pods = match rest {
            0 if shown.is_empty() => String::new(),
            0 => format!(" ({})", shown.join("; ")),
            _ if is_elsewhere => " in other namespaces".to_owned(),
            _ if shown.is_empty() => format!(" in {}", counted(rest, "pod")),
            _ => format!(" ({}; {})", shown.join("; "), counted(rest, "more pod")),
        };
        format!("{who} already {holds} {amount}{pods}, and may hold {}", self.cap.most)
    }

    /// For a pod that would fit if others ended.
    pub fn way_out(&self, held: &Held) -> String {
        let subject = &self.cx.subject;
        let is_notebook = subject.is_notebook();
        let first = match self.own_pods(held).count() {
            _ if subject.has_workload_owner && !is_notebook => "The pod is created once others have ended",
            0 if matches!(self.holder, Some(Holder::User(_))) => "End one of your other pods",
            0 => "Wait for other pods to end",
            _ if is_notebook => "Stop another session first",
            1 => "Delete that pod",
            _ => "Delete one of those pods",
        };
        format!("{first}{}.", self.or_else())
    }

    /// For a pod or a gang that never fits.
    pub fn ask_for_less(&self, asked: GpuCount) -> String {
        match self.cap.most {
            0 => format!("Remove the request for {}{}.", self.amount((self.cap.of)(asked)), self.or_else()),
            most => format!("Ask for at most {most}{}.", self.or_else()),
        }
    }

    fn or_else(&self) -> &'static str {
        match self.limit.pods {
            Pods::Interactive if self.cx.subject.class == Class::Bare => ", or run a Job",
            _ if self.limit.products.is_some() => ", or allow the pod other GPUs",
            _ => "",
        }
    }

    /// The subject of a sentence, and its form of "hold".
    fn who(&self) -> (String, &'static str) {
        self.holder.map_or_else(|| ("one user".into(), "holds"), |holder| self.cx.as_subject(holder))
    }

    /// Those of this namespace, and of this user where users are known.
    fn own_pods<'h>(&self, held: &'h Held) -> impl Iterator<Item = (&'h str, &'h PodFact)> {
        held.pods.iter().filter_map(|(key, pod, count)| {
            let (namespace, name) = split_key(key);
            let is_own = namespace == self.cx.namespace && self.cx.gpu_user.is_none_or(|user| pod.user(key) == *user);
            (is_own && (self.cap.of)(*count) > 0).then_some((name, *pod))
        })
    }
}

/// Whether a text has a refusal that ends when some of the holder's pods do.
pub fn is_wait_for_own_pods(text: &str) -> bool {
    let mut findings = text.lines().filter(|line| line.contains(&format!("[{}] ", super::ID)));
    findings.any(|line| line.contains(" already hold"))
}
