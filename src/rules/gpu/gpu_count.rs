use std::cell::LazyCell;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::model::launcher::{self, Command, Launch, Launcher};
use crate::model::shell::MAX_SCRIPT_BYTES;
use crate::model::wording::counted;
use crate::model::{Container, Path, Pod, Quantity, Slot};
use crate::placement::Placement;
use crate::rules::{Adviser, Context, Descriptor, Mode, Notes, Rule};

pub static RULE: Descriptor = Descriptor::new::<GpuCount>("gpu-count", Mode::Warn, include_str!("gpu_count.md"))
    .about_feasibility()
    .warning_for_controllers();

const CUDA_VISIBLE_DEVICES: &str = "CUDA_VISIBLE_DEVICES";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GpuCount {}

/// The GPUs that a launcher will use in its container.
struct Need<'l> {
    gpus: usize,
    /// The option that a user would lower.
    option: &'l str,
    /// That option counts the GPUs of this many pods.
    pods: usize,
    /// An option that multiplies it, and by how much.
    stages: Option<(&'l str, usize)>,
}

impl Rule for GpuCount {
    fn check_pod(&self, pod: &Pod, cx: &Context, notes: &mut Notes) {
        if cx.subject.is_derived || cx.subject.is_partial {
            return;
        }
        // A privileged container has all GPUs of its node, and the scheduler may choose the size of a device claim.
        let has_known_gpus =
            |container: &Container| !container.security_context.privileged && container.resources.claims.is_empty();
        for (slot, container) in pod.containers().filter(|(_, container)| has_known_gpus(container)) {
            let gpus: Quantity = cx.granted_gpus(pod, container).map(|(_, count)| count).sum();
            if let Ok(gpus @ 1..) = usize::try_from(gpus.count_of(Quantity::ONE)) {
                check_container(pod, slot, container, gpus, cx, notes);
            }
        }
    }
}

fn check_container(pod: &Pod, slot: Slot, container: &Container, gpus: usize, cx: &Context, notes: &mut Notes) {
    let length: usize = container.command.iter().chain(&container.args).map(|word| word.len()).sum();
    if !cx.budget.optional.spend(length.min(MAX_SCRIPT_BYTES)) {
        return;
    }
    let statements = launcher::statements(container);
    let command = Command::of(&statements);
    let in_command = || slot.path().key(if container.args.is_empty() { "command" } else { "args" });
    // An operator's pods often work together, and it may add the options that say so.
    let may_have_peers = || {
        cx.subject.workload.is_some_and(|kind| kind.is_custom() && kind.kind != "Notebook")
            || command.starts_ray()
            || container.variable("RAY_ADDRESS").is_some()
    };
    let may_have_peers = LazyCell::new(may_have_peers);
    let mut needs = command.launches.iter().filter_map(|launch| need(launch, || *may_have_peers));
    if let Some(need) = needs.find(|need| need.gpus > gpus) {
        let problem = format!("{} has {}, but {}", container.title(), counted(gpus, "GPU"), need.describe());
        notes.report(in_command(), problem, need.advice(gpus, may_have(need.gpus, pod, slot, container, cx)));
    }

    // CUDA keeps the devices before the first index that does not exist.
    let mut report = |path: Path, value: &str| {
        if let Some(index) = value.split(',').next().and_then(|first| first.trim().parse::<usize>().ok())
            && index >= gpus
        {
            let (title, has) = (container.title(), counted(gpus, "GPU"));
            let problem = format!("{title} has {has}, numbered from 0, but {CUDA_VISIBLE_DEVICES} names GPU {index}");
            notes.report(path, problem, "Remove the variable: a container sees only its own GPUs.");
        }
    };
    let mut words = container.command.iter().chain(&container.args);
    if let Some((_, value)) = command.variables.iter().rfind(|(name, _)| *name == CUDA_VISIBLE_DEVICES) {
        report(in_command(), value);
    } else if let Some((index, variable)) = container.variable(CUDA_VISIBLE_DEVICES)
        && !words.any(|word| word.contains(CUDA_VISIBLE_DEVICES))
        && !cx.rules.shared.gpu_env.if_on().is_some_and(|rule| rule.adds(variable))
    {
        report(slot.path().key("env").index(index), &variable.value);
    }
}

/// Whether a node would take the pod if the container had this many GPUs, and no rule would deny it.
fn may_have(gpus: usize, pod: &Pod, slot: Slot, container: &Container, cx: &Context) -> bool {
    let Some(((resource, _), adviser)) = cx.granted_gpus(pod, container).next().zip(Adviser::new(&RULE, pod, cx))
    else {
        return false;
    };
    let raise = |pod: &mut Pod| {
        let resources = &mut pod.container_mut(slot).resources;
        for list in [&mut resources.limits, &mut resources.requests] {
            list.insert(resource.to_owned().into(), Quantity::of_count(gpus));
        }
    };
    let raised = adviser.changed(pod, raise, cx);
    Placement::known(&raised.pod, cx.scope()).is_none_or(|placement| !placement.nodes.is_clear())
        && adviser.is_allowed(&raised, cx)
}

impl Need<'_> {
    fn describe(&self) -> String {
        let Self { gpus, option, pods, stages } = self;
        match stages {
            Some((other, _)) => format!("{option} and {other} need {gpus}"),
            None if *pods > 1 => format!("{option} needs {gpus} in each of {pods} pods"),
            None => format!("{option} needs {gpus}"),
        }
    }

    fn advice(&self, gpus: usize, may_request: bool) -> String {
        let option = self.option;
        let change = match self.stages {
            Some((other, stages)) if stages > gpus => format!("{other} to 1 and {option} to {gpus}"),
            Some((_, stages)) => format!("{option} to {}", gpus / stages),
            None => format!("{option} to {}", gpus * self.pods),
        };
        if may_request { format!("Request {} GPUs, or set {change}.", self.gpus) } else { format!("Set {change}.") }
    }
}

/// `None` where a number is only known at run time, or where the GPUs may be in other pods.
fn need<'l>(launch: &Launch<'l>, may_have_peers: impl Fn() -> bool) -> Option<Need<'l>> {
    let has = |names: &[&str]| launch.option(names).is_some();
    let number = |names: &[&str]| {
        launch.option(names).and_then(|(option, value)| Some((option, usize::from(value.parse::<u16>().ok()?))))
    };
    let is_alone = || {
        !may_have_peers()
            && !launch.has_unknown_options
            && launch.option(&["--nnodes", "-n"]).is_none_or(|(_, count)| count == "1")
            && launch.option(&["--distributed-executor-backend"]).is_none_or(|(_, backend)| backend == "mp")
            && !has(&["--config", "--config-file", "--worker-use-ray", "--data-parallel-backend"])
            && !has(&["--dist-init-addr", "--node-rank", "--machine-rank", "--deepspeed-hostfile"])
    };
    let (names, pods): (&[&str], usize) = match launch.launcher {
        Launcher::Torchrun => (&["--nproc-per-node"], 1),
        Launcher::Accelerate if has(&["--cpu"]) => return None,
        Launcher::Accelerate if has(&["--num-machines"]) => (&["--num-processes"], number(&["--num-machines"])?.1),
        _ if !is_alone() => return None,
        Launcher::Accelerate => (&["--num-processes"], 1),
        Launcher::Vllm => (&["--tensor-parallel-size", "-tp"], 1),
        Launcher::Sglang => (&["--tensor-parallel-size", "--tp-size", "--tp"], 1),
    };
    let (option, count) = number(names)?;
    let stages = number(&["--pipeline-parallel-size", "-pp", "--pp-size"]).filter(|(_, stages)| *stages > 1);
    Some(Need { gpus: count.checked_div(pods)? * stages.map_or(1, |(_, stages)| stages), option, pods, stages })
}
