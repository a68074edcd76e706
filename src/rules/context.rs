//! Everything that a rule may look at besides the object.

use jiff::Timestamp;

use super::{Gpus, Grant, History, KnownImages, RuleSet, site};
use crate::cluster::{Cluster, Fleet, Name};
use crate::model::{Budget, Class, Container, Json, Pod, PodSet, Text, Workload, WorkloadKind};
use crate::placement::Queueing;

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub cluster: &'a Cluster,
    pub fleet: &'a Fleet,
    pub gpus: Gpus<'a>,
    pub images: &'a KnownImages,
    pub rules: &'a RuleSet,
    pub namespace: &'a str,
    pub user: &'a str,
    pub groups: &'a [Text<'a>],
    pub author: Author,
    /// Whom the object's GPUs count against, where users are recorded.
    pub gpu_user: Option<&'a Name>,
    pub is_update: bool,
    /// The object is as it was written in a file, without the API server's defaults.
    pub is_file: bool,
    pub now: Timestamp,
    pub budget: &'a Budget,
    pub subject: Subject<'a>,
    /// The whole object, as its user applied it.
    pub object: Json<'a>,
    /// For the checks of a workload and of its templates. Mutations run before it is complete.
    pub workload: Option<&'a Workload<'a>>,
    /// For the checks of a template.
    pub pod_set: Option<&'a PodSet<'a>>,
    /// Of the pod that the rule is given.
    pub history: &'a History<'a>,
    pub site: &'a site::ObjectState,
}

/// Who is asking. Owner references can be forged; this cannot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Author {
    User,
    Operator,
    Kubernetes,
}

/// What the pod or claim is, and how it came here.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub form: Form,
    pub class: Class,
    /// Somebody works in it by hand: a bare Pod, or a notebook.
    pub is_interactive: bool,
    /// The kind that a template is part of, or that a controller made this Pod from.
    pub workload: Option<&'a WorkloadKind>,
    /// A controller made it from a kind that gpuvet checks, so what its user wrote has been judged.
    pub is_derived: bool,
    /// A controller made it from a workload, even from one that does not show its pods.
    pub has_workload_owner: bool,
    pub queueing: Queueing<'a>,
    /// An operator adds parts that the template does not show: its requests are a lower bound, and it may gain tolerations.
    pub is_partial: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// As the API server has it, after defaulting and the built-in admission plugins.
    Admitted,
    /// As written in a file.
    Written,
    /// Part of a workload.
    Template,
}

impl Subject<'_> {
    pub fn is_from(&self, kind: &str) -> bool {
        self.workload.is_some_and(|workload| workload.kind == kind)
    }

    /// It is interactive, and a Job is no alternative to it.
    pub fn is_notebook(&self) -> bool {
        self.is_interactive && self.class != Class::Bare
    }

    /// Whether an operator is going to fill the container in, so that only its Pod can be judged.
    pub fn will_complete(&self, container: &Container) -> bool {
        let is_fragment = container.image.is_empty() && container.resources.asked().next().is_none();
        self.is_partial
            || is_fragment && self.form == Form::Template && self.workload.is_some_and(WorkloadKind::is_custom)
    }
}

impl<'a> Context<'a> {
    /// Every toleration that a rule or a reservation gives this pod.
    pub fn granted_tolerations(&self, pod: &Pod) -> Vec<Grant<'a>> {
        self.rules.active.iter().flat_map(|active| active.rule.grants(pod, self)).collect()
    }
}
