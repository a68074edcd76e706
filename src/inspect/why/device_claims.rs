//! The state of a pod's device claims.

use serde_json::Value;

use super::{Cause, Diagnosis, Related, Stored};
use crate::cluster::{Kind, Lookup};
use crate::inspect::stored::{is_being_deleted, text};
use crate::model::items;
use crate::model::wording::{counted, listed, one_line, quoted};
use crate::rules::Context;

/// The scheduler's message when no node has free devices for a pod.
const NO_FREE_DEVICES: &str = "cannot allocate all claims";

/// One sentence for each claim.
#[derive(Default)]
pub struct DeviceClaims {
    /// The scheduler does not try the pod while it has one of these.
    pub unusable: Vec<String>,
    others: Vec<String>,
}

impl DeviceClaims {
    pub fn of(pod: &Stored, related: &Related, cx: &Context) -> Self {
        let mut claims = Self::default();
        for entry in items(&pod.object["spec"]["resourceClaims"]) {
            let source = entry.get("source").unwrap_or(entry);
            let mut made = items(&pod.object["status"]["resourceClaimStatuses"]).iter();
            let made = made.find(|status| status["name"] == entry["name"]);
            match (made.unwrap_or(source)["resourceClaimName"].as_str(), source["resourceClaimTemplateName"].as_str()) {
                (Some(name), _) => claims.note_claim(name, related, cx),
                (None, Some(template)) if made.is_none() => {
                    let title = quoted(template);
                    claims.unusable.push(
                        match cx.scope().claim_or_template(Kind::ResourceClaimTemplate, template).lookup {
                            Lookup::Absent => format!("the ResourceClaimTemplate {title} does not exist. Create it."),
                            _ => format!("Kubernetes has not yet made a ResourceClaim from the template {title}."),
                        },
                    );
                }
                _ => {}
            }
        }
        claims
    }

    /// `diagnosis` only counts devices. The scheduler also knows which ones are free.
    pub fn add_to(self, mut diagnosis: Diagnosis, scheduler: Option<&str>) -> Diagnosis {
        let others = self.others.into_iter().map(one_line);
        if diagnosis.cause != Cause::Never && scheduler.is_some_and(|message| message.contains(NO_FREE_DEVICES)) {
            let detail = "The scheduler finds no node with free devices for all of its claims.".to_owned();
            let is_counted = diagnosis.cause == Cause::Busy && diagnosis.nodes.iter().all(|node| node.reason.is_some());
            let counts = diagnosis.details.into_iter().filter(|_| is_counted);
            let details = [detail].into_iter().chain(others).chain(counts);
            return Diagnosis::of(Cause::Busy, "is waiting for devices", details);
        }
        diagnosis.details.extend(others);
        diagnosis
    }

    fn note_claim(&mut self, name: &str, related: &Related, cx: &Context) {
        let title = format!("the ResourceClaim {}", quoted(name));
        match related.claims.get(&(Kind::ResourceClaim, name.to_owned())) {
            None => match cx.scope().claim_or_template(Kind::ResourceClaim, name).lookup {
                Lookup::Absent => self.unusable.push(format!("{title} does not exist. Create it.")),
                Lookup::Unknown => self.others.push(format!("You may not read {title}.")),
                Lookup::Found(_) => {}
            },
            Some(claim) if is_being_deleted(claim) => {
                self.unusable.push(format!("{title} is being deleted. Create it again once it is gone."));
            }
            Some(claim) if claim["status"]["allocation"].is_object() => {
                let users = counted(items(&claim["status"]["reservedFor"]).len(), "pod");
                self.others.push(format!(
                    "{title} has its devices, and {users} using them. This pod must run where they are."
                ));
            }
            Some(claim) => {
                let requests = listed(items(&claim["spec"]["devices"]["requests"]).iter().map(request), "and");
                self.others.push(format!("{title} asks for {requests}, and has none yet."));
            }
        }
    }
}

/// Such as `2 devices of the class "gpu.nvidia.com"`.
fn request(written: &Value) -> String {
    if let Some(choices) = written["firstAvailable"].as_array() {
        return listed(choices.iter().map(request), "or");
    }
    let exact = written.get("exactly").unwrap_or(written);
    let count = match exact["allocationMode"].as_str() {
        Some("All") => "all of a node's devices".to_owned(),
        _ => counted(exact["count"].as_u64().unwrap_or(1) as usize, "device"),
    };
    format!("{count} of the class {}", quoted(text(&exact["deviceClassName"])))
}
