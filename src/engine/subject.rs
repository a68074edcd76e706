//! Tells what a pod is for. An object's own claims count only where a controller is the one asking.

use serde_json::Value;

use crate::model::{Class, Meta, Owner, Pod, WorkloadKind};
use crate::placement::Queueing;
use crate::policy::Policy;
use crate::rules::{Author, Form, Subject};

/// `user` is `None` for a stored pod, whose sender is no longer known.
pub fn of_pod<'p>(pod: &Pod, form: Form, author: Author, user: Option<&str>, policy: &'p Policy) -> Subject<'p> {
    let metadata = &pod.metadata;
    let owner = metadata.controller().filter(|_| author != Author::User);
    let workload = owner.and_then(|owner| policy.workload(owner.group(), &owner.kind));
    let unknown_class = match author {
        _ if is_spark_executor(metadata, user) || owner.is_some_and(|owner| owner.group() == "tekton.dev") => {
            Class::Batch
        }
        Author::User => Class::Bare,
        Author::Operator | Author::Kubernetes => Class::Service,
    };
    // The pods of a RayService belong to its RayCluster, and only this label tells them apart.
    let serves = workload.is_some_and(|it| it.is("ray.io", "RayCluster")) && metadata.labels.contains("ray.io/serve");
    // The same goes for a Kubeflow Notebook and its StatefulSet.
    let is_kubeflows =
        workload.is_some_and(|kind| kind.is("apps", "StatefulSet")) && metadata.labels.contains("notebook-name");
    let class = if serves { Class::Service } else { workload.map_or(unknown_class, |workload| workload.class) };
    Subject {
        form,
        class,
        is_interactive: class == Class::Bare || is_kubeflows || policy.users.named_in(metadata).is_some(),
        workload,
        is_derived: owner.is_some_and(|owner| is_checked(owner, policy)),
        has_workload_owner: workload.is_some(),
        is_partial: false,
        queueing: Queueing::of_pod(pod, author != Author::User),
    }
}

pub fn of_workload<'p>(
    object: &'p Value,
    metadata: &Meta,
    kind: &'p WorkloadKind,
    author: Author,
    policy: &Policy,
) -> Subject<'p> {
    let owner = metadata.controller().filter(|_| author != Author::User);
    let serves = owner.is_some_and(|owner| owner.kind == "RayService");
    Subject {
        form: Form::Template,
        class: if serves { Class::Service } else { kind.class },
        is_interactive: kind.is("kubeflow.org", "Notebook") || owner.is_some_and(|owner| owner.kind == "Notebook"),
        workload: Some(kind),
        is_derived: owner.is_some_and(|owner| is_checked(owner, policy)),
        has_workload_owner: owner.is_some_and(|owner| policy.workload(owner.group(), &owner.kind).is_some()),
        is_partial: false,
        queueing: Queueing::of_workload(kind, object),
    }
}

/// For what is no pod.
pub fn of_other(form: Form) -> Subject<'static> {
    Subject {
        form,
        class: Class::Service,
        is_interactive: false,
        workload: None,
        is_derived: false,
        has_workload_owner: false,
        queueing: Queueing::None,
        is_partial: false,
    }
}

/// Its driver makes it, under the application's own account. Forging that gains only what a Job would have.
fn is_spark_executor(metadata: &Meta, user: Option<&str>) -> bool {
    metadata.labels.get("spark-role").is_some_and(|role| *role == "executor")
        && metadata.controller().is_some_and(|owner| owner.kind == "Pod")
        && user.is_none_or(|user| user.starts_with("system:serviceaccount:"))
}

/// A Pod counts as a checked owner: a LeaderWorkerSet's workers belong to their leader.
fn is_checked(owner: &Owner, policy: &Policy) -> bool {
    owner.kind == "Pod" && owner.group().is_empty()
        || policy.workload(owner.group(), &owner.kind).is_some_and(WorkloadKind::shows_its_pods)
}
