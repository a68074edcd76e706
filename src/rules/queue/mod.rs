//! Could the queue ever admit this workload?
//!
//! [`crate::placement::kueue`] works out what Kueue would do. `links`, `obstacle` and `topology` word a "no".

mod links;
mod obstacle;
mod topology;
mod volcano;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::cluster::Kind;
use crate::model::wording::{clipped, quoted};
use crate::model::{Globs, Location, Pod, Workload};
use crate::placement::kueue::{Queue, QueuedPods, Submission, assignment, group_size};
use crate::rules::{Context, Descriptor, Diagnostic, Form, Mode, Notes, Rule, Weight};
use links::MAX_QUEUES_TRIED;

pub static RULE: Descriptor =
    Descriptor::new::<QueueRule>("queue", Mode::Warn, include_str!("queue.md")).about_feasibility();

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct QueueRule {
    /// Globs of the resources that Kueue is configured not to count. Until this is set, even to an empty list, a
    /// resource that the queue does not cover only gets a warning.
    #[schemars(with = "Option<Vec<String>>")]
    pub ignore_resources: Option<Globs>,
}

impl Rule for QueueRule {
    fn check_workload(&self, workload: &Workload, cx: &Context, notes: &mut Notes) {
        if cx.subject.is_derived {
            return;
        }
        volcano::check_training_job(workload, cx, notes);
        if !cx.subject.queueing.is_queued() {
            return links::check_annotation(workload, notes);
        }
        volcano::check_workload(workload, cx, notes);
        for submission in Submission::all_of(workload, cx.scope()) {
            self.check(&submission, cx, notes);
        }
        // Several templates can lead to one label.
        notes.diagnostics.dedup();
    }

    fn check_pod(&self, pod: &Pod, cx: &Context, notes: &mut Notes) {
        if !cx.subject.queueing.is_queued() || cx.subject.is_derived || cx.subject.form == Form::Template {
            return;
        }
        volcano::check_pod(pod, &Location::default(), cx, notes);
        let Some(submission) = Submission::of_pod(pod, cx.scope()) else { return };
        if let Some(queue) = self.check(&submission, cx, notes) {
            self.check_pod_group(&queue, submission.pods, cx, notes);
        }
    }
}

impl QueueRule {
    /// Gives the queue if it is known, and has the flavors and the quota for the pods.
    fn check<'a>(&self, submission: &Submission<'a>, cx: &Context<'a>, notes: &mut Notes) -> Option<Queue<'a>> {
        let Submission { queue: name, label_path, pods, is_certain } = submission;
        let weight = if *is_certain { Weight::Pending } else { Weight::Advice };
        let report = |link| links::report(link, name, label_path.clone(), weight, cx, notes);
        let queue = Queue::find(name, cx.scope()).map_err(report).ok()?;
        let obstacle = self.obstacle(&queue, pods, cx);
        let fits = obstacle.is_none();
        if let Some(mut finding) = obstacle.or_else(|| self.uncovered(&queue, pods, cx)) {
            let takes_them =
                |other: &Queue| self.uncovered(other, pods, cx).is_none() && self.obstacle(other, pods, cx).is_none();
            let others = Queue::all(cx.scope()).take(MAX_QUEUES_TRIED);
            if let Some(other) = others.filter(|other| other.name != *name).find(takes_them) {
                let advice = format!("The queue {} can take it. {}", quoted(other.name), finding.advice);
                finding.advice = advice.trim_end().to_owned();
            }
            if finding.weight != Weight::Advice {
                finding.weigh(weight);
            }
            notes.diagnostics.push(finding);
        }
        fits.then_some(queue)
    }

    /// The other Pods of a group are not known, and may be smaller.
    fn check_pod_group(&self, queue: &Queue, mut pods: Vec<QueuedPods>, cx: &Context, notes: &mut Notes) {
        let Some(size) = group_size(pods[0].pod) else { return };
        (pods[0].count, pods[0].count_field) = size;
        if let Some(mut finding) = self.obstacle(queue, &pods, cx) {
            finding.problem.insert_str(0, "if all are like this one, ");
            finding.weigh(Weight::Advice);
            notes.diagnostics.push(finding);
        }
    }

    fn obstacle(&self, queue: &Queue, pods: &[QueuedPods], cx: &Context) -> Option<Diagnostic> {
        let groups = assignment::groups(queue, pods, cx.scope());
        let Some(mut finding) = obstacle::obstacle(queue.name, &groups, pods, cx) else {
            return topology::mismatch(queue, &groups, pods);
        };
        finding.unless_stale(queue.inputs());
        if finding.amount.is_positive() && queue.cluster_queue.cohort.is_some() {
            finding.unless_stale([Kind::ClusterQueue.all(), Kind::Cohort.all()]);
        }
        Some(finding)
    }

    fn uncovered(&self, queue: &Queue, pods: &[QueuedPods], cx: &Context) -> Option<Diagnostic> {
        let requests = pods.iter().flat_map(|set| set.requests.iter().map(move |request| (set, request)));
        let mut counted = requests.filter(|(_, (name, amount))| amount.is_positive() && queue.counts(name, cx.scope()));
        let (set, (resource, _)) = counted.find(|(_, (name, _))| !queue.spec.covers(name))?;
        let unless = if self.ignore_resources.is_some() { "" } else { ", unless Kueue is set to ignore it" };
        let (name, shown) = (quoted(queue.name), clipped(resource, 64));
        let problem = format!("the queue {name} has no quota for {shown}");
        let advice = format!("Remove the request or ask an admin for quota{unless}.");
        let mut finding = Diagnostic::new(obstacle::request_path(set, resource), problem, advice);
        // Without the setting, Kueue's own configuration may allow it.
        let weight = if self.ignore_resources.is_some() { Weight::Pending } else { Weight::Advice };
        finding.identified_by(format!("no {resource} in {name}")).weigh(weight);
        finding.unless_stale([Kind::ClusterQueue.named(queue.cluster_queue_name)]);
        Some(finding)
    }
}
