//! Drafts `controllers`. A pod does not say who made it, so they are found by their rights and their images.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::rbac::v1::PolicyRule;

use super::inventory::{Account, Inventory};
use super::software::{self, Role};
use super::text::Text;
use crate::model::names::is_object_name;
use crate::model::wording::{listed, quoted};
use crate::policy::Policy;

/// These apply or restore what users wrote, so their requests must be judged like a user's.
const NOT_CONTROLLERS: [&str; 8] = ["argocd", "argo-cd", "gitops", "flux", "fleet", "kapp", "helm", "velero"];

pub fn draft(inventory: &Inventory, built_in: &Policy) -> Text {
    let mut accounts: BTreeMap<&Account, String> = BTreeMap::new();
    for (account, roles) in &inventory.cluster_rights {
        let groups: BTreeSet<String> = roles.iter().flat_map(|rules| operated_groups(rules)).collect();
        if !groups.is_empty() && !NOT_CONTROLLERS.iter().any(|tool| account.user().contains(tool)) {
            let groups = listed(groups, "and");
            accounts.insert(account, format!("an operator: it may create pods, and writes the status of {groups}."));
        }
    }
    for (software, program) in software::installed(inventory) {
        let advice = match software.role {
            Role::System => continue,
            Role::Hub => " Its chart also needs singleuser.cpu.limit and singleuser.memory.limit.",
            Role::Controller => "",
        };
        let warning = match inventory.cluster_rights.contains_key(&program.account) {
            true => "",
            false => " Remove this unless an admin runs it, and users cannot create pods in its namespace.",
        };
        accounts.insert(&program.account, format!("{} is {}.{advice}{warning}", program.title(), software.name));
    }
    accounts.retain(|account, _| account.namespace != "kube-system" && !built_in.controllers.matches(&account.user()));

    let mut text = Text::default();
    for (account, evidence) in accounts {
        let user = account.user();
        if !is_object_name(&account.namespace) || !is_object_name(&account.name) {
            // RBAC reads a * as a letter, and a policy would read it as a glob.
            text.comment(&format!(
                "A ClusterRoleBinding names {}, which is no account. It is left out.",
                quoted(&user)
            ));
        } else if account.namespace == "default" {
            let home = if account.name.contains("kuberay") {
                "kuberay-system, which is built in"
            } else {
                "a namespace of its own"
            };
            let risk = "It is left out, because whoever can create a pod in namespace default can use this account.";
            let advice =
                format!("Install it in {home}. Or list it under controllers, if only admins can write in default.");
            text.comment(&format!("{user}: {evidence} {risk} {advice}"));
        } else {
            text.guess_item(&evidence, &user);
        }
    }
    text
}

/// The custom API groups whose status a role may write, if it may create pods too.
fn operated_groups(rules: &[PolicyRule]) -> BTreeSet<String> {
    let has = |list: &[String], wanted: &str| list.iter().any(|item| item == wanted || item == "*");
    let groups = |rule: &PolicyRule| rule.api_groups.clone().unwrap_or_default();
    let resources = |rule: &PolicyRule| rule.resources.clone().unwrap_or_default();
    let makes_pods =
        |rule: &PolicyRule| has(&rule.verbs, "create") && has(&groups(rule), "") && has(&resources(rule), "pods");
    let writes_status = |rule: &&PolicyRule| {
        let writes = has(&rule.verbs, "update") || has(&rule.verbs, "patch");
        writes && resources(rule).iter().any(|resource| resource == "*" || resource.ends_with("/status"))
    };
    let is_custom = |group: &String| group.contains('.') && !group.ends_with(".k8s.io");
    let may_make_pods = rules.iter().any(makes_pods);
    rules.iter().filter(|_| may_make_pods).filter(writes_status).flat_map(groups).filter(is_custom).collect()
}
