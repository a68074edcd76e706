use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::capacity::{self, Limit};
use crate::cluster::{ClaimFact, Kind, Lookup, key_of};
use crate::model::wording::quoted;
use crate::model::{AccessMode, AccessModes, Path, PodSet, Quantity, Workload};
use crate::rules::{Context, Descriptor, Mode, Notes, Rule, Weight};

pub static RULE: Descriptor =
    Descriptor::new::<Rollout>("rollout", Mode::Warn, include_str!("rollout.md")).about_feasibility();

const STOP_FIRST: &str = "Set spec.strategy.rollingUpdate.maxUnavailable: 1.";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rollout {}

impl Rule for Rollout {
    fn check_workload(&self, workload: &Workload, cx: &Context, notes: &mut Notes) {
        let kind = workload.kind;
        let is_scaled = !kind.is_custom() && kind.group != "batch" && kind.kind != "DaemonSet";
        let Some(set) = workload.pod_sets.first().filter(|set| is_scaled && set.replicas.count > 0) else { return };
        let replicas = u64::from(set.replicas.count);
        let surges_at =
            |count| kind.kind == "Deployment" && keeps_every_pod(&workload.object["spec"]["strategy"], count);
        let is_scarce = cx.gpu_containers(&set.pod).next().is_some() || set.pod.host_ports().next().is_some();
        let must_surge = surges_at(replicas);
        let needs_spare = must_surge && is_scarce;
        if replicas == 1 && must_surge {
            check_exclusive_claims(set, cx, notes);
        }
        if replicas == 1 && !needs_spare {
            return;
        }
        if !cx.fleet.is_known() {
            notes.unknown.push(Kind::Node.all());
        }
        let limit = capacity::limit_below(replicas + u64::from(needs_spare), set, cx);
        if let Some(Limit { copies, holder, stale_inputs }) = limit {
            let finding = if copies < replicas {
                let problem = format!("{replicas} replicas are wanted, and {holder} {copies}");
                let advice = if is_scarce && surges_at(copies) {
                    format!("Set spec.strategy.rollingUpdate.maxUnavailable: 1, and replicas to at most {copies}.")
                } else {
                    format!("Set replicas to at most {copies}, or request less for each pod.")
                };
                notes.report(set.replicas.count_field.path.clone(), problem, advice).identified_by("replicas")
            } else {
                let problem = format!(
                    "an update starts a new pod before it stops an old one, but {holder} only {copies}, so it will never finish"
                );
                notes.report(Path::of("spec.strategy"), problem, STOP_FIRST).identified_by("surge")
            };
            finding.unless_stale(stale_inputs);
        }
        check_shared_claims(set, replicas, cx, notes);
        for finding in &mut notes.diagnostics {
            finding.weigh(Weight::Advice).measuring(Quantity::whole(set.replicas.count.into()));
        }
    }
}

/// Whether a rolling update may stop no pod until a new one is ready. As in the Deployment controller, a percentage of
/// `maxUnavailable` rounds down and one of `maxSurge` up, and if both come to 0, one pod may stop.
fn keeps_every_pod(strategy: &Value, replicas: u64) -> bool {
    let hundredths = |field: &str| match &strategy["rollingUpdate"][field] {
        Value::Null => Some(replicas * 25),
        Value::String(percent) => Some(replicas.saturating_mul(percent.strip_suffix('%')?.parse().ok()?)),
        count => Some(count.as_u64()?.saturating_mul(100)),
    };
    strategy["type"] != "Recreate"
        && hundredths("maxUnavailable").is_some_and(|it| it < 100)
        && hundredths("maxSurge") > Some(0)
}

fn is_for_one_pod(claim: &ClaimFact) -> bool {
    claim.access_modes.include(vec![AccessMode::ReadWriteOncePod].into())
}

fn check_exclusive_claims(set: &PodSet, cx: &Context, notes: &mut Notes) {
    let is_exclusive = |name: &&str| cx.cluster.claims.get(&key_of(cx.namespace, name)).is_some_and(is_for_one_pod);
    if let Some(name) = set.pod.claim_names().map(|(_, name)| name).find(is_exclusive) {
        let problem = format!(
            "an update starts a new pod before it stops the old one, but the claim {} is ReadWriteOncePod, so it will never finish",
            quoted(name)
        );
        let finding = notes.report(Path::of("spec.strategy"), problem, STOP_FIRST);
        finding.identified_by(name).weigh(Weight::Advice).unless_stale([Kind::Claim.named(name)]);
    }
}

fn check_shared_claims(set: &PodSet, replicas: u64, cx: &Context, notes: &mut Notes) {
    let mut on_one_node = None;
    for (index, name) in set.pod.claim_names().filter(|_| replicas > 1) {
        let Some(claim) = cx.cluster.claims.get(&key_of(cx.namespace, name)) else { continue };
        let reason = if is_for_one_pod(claim) {
            "is ReadWriteOncePod, so only one".to_owned()
        } else if attaches_to_one_node(claim, cx) {
            match *on_one_node.get_or_insert_with(|| most_on_one_node(set, cx)) {
                Some(most) if most < replicas => format!("is ReadWriteOnce, so only the {most} on one node"),
                _ => continue,
            }
        } else {
            continue;
        };
        let problem = format!("the claim {} {reason} of the {replicas} replicas can start", quoted(name));
        let path = set.location.locate(&Path::of("spec.volumes").index(index));
        let advice = "Use a ReadWriteMany claim, or one claim for each pod.";
        notes.report(path, problem, advice).identified_by(name).unless_stale([Kind::Claim.named(name)]);
    }
}

fn most_on_one_node(set: &PodSet, cx: &Context) -> Option<u64> {
    let placement = capacity::placement(set, cx)?;
    placement.nodes.ones().map(|node| placement.copies_on(node)).max()
}

/// Kubernetes enforces ReadWriteOnce by the volume's own modes, and only for a volume that has to be attached.
fn attaches_to_one_node(claim: &ClaimFact, cx: &Context) -> bool {
    let (cluster, pending) = (cx.cluster, claim.pending());
    let (modes, driver) = match cluster.volumes.get(&claim.volume_name) {
        Some(volume) if volume.storage.csi_driver.is_empty() => return false,
        Some(volume) => (volume.access_modes, &*volume.storage.csi_driver),
        None => {
            let class = pending.as_ref().and_then(|claim| cluster.storage_classes.get(claim.class()?));
            (claim.access_modes, class.map_or("", |class| &*class.provisioner))
        }
    };
    modes == AccessModes::from(vec![AccessMode::ReadWriteOnce])
        && match cluster.csi_drivers.look_up(driver) {
            Lookup::Found(driver) => driver.attach_required != Some(false),
            Lookup::Absent => true,
            Lookup::Unknown => false,
        }
}
