//! The count is exact: never over the limit, and never a refusal while there is room.

use std::thread;
use std::time::Duration;

use serde_json::{Value, json};
use testbed::objects::{Build, GPU, name_of, pod};
use testbed::{Client, ControlPlane, wait_until};

use super::{LIMIT, Pair, assert_over_limit};

const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/gpuvet-system/leases?labelSelector=gpuvet.io/gpu-quota";

/// No scheduler runs, so a deleted pod is gone at once. A pod counts without a node too.
fn pair() -> Pair {
    Pair::start(ControlPlane::builder().fleet().start().unwrap())
}

/// The pods that have not ended, as the API server has them, each with its GPUs.
fn live(admin: &Client) -> Vec<(Value, u32)> {
    let listed = admin.get("/api/v1/pods?fieldSelector=status.phase!=Succeeded").success();
    let gpus = |pod: &Value| pod["spec"]["containers"][0]["resources"]["limits"][GPU].as_str()?.parse().ok();
    listed["items"].as_array().unwrap().iter().filter_map(|pod| Some((pod.clone(), gpus(pod)?))).collect()
}

fn held(admin: &Client) -> u32 {
    live(admin).iter().map(|(_, gpus)| gpus).sum()
}

fn end(admin: &Client, pod: &Value, completes: bool) {
    let path = format!("/api/v1/namespaces/{}/pods/{}", pod["metadata"]["namespace"].as_str().unwrap(), name_of(pod));
    match completes {
        true => admin.patch(&format!("{path}/status"), &json!({"status": {"phase": "Succeeded"}})).success(),
        false => admin.delete(&path).success(),
    };
}

#[test]
fn random_creates_deletes_and_completions_keep_the_count() {
    let seed = std::env::var("GPUVET_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    let (pair, mut random) = (pair(), fastrand::Rng::with_seed(seed));
    let (admin, clients) = (pair.lab.plane.admin(), pair.clients("ada"));
    let (mut admitted, mut refused) = (0, 0);
    for step in 0..120 {
        let (before, room) = (live(&admin), LIMIT - held(&admin));
        match random.u8(..10) {
            0..4 => {
                let gpus = random.u32(1..=2);
                let reply = clients[random.usize(..2)].create(&pod(&format!("p{step}")).gpus(gpus));
                if gpus <= room {
                    reply.success();
                    admitted += 1;
                } else {
                    assert_over_limit(&reply);
                    refused += 1;
                }
            }
            4..8 => {
                for (pod, _) in random.choose_multiple(&before, 2) {
                    end(&admin, pod, random.bool());
                }
            }
            kind => {
                // In every other burst, a pod goes while the new ones come.
                let ending = random.choice(&before).filter(|_| kind == 9);
                let replies = thread::scope(|threads| {
                    let create = |at: usize| {
                        let client = &clients[at % 2];
                        threads.spawn(move || client.create(&pod(&format!("p{step}-{at}")).gpus(1)))
                    };
                    let creations = Vec::from_iter((0..10).map(create));
                    ending.into_iter().for_each(|(pod, _)| end(&admin, pod, false));
                    Vec::from_iter(creations.into_iter().map(|creation| creation.join().unwrap()))
                });
                replies.iter().filter(|reply| !reply.is_success()).for_each(assert_over_limit);
                let created = replies.iter().filter(|reply| reply.is_success()).count() as u32;
                assert!(created >= room, "step {step} of seed {seed}: {created} pods got in, with room for {room}");
            }
        }
        assert!(held(&admin) <= LIMIT, "step {step} of seed {seed}: {} GPUs are held", held(&admin));
    }
    assert!(admitted > 0 && refused > 0, "seed {seed} tries too little");
}

#[test]
fn faults_end_in_the_right_count() {
    let pair = pair();
    let (admin, [one, two]) = (pair.lab.plane.admin(), pair.clients("ada"));
    let leases = || admin.get(LEASES).success()["items"].as_array().unwrap().clone();
    one.dry_run(&pod("tried").gpus(2)).success();
    one.create(&pod("taken")).success();
    assert_eq!(leases(), [] as [Value; 0], "neither a dry run nor a pod without a GPU is written down");

    // The second replica wakes up with a store that is behind.
    pair.second.process.signal("STOP");
    for name in ["a", "b"] {
        one.create(&pod(name).gpus(2)).success();
    }
    // This one is admitted and never stored, as when a replica is killed before it answers.
    assert_eq!(one.create(&pod("taken").gpus(2)).status, 409);
    pair.second.process.signal("CONT");
    assert_over_limit(&two.create(&pod("c").gpus(1)));

    let [lease] = &leases()[..] else { panic!("one holder has one Lease") };
    admin.delete(&format!("/apis/coordination.k8s.io/v1/namespaces/gpuvet-system/leases/{}", name_of(lease))).success();
    assert_over_limit(&two.create(&pod("c").gpus(1)));
    pair.clients("bo")[1].create(&pod("bos").gpus(1)).success();
    end(&admin, &two.stored(&pod("bos")), false);

    pair.lab.gpuvet.process.kill();
    wait_until("the entry of the pod that never came has ended", || two.create(&pod("c").gpus(2)).is_success());
    assert_over_limit(&two.create(&pod("d").gpus(1)));
    wait_until("the Lease of a user who holds nothing is removed", || {
        leases().iter().all(|lease| lease["spec"]["holderIdentity"] != "user bo")
    });
}

#[test]
fn a_slow_api_server_ends_in_the_right_count() {
    let pair = pair();
    let (admin, clients) = (pair.lab.plane.admin(), pair.clients("ada"));
    let mut told_to_retry = 0;
    // A write lands in time, after its review has given up, and after the replica has.
    for (round, stall) in [500, 2800, 4000].map(Duration::from_millis).into_iter().enumerate() {
        live(&admin).iter().for_each(|(pod, _)| end(&admin, pod, false));
        let first = pod(&format!("first-{round}")).gpus(1);
        wait_until("the Lease is in use", || clients[0].create(&first).is_success());
        let replies = thread::scope(|threads| {
            let create = |at: usize| {
                let client = &clients[at % 2];
                threads.spawn(move || client.create(&pod(&format!("p{round}-{at}")).gpus(1)))
            };
            let burst = || {
                let creations = Vec::from_iter((0..10).map(create));
                thread::sleep(stall);
                creations
            };
            let creations = pair.lab.plane.with_etcd_stopped(burst).unwrap();
            Vec::from_iter(creations.into_iter().map(|creation| creation.join().unwrap()))
        });
        told_to_retry += replies.iter().filter(|reply| reply.message().contains("Retry")).count();

        let mut tries = 0;
        wait_until("all the room can be used", || {
            tries += 1;
            clients[tries % 2].create(&pod(&format!("later-{round}-{tries}")).gpus(1));
            held(&admin) >= LIMIT
        });
        clients.iter().for_each(|client| assert_over_limit(&client.create(&pod("more").gpus(1))));
        assert_eq!(held(&admin), LIMIT, "after a stall of {stall:?}");
    }
    assert!(told_to_retry > 0, "no review met a stall");
}

#[test]
fn without_the_right_to_read_pods_only_pods_under_a_limit_are_refused() {
    let mut pair = pair();
    pair.lab.plane.admin().kubectl(&["delete", "clusterrolebinding", "gpuvet-usage"]).success();
    let account = pair.lab.plane.service_account("gpuvet-system", "gpuvet");
    wait_until("the right is gone", || account.get("/api/v1/pods").status == 403);
    pair.lab.restart(&std::fs::read_to_string(pair.lab.gpuvet.policy_file()).unwrap()).unwrap();
    let [one, _] = pair.clients("ada");
    let refusal = one.create(&pod("gpu").gpus(1));
    assert!(refusal.message().contains("[gpu-quota]") && refusal.message().contains("Retry"), "{refusal}");
    one.create(&pod("cpu")).success();
}
