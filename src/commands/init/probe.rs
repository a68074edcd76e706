//! Finds out by a dry run whether the API server has the ExtendedResourceToleration plugin.

use serde_json::json;

use super::text::Text;
use crate::model::items;
use crate::sources::state::Api;

/// No rule and no other webhook knows it, so only the plugin can add a toleration for it.
const RESOURCE: &str = "gpuvet.io/probe";

/// `None` if the caller may not create a pod, or something refuses this one. Nothing is stored.
pub fn adds_tolerations(api: &Api) -> Option<bool> {
    // It meets the restricted Pod Security Standard, and needs no image: it never runs.
    let security = json!({
        "runAsNonRoot": true, "allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    });
    let limits = json!({"cpu": "100m", "memory": "128Mi", RESOURCE: "1"});
    let container =
        json!({"name": "probe", "image": "pause", "resources": {"limits": limits}, "securityContext": security});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"generateName": "gpuvet-probe-"}, "spec": {"containers": [container]}});
    let create_in = |namespace| api.dry_run(&format!("/api/v1/namespaces/{namespace}/pods"), &pod).ok();
    let created = ["kube-system", api.namespace()].into_iter().find_map(create_in)?;
    Some(items(&created["spec"]["tolerations"]).iter().any(|toleration| toleration["key"] == RESOURCE))
}

/// The setting of `schedulable`.
pub fn setting(adds_tolerations: Option<bool>) -> Text {
    let mut settings = Text::default();
    match adds_tolerations {
        Some(adds) => {
            let verb = if adds { "adds" } else { "does not add" };
            settings.comment(&format!(
                "A dry run showed that the API server {verb} a toleration for each requested device."
            ));
            settings.line(&format!("extendedResourceToleration: {adds}"));
        }
        None => settings.comment("A dry run of a pod failed, so schedulable.extendedResourceToleration is not known."),
    }
    settings
}
