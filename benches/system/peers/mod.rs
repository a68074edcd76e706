//! gpuvet beside OPA, in-process CEL policies and the floor, taking turns in one run.

mod answers;
pub mod floor;
mod h2load;
mod stage;

use std::path::Path;
use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::json;
use testbed::Gpuvet;
use testbed::objects::{Build, PRODUCT};
use testbed::samples::{review, training_pod};

use crate::Options;
use crate::caller::{Caller, patched};
use crate::report::{cpu_seconds, median, peak_megabytes, percentile, table, target, turns};
use h2load::Load;
use stage::{CEL, CLAIM, FLOOR, GPUVET, OPA, PATCHING_FLOOR, Stage, UNGUARDED};

/// Each contender gets about a second of load in a round.
const LOAD_ROUNDS: usize = 11;
const POD_CREATES: usize = 2000;

pub fn run(options: &Options) -> Result<()> {
    let h2load = testbed::program("h2load")?;
    let stage = Stage::set(&options.binary, options.baseline.as_deref())?;
    println!("\ngpuvet, OPA and the CEL policies give the same answers to {} pods.", answers::check(&stage)?);
    throughput(&stage, &h2load, options.amount(LOAD_ROUNDS))?;
    added_latency(&stage, options.amount(POD_CREATES))
}

fn throughput<'s>(stage: &'s Stage, h2load: &Path, rounds: usize) -> Result<()> {
    let caller = |port| Caller::new(stage.plane.authority(), port);
    let (gpuvet, opa, floor) = (caller(stage.gpuvet.port)?, caller(stage.opa.port)?, caller(stage.floor.port)?);
    let pod = stage.researcher(UNGUARDED).dry_run(&training_pod(CLAIM)).success();
    let mutated = gpuvet.mutated(GPUVET, &pod)?;
    let (first, second) = (review(GPUVET, &pod), review(GPUVET, &mutated));
    ensure!(patched(&pod, &opa.call("", &first)?)?["spec"] == mutated["spec"], "OPA's patch differs from gpuvet's");

    // The L40S node has two GPUs. Without a volume claim, no live read comes into it.
    let too_large = training_pod(CLAIM).select(PRODUCT, "NVIDIA-L40S").spec(json!({"volumes": null}));
    let too_large = too_large.container(json!({"volumeMounts": null}));
    let too_large = stage.researcher(UNGUARDED).dry_run(&too_large).success();
    let warned = review(GPUVET, &gpuvet.mutated(GPUVET, &too_large)?);
    let answer = gpuvet.call("validate", &warned)?;
    ensure!(answer.contains("[schedulable]") && answer.contains("at most 2"), "no warning with advice in {answer}");

    let with_caller = |old: &'s Gpuvet| caller(old.port).map(|caller| (caller, &old.process));
    let baseline = stage.baseline.as_ref().map(with_caller).transpose()?;
    let mut contenders = vec![
        ("gpuvet /mutate", &gpuvet, "mutate", &first, &stage.gpuvet.process),
        ("gpuvet /validate", &gpuvet, "validate", &second, &stage.gpuvet.process),
        ("OPA", &opa, "", &first, &stage.opa.process),
        ("Floor", &floor, "", &first, &stage.floor.process),
        ("gpuvet /validate, with a warning", &gpuvet, "validate", &warned, &stage.gpuvet.process),
    ];
    if let Some((caller, process)) = &baseline {
        contenders.push(("Baseline /mutate", caller, "mutate", &first, process));
        contenders.push(("Baseline /validate", caller, "validate", &second, process));
        contenders.push(("Baseline /validate, with a warning", caller, "validate", &warned, process));
    }
    let mut loads = Vec::new();
    for &(title, caller, route, review, _) in &contenders {
        let answer = caller.call(route, review)?;
        ensure!(answer.contains(r#""allowed":true"#), "{title} answered {answer}");
        let load = Load::new(h2load.into(), caller.url(route), review, &answer)?;
        let requests = load.run(5000)?.reviews_a_second as usize;
        loads.push((load, requests));
    }
    let (mut rates, mut latencies, mut cpu): ([Vec<f64>; 8], [Vec<f64>; 8], [f64; 8]) = Default::default();
    for at in (0..rounds).flat_map(|round| turns(contenders.len(), round)) {
        let ((load, requests), process) = (&loads[at], contenders[at].4);
        let before = cpu_seconds(process)?;
        let run = load.run(*requests)?;
        cpu[at] += cpu_seconds(process)? - before;
        rates[at].push(run.reviews_a_second);
        latencies[at].extend(run.milliseconds);
    }

    let [mutate, validate, opa, floor, with_warning] = [0, 1, 2, 3, 4].map(|at| median(&rates[at]));
    let mut rows = Vec::new();
    for (at, (title, .., process)) in contenders.iter().enumerate() {
        let [rate, slowest, fastest] = [50, 0, 100].map(|percent| percentile(&rates[at], percent));
        let [p50, p99] = [50, 99].map(|percent| percentile(&latencies[at], percent));
        let (micros, peak) = (cpu[at] * 1e6 / latencies[at].len() as f64, peak_megabytes(process)?);
        rows.push(format!(
            "{title} | {rate:.0} ({slowest:.0} to {fastest:.0}) | {:.1} | {:.0}% | {p50:.2} ms | {p99:.2} ms | \
             {micros:.0} µs | {peak:.1} MB",
            rate / opa,
            rate / floor * 100.0
        ));
    }
    let title = format!("Throughput: a review of {:.1} KB, TLS, HTTP/1.1, 16 connections", first.len() as f64 / 1e3);
    table(&title, "Server | Reviews a second | ÷ OPA | ÷ floor | p50 | p99 | CPU a review | Peak memory", rows);
    target(mutate.min(validate) >= 7.0 * opa, "each route at least 7 times OPA's rate");
    target(with_warning >= 6.0 * opa, "a warning with advice at least 6 times OPA's rate");
    target(peak_megabytes(&stage.gpuvet.process)? <= 24.0, "at most 24 MB");
    if baseline.is_some() {
        target(
            mutate >= 0.95 * median(&rates[5]) && validate >= 0.95 * median(&rates[6]),
            "each route within a twentieth of the baseline",
        );
    }
    Ok(())
}

fn added_latency(stage: &Stage, creates: usize) -> Result<()> {
    let contenders = [
        ("No admission", UNGUARDED),
        ("Floor, two calls, no patch", FLOOR),
        ("Floor, two calls, a fixed patch", PATCHING_FLOOR),
        ("gpuvet, two calls", GPUVET),
        ("OPA, one call", OPA),
        ("CEL policies, in process", CEL),
    ];
    let (pod, clients) = (training_pod(CLAIM), contenders.map(|(_, namespace)| stage.researcher(namespace)));
    let (warm_up, mut latencies) = (creates / 10, <[Vec<f64>; 6]>::default());
    let mutations = || answers::calls(stage, "mutate.gpuvet.io")[0];
    let before = mutations();
    for at in (0..warm_up + creates).flat_map(|round| turns(contenders.len(), round)) {
        let started = Instant::now();
        let reply = clients[at].dry_run(&pod);
        latencies[at].push(started.elapsed().as_secs_f64() * 1e3);
        ensure!(reply.is_success(), "{}: {reply}", contenders[at].0);
    }
    ensure!(mutations() - before == (warm_up + creates) as f64, "gpuvet was not called once for each pod");

    let [p50, p99] = [50, 99].map(|percent| latencies.each_ref().map(|all| percentile(&all[warm_up..], percent)));
    let added = p50.map(|median| median - p50[0]);
    let [.., gpuvet, _, cel] = added;
    let rows = contenders.iter().enumerate().map(|(at, (title, _))| {
        format!("{title} | {:.2} ms | {:.2} ms | {:.2} ms | {:.2}", p50[at], p99[at], added[at], added[at] / cel)
    });
    table(&format!("A dry-run pod create, {creates} times each"), "Admission | p50 | p99 | Added at p50 | ÷ CEL", rows);
    target(gpuvet <= cel, "both calls together add no more than the CEL policies");
    Ok(())
}
