//! Says why a queue's name leads to no queue that takes this namespace's work.

use crate::cluster::Kind;
use crate::model::wording::{listed, nearest_or_containing, quoted};
use crate::model::{Path, Workload};
use crate::placement::kueue::{BrokenLink, Queue};
use crate::placement::queueing::QUEUE_LABEL;
use crate::rules::{Context, Notes, Weight};

/// Advice looks at no more of a namespace's queues than this.
pub const MAX_QUEUES_TRIED: usize = 16;

/// A ClusterQueue that exists may be another team's, and is not named.
pub fn report(link: BrokenLink, name: &str, path: Path, weight: Weight, cx: &Context, notes: &mut Notes) {
    let (queue, local) = (quoted(name), Kind::LocalQueue.named(name));
    let ask_admin = |what: &str| match Queue::all(cx.scope()).next() {
        Some(other) => format!("Ask an admin {what}, or use the queue {}.", quoted(other.name)),
        None => format!("Ask an admin {what}."),
    };
    let (problem, advice, inputs) = match link {
        BrokenLink::NoLocalQueue => (format!("this namespace has no queue {queue}"), meant(name, cx), vec![local]),
        BrokenLink::NoClusterQueue(target) => (
            format!("the queue {queue} points to the ClusterQueue {}, which does not exist", quoted(target)),
            ask_admin("to fix it"),
            vec![local, Kind::ClusterQueue.named(target)],
        ),
        BrokenLink::NotSelected(target) => (
            format!("the namespaceSelector behind the queue {queue} does not select this namespace"),
            ask_admin("for access"),
            vec![Kind::ClusterQueue.named(target), Kind::Namespace.named(cx.namespace)],
        ),
        BrokenLink::NoFlavor { cluster_queue, flavor } => (
            format!("the queue {queue} admits nothing, since its ResourceFlavor {} does not exist", quoted(flavor)),
            ask_admin("to fix it"),
            vec![Kind::ClusterQueue.named(cluster_queue), Kind::ResourceFlavor.all()],
        ),
        BrokenLink::Unknown(read) => return notes.unknown.extend(read),
    };
    notes.report(path, problem, advice).weigh(weight).unless_stale(inputs);
}

/// For a workload that no queue takes. Kueue reads only the label, so it will never resume this one.
pub fn check_annotation(workload: &Workload, notes: &mut Notes) {
    let path = Path::of(workload.kind.quirks.job_metadata).key("annotations").key(QUEUE_LABEL);
    if path.find(workload.object).is_string() && workload.is_suspended() {
        let problem = "Kueue does not read this annotation, so the workload will stay suspended";
        notes.report(path, problem, "Write it as a label.").weigh(Weight::Advice);
    }
}

fn meant(name: &str, cx: &Context) -> String {
    let queues = &cx.cluster.local_queues;
    let names: Vec<&str> = queues.in_namespace(cx.namespace).map(|(name, _)| name).take(MAX_QUEUES_TRIED).collect();
    match queues.nearest_in(cx.namespace, name).or_else(|| nearest_or_containing(name, names.iter().copied())) {
        Some(meant) => format!("Did you mean {}?", quoted(meant)),
        None if names.is_empty() => "It has no LocalQueue at all. Ask an admin for one.".to_owned(),
        None => format!("Use {}.", listed(names.into_iter().map(quoted), "or")),
    }
}
