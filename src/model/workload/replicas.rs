//! How many pods each workload kind makes from a template, and how many of them must run together.

use serde::Deserialize;
use serde_json::Value;

use crate::model::launcher::{self, Command, Launch, Launcher};
use crate::model::{Container, Path, Step, items};

#[derive(Clone, Debug, PartialEq)]
pub struct Replicas {
    /// How many pods run at once if there is space for them.
    pub count: u32,
    /// How many must run together with the other templates' before the work can go on. 0 where pods can take turns.
    /// It is over `count` only by mistake.
    pub minimum: u32,
    pub count_field: CountField,
    pub minimum_field: CountField,
}

/// A field that sets a number of pods.
#[derive(Clone, Debug, PartialEq)]
pub struct CountField {
    pub path: Path,
    /// How many pods each unit of its value stands for.
    pub pods_each: u32,
    /// The pods of other templates that its value includes.
    pub other_pods: u32,
    /// For advice, where other fields have to change with it.
    pub names: Option<&'static str>,
}

impl Replicas {
    pub(super) fn new(count: u32, minimum: u32, field: impl Into<CountField>) -> Self {
        let field = field.into();
        Self { count, minimum, count_field: field.clone(), minimum_field: field }
    }
}

impl CountField {
    pub fn name(&self) -> &str {
        self.names.unwrap_or(if let Some(Step::Key(name)) = self.path.steps().last() { name } else { "it" })
    }

    /// Its largest value that makes some pods, and no more than `pods`.
    pub fn value_for(&self, pods: u64) -> Option<u64> {
        let units = pods.checked_div(self.pods_each.into()).filter(|units| *units > 0)?;
        Some(units + u64::from(self.other_pods))
    }
}

impl From<Path> for CountField {
    fn from(path: Path) -> Self {
        Self { path, pods_each: 1, other_pods: 0, names: None }
    }
}

/// From a workload and the path of one of its templates.
pub(super) type Count = fn(&Value, &Path) -> Replicas;

/// A map in the workload, some steps above a template.
pub(super) struct Holder<'v> {
    pub value: &'v Value,
    path: Path,
}

impl<'v> Holder<'v> {
    pub fn above(object: &'v Value, template: &Path, levels: usize) -> Self {
        let path = template.above(levels);
        Self { value: path.find(object), path }
    }

    pub fn number(&self, field: &str, default: u32) -> u32 {
        count_in(&self.value[field]).unwrap_or(default)
    }

    fn replicas(self, field: &'static str, count: u32, minimum: u32) -> Replicas {
        Replicas::new(count, minimum, self.field(field))
    }

    pub fn field(&self, name: &'static str) -> CountField {
        self.path.clone().key(name).into()
    }
}

/// A negative count makes no pods.
pub(super) fn count_in(value: &Value) -> Option<u32> {
    value.as_f64().map(|count| count as u32)
}

pub(super) fn unknown(_: &Value, template: &Path) -> Replicas {
    Replicas::new(1, 0, template.clone())
}

pub(super) fn one(_: &Value, template: &Path) -> Replicas {
    Replicas::new(1, 1, template.clone())
}

pub(super) fn scaled(object: &Value, template: &Path) -> Replicas {
    let spec = Holder::above(object, template, 1);
    let count = spec.number("replicas", 1);
    spec.replicas("replicas", count, 0)
}

/// Its pods can take turns, unless it declares them a gang or its command waits for them.
/// With a `minCount`, any pods of that number will do.
pub(super) fn job(object: &Value, template: &Path) -> Replicas {
    let spec = Holder::above(object, template, 1);
    let count = spec.number("parallelism", 1).min(spec.number("completions", u32::MAX));
    let completions = spec.number("completions", count);
    let gang = &spec.value["scheduling"]["schedulingPolicy"]["gang"];
    let minimum = if gang.is_object() && gang["minCount"].is_null() { count } else { 0 };
    let awaited = (count > 0 && completions > 1 && spec.value["completionMode"] == "Indexed")
        .then(|| awaited_nodes(template.find(object)));
    let replicas = spec.replicas("parallelism", count, minimum);
    match awaited.flatten().filter(|(nodes, _)| *nodes > minimum.max(1)) {
        Some((nodes, names)) => {
            let minimum_field = CountField { names: Some(names), ..replicas.count_field.clone() };
            Replicas { minimum: nodes.min(completions), minimum_field, ..replicas }
        }
        None => replicas,
    }
}

/// The fewest nodes that a template's launcher waits for, and the fields that set their number.
fn awaited_nodes(template: &Value) -> Option<(u32, &'static str)> {
    let mut containers = items(&template["spec"]["containers"]).iter().filter_map(|it| Container::deserialize(it).ok());
    containers.find_map(|container| Command::of(&launcher::statements(&container)).launches.iter().find_map(nodes_of))
}

fn nodes_of(launch: &Launch) -> Option<(u32, &'static str)> {
    let (option, names) = match launch.launcher {
        Launcher::Torchrun => ("--nnodes", "--nnodes, completions and parallelism"),
        Launcher::Accelerate => ("--num-machines", "--num_machines, completions and parallelism"),
        Launcher::Vllm | Launcher::Sglang => return None,
    };
    // torchrun also takes a range, as in 2:4.
    Some((launch.option(&[option])?.1.split(':').next()?.parse().ok()?, names))
}

/// Kubeflow's jobs. An elastic one needs only some of its workers, and one with `minAvailable` any pods of that number.
pub(super) fn training(object: &Value, template: &Path) -> Replicas {
    let (role, spec) = (Holder::above(object, template, 1), &object["spec"]);
    let count = role.number("replicas", 1);
    let is_worker = role.path.steps().last() == Some(&Step::Key("Worker".into()));
    let minimum = match count_in(&spec["elasticPolicy"]["minReplicas"]) {
        // A master is one of the elastic job's nodes.
        Some(fewest) if is_worker => {
            let other_pods = spec["pytorchReplicaSpecs"]["Master"].is_object().into();
            let minimum_field = CountField { other_pods, ..Path::of("spec.elasticPolicy.minReplicas").into() };
            let minimum = fewest.saturating_sub(other_pods).min(count);
            return Replicas { minimum_field, ..role.replicas("replicas", count, minimum) };
        }
        _ if is_worker && spec["enableDynamicWorker"] == true => 0,
        _ if spec["runPolicy"]["schedulingPolicy"]["minAvailable"].is_number() => 0,
        _ => count,
    };
    role.replicas("replicas", count, minimum)
}

/// A job that others wait for to complete, such as a download, does not run together with them.
pub(super) fn jobset(object: &Value, template: &Path) -> Replicas {
    let (each, replicated) = (job(object, template), Holder::above(object, template, 3));
    let jobs = replicated.number("replicas", 1);
    let count = each.count.saturating_mul(jobs);
    // Looking at every other job is bounded, since an object can list thousands.
    let all_jobs = items(&object["spec"]["replicatedJobs"]);
    let mut dependencies = all_jobs.iter().flat_map(|job| items(&job["dependsOn"]).iter().take(8));
    let runs_first = all_jobs.len() > 64
        || dependencies.any(|it| it["name"] == replicated.value["name"] && it["status"] == "Complete");
    let minimum = if runs_first { 0 } else { count };
    let field =
        if jobs > 1 { CountField { pods_each: each.count, ..replicated.field("replicas") } } else { each.count_field };
    Replicas::new(count, minimum, field)
}

/// The counts of a LeaderWorkerSet are those of one group.
pub(super) fn lws_leader(object: &Value, template: &Path) -> Replicas {
    Holder::above(object, template, 1).replicas("size", 1, 1)
}

pub(super) fn lws_workers(object: &Value, template: &Path) -> Replicas {
    let group = Holder::above(object, template, 1);
    let other_pods = group.value["leaderTemplate"].is_object().into();
    let count = group.number("size", 1).saturating_sub(other_pods);
    Replicas::new(count, count, CountField { other_pods, ..group.field("size") })
}

pub(super) fn ray_workers(object: &Value, template: &Path) -> Replicas {
    let group = Holder::above(object, template, 1);
    let hosts = if group.value["suspend"] == true { 0 } else { group.number("numOfHosts", 1) };
    let fewest = group.number("minReplicas", 0);
    let wanted = group.number("replicas", 0).max(fewest).min(group.number("maxReplicas", u32::MAX));
    let field = |name| CountField { pods_each: hosts, ..group.field(name) };
    Replicas {
        count: wanted.saturating_mul(hosts),
        minimum: fewest.min(wanted).saturating_mul(hosts),
        count_field: field(if wanted > fewest { "replicas" } else { "minReplicas" }),
        minimum_field: field("minReplicas"),
    }
}

/// How many pods of one task of Volcano's Job must run.
pub fn volcano_task_minimum(task: &Value) -> u32 {
    let partitions = |field: &str| count_in(&task["partitionPolicy"][field]).filter(|count| *count > 0);
    let by_partitions = || Some(partitions("minPartitions")?.saturating_mul(partitions("partitionSize")?));
    count_in(&task["minAvailable"]).or_else(by_partitions).or(count_in(&task["replicas"])).unwrap_or(0)
}

/// Volcano ignores the tasks' own minimums where the job's is below their sum.
pub(super) fn volcano_task(object: &Value, template: &Path) -> Replicas {
    let (task, tasks) = (Holder::above(object, template, 1), items(&object["spec"]["tasks"]));
    let sum = || tasks.iter().map(volcano_task_minimum).fold(0, u32::saturating_add);
    let of_job = count_in(&object["spec"]["minAvailable"]).filter(|count| *count > 0);
    let is_ignored = of_job.is_some_and(|of_job| tasks.len() > 64 || of_job < sum());
    let count = task.number("replicas", 0);
    let minimum = if is_ignored { 0 } else { volcano_task_minimum(task.value).min(count) };
    let minimum_field = task.field(if task.value["minAvailable"].is_number() { "minAvailable" } else { "replicas" });
    Replicas { minimum_field, ..task.replicas("replicas", count, minimum) }
}
