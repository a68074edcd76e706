use std::cell::LazyCell;
use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::container_origin::{Origin, Origins};
use super::resource_limits::ResourceLimits;
use crate::model::names::is_object_name;
use crate::model::wording::quoted;
use crate::model::{Container, Globs, Path, Pod, Quantity};
use crate::rules::restore::Restore;
use crate::rules::settings::{Amounts, Resource, check_amounts};
use crate::rules::{Context, Descriptor, Edit, Mode, Notes, Rule, SettingError};

pub static RULE: Descriptor =
    Descriptor::new::<HelperLimits>("helper-limits", Mode::Enforce, include_str!("helper_limits.md"));

/// Each project's helpers. A name that users also choose, such as Argo's `init`, is matched by its image instead.
pub const KNOWN_HELPERS: &[(&str, &[&str])] = &[
    ("Airflow", &["airflow-xcom-sidecar"]),
    ("Argo Workflows", &["*/argoexec*", "artifact-plugin-*", "init-artifact-*"]),
    ("Cloud Storage FUSE", &["gke-gcsfuse-sidecar", "gke-gcsfuse-metadata-prefetch"]),
    ("Istio", &["istio-init", "istio-proxy", "istio-validation"]),
    ("JupyterHub", &["block-cloud-metadata"]),
    ("Knative Serving", &["queue-proxy"]),
    ("Kubeflow Trainer", &["dataset-initializer", "model-initializer", "flux-installer"]),
    ("Kubeflow training operator", &["kubectl-delivery"]),
    ("Linkerd", &["linkerd-debug", "linkerd-init", "linkerd-network-validator", "linkerd-proxy"]),
    ("Prometheus operator", &["*/prometheus-config-reloader*", "thanos-sidecar"]),
    ("Tekton", &["*/tektoncd/pipeline/*", "place-scripts", "working-dir-initializer", "sidecar-tekton-log-results"]),
    ("Vault", &["vault-agent", "vault-agent-init"]),
    ("Velero", &["restore-wait"]),
];

static KNOWN: LazyLock<Helpers> =
    LazyLock::new(|| Helpers::of(KNOWN_HELPERS.iter().flat_map(|(_, patterns)| patterns.iter().copied())));

/// How often a limit may be halved to fit `pod-size`.
const MAX_HALVINGS: u32 = 4;
/// A limit is lowered to fit `maxRatio` by at most this factor. Beyond it, the request is raised.
const MAX_RATIO_CUT: Quantity = Quantity::whole(4);

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct HelperLimits {
    /// More helpers, as globs of container names. A glob with a / or : is matched against the image.
    #[schemars(with = "Vec<String>")]
    containers: Helpers,
    /// The limits that a helper gets where it has none.
    limits: Amounts,
    /// The requests that come with those limits, where it has none.
    requests: Amounts,
}

#[derive(Default, Deserialize)]
#[serde(try_from = "Vec<String>")]
struct Helpers {
    names: Globs,
    images: Globs,
}

impl Rule for HelperLimits {
    fn check_settings(&self) -> Result<(), SettingError> {
        check_amounts("limits", &self.limits).and(check_amounts("requests", &self.requests))?;
        for (resource, request) in &self.requests {
            let (limit, _) = self.usual(*resource);
            if *request > limit {
                let problem = format!("{request} is over the limit of {limit}");
                return Err(SettingError::new(Path::of("requests").key(resource.name()), problem));
            }
        }
        Ok(())
    }

    fn mutate(&self, pod: &Pod, cx: &Context, notes: &mut Notes) {
        let Some(rule) = cx.rules.shared.resource_limits.if_at_least(Mode::Enforce) else { return };
        let origins = LazyCell::new(|| Origins::read(cx));
        let is_helper = |container: &Container| {
            KNOWN.include(container) || self.containers.include(container) || origins.of(container) == Origin::Webhook
        };
        // Requests above the pod's own would make the pod invalid.
        for resource in rule.required().filter(|resource| !pod.spec.resources.mentions(resource.name())) {
            let needs_limit = |container: &Container| {
                !container.resources.limit(resource.name()).is_some_and(Quantity::is_positive)
                    && is_helper(container)
                    && !cx.subject.will_complete(container)
            };
            let mut helpers = pod.containers().filter(|(_, container)| needs_limit(container)).peekable();
            if helpers.peek().is_none() {
                continue;
            }
            let (limit, request) = self.usual(resource);
            let limit = fit_pod_size(limit, resource, pod, cx, needs_limit);
            for (slot, container) in helpers {
                let (limit, request) = match container.resources.request(resource.name()).filter(|it| it.is_positive())
                {
                    Some(own) => (
                        limit.min(rule.ceiling(resource, own).unwrap_or(limit)).floor_for(resource.name()).max(own),
                        own,
                    ),
                    None => fit_max_ratio(limit, request.min(limit), resource, rule),
                };
                notes.add(Edit::SetResource { container: slot, resource: resource.name(), limit, request });
            }
        }
    }

    fn restore(pod: &mut Restore) {
        let is_set = |amount: &Value| Quantity::deserialize(amount).is_ok_and(Quantity::is_positive);
        pod.each_container(|container, old| {
            let Some(resources) = container.get_mut("resources").and_then(Value::as_object_mut) else { return };
            for side in ["limits", "requests"] {
                for name in [Resource::Cpu, Resource::Memory, Resource::EphemeralStorage].map(Resource::name) {
                    let held = &old["resources"][side][name];
                    if is_set(held)
                        && let Some(sent) = resources.entry(side).or_insert_with(|| json!({})).as_object_mut()
                        && !sent.get(name).is_some_and(is_set)
                    {
                        sent.insert(name.to_owned(), held.clone());
                    }
                }
            }
        });
    }
}

impl HelperLimits {
    /// The limit and the request, before other rules have their say.
    fn usual(&self, resource: Resource) -> (Quantity, Quantity) {
        let (limit, request) = match resource {
            Resource::Cpu => ("2", "50m"),
            Resource::Memory => ("4Gi", "64Mi"),
            Resource::EphemeralStorage => ("32Gi", "64Mi"),
        };
        let amount = |set: &Amounts, built_in: &str| {
            set.get(&resource).copied().unwrap_or_else(|| built_in.parse().expect("a valid quantity"))
        };
        (amount(&self.limits, limit), amount(&self.requests, request))
    }
}

/// `pod-size` counts limits, so the helpers get less where the user's containers leave little.
fn fit_pod_size(
    limit: Quantity,
    resource: Resource,
    pod: &Pod,
    cx: &Context,
    is_helper: impl Fn(&Container) -> bool,
) -> Quantity {
    let name = resource.name();
    let Some(cap) = cx.rules.shared.pod_size.if_on().and_then(|rule| rule.cap(&cx.subject, resource)) else {
        return limit;
    };
    let overhead = pod.spec.overhead.get(name).copied().unwrap_or_default();
    let size_with = |limit: Quantity| {
        pod.peak(|container| match is_helper(container) {
            true => limit.max(container.resources.request(name).unwrap_or_default()),
            false => container.resources.limit(name).unwrap_or_default(),
        })
    };
    let halved = |times: u32| limit.over(Quantity::whole(1 << times)).floor_for(name);
    let fitting = (0..MAX_HALVINGS).map(halved).find(|limit| size_with(*limit) + overhead <= cap);
    fitting.unwrap_or_else(|| halved(MAX_HALVINGS))
}

/// The limit and request of a helper that has no request of its own.
fn fit_max_ratio(
    limit: Quantity,
    request: Quantity,
    resource: Resource,
    rule: &ResourceLimits,
) -> (Quantity, Quantity) {
    let Some(ceiling) = rule.ceiling(resource, request) else { return (limit, request) };
    let limit = ceiling.max(limit.over(MAX_RATIO_CUT)).min(limit).floor_for(resource.name());
    let raised = rule.least_request(resource, limit).filter(|_| limit > ceiling);
    (limit, raised.unwrap_or(request).min(limit))
}

impl Helpers {
    fn of<'p>(patterns: impl Iterator<Item = &'p str>) -> Self {
        let (images, names): (Vec<_>, Vec<_>) = patterns.partition(|pattern| is_for_images(pattern));
        Self { names: names.into_iter().collect(), images: images.into_iter().collect() }
    }

    fn include(&self, container: &Container) -> bool {
        self.names.matches(&container.name) || self.images.matches(&container.image)
    }
}

impl TryFrom<Vec<String>> for Helpers {
    type Error = String;

    fn try_from(patterns: Vec<String>) -> Result<Self, String> {
        let can_match = |pattern: &str| is_for_images(pattern) || is_object_name(&pattern.replace(['*', '?'], "x"));
        match patterns.iter().find(|pattern| !can_match(pattern)) {
            Some(odd) => Err(format!("{} is neither a container's name nor an image", quoted(odd))),
            None => Ok(Self::of(patterns.iter().map(String::as_str))),
        }
    }
}

fn is_for_images(pattern: &str) -> bool {
    pattern.contains(['/', ':'])
}
