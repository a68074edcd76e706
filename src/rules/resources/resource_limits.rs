use std::cell::LazyCell;

use schemars::JsonSchema;
use serde::Deserialize;

use super::container_origin::{Origin, Origins};
use crate::cluster::Kind;
use crate::model::names::{MEMORY, is_extended_resource};
use crate::model::{Container, Path, Pod, Quantity, Resources, Slot};
use crate::rules::settings::{Amounts, Resource};
use crate::rules::{Context, Descriptor, Form, Mode, Notes, Rule, SettingError};

pub static RULE: Descriptor =
    Descriptor::new::<ResourceLimits>("resource-limits", Mode::Enforce, include_str!("resource_limits.md"))
        .warning_for_controllers();

#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct ResourceLimits {
    /// The resources that every container needs a limit for.
    required: Vec<Resource>,
    /// The most that a limit may be, as a multiple of its request.
    max_ratio: Amounts,
    /// Limits up to this size are free of maxRatio.
    ratio_above: Amounts,
}

impl Default for ResourceLimits {
    fn default() -> Self {
        Self { required: vec![Resource::Cpu, Resource::Memory], max_ratio: Amounts::new(), ratio_above: Amounts::new() }
    }
}

impl Rule for ResourceLimits {
    fn check_settings(&self) -> Result<(), SettingError> {
        match self.max_ratio.iter().find(|(_, ratio)| **ratio < Quantity::ONE) {
            Some((resource, _)) => {
                Err(SettingError::new(Path::of("maxRatio").key(resource.name()), "must be 1 or more"))
            }
            None => Ok(()),
        }
    }

    fn check_pod(&self, pod: &Pod, cx: &Context, notes: &mut Notes) {
        let before = notes.diagnostics.len();
        let origins = LazyCell::new(|| Origins::read(cx));
        for (slot, container) in pod.containers().filter(|(_, container)| !cx.subject.will_complete(container)) {
            for resource in &self.required {
                let is_limited =
                    |resources: &Resources| resources.limit(resource.name()).is_some_and(Quantity::is_positive);
                if !is_limited(&container.resources) && !is_limited(&pod.spec.resources) {
                    self.report_missing(slot, container, *resource, origins.of(container), cx, notes);
                }
            }
            self.check_amounts(&container.resources, &|| (slot.path(), container.title()), notes);
        }
        self.check_amounts(&pod.spec.resources, &|| (Path::of("spec"), "the pod".to_owned()), notes);
        if cx.subject.form != Form::Admitted {
            for finding in &mut notes.diagnostics[before..] {
                finding.unless_stale([Kind::LimitRange.all()]);
            }
        }
    }
}

impl ResourceLimits {
    pub fn required(&self) -> impl Iterator<Item = Resource> {
        self.required.iter().copied()
    }

    /// The smallest request that `maxRatio` allows beside a `limit` over `ratioAbove`. A size is rounded up.
    pub fn least_request(&self, resource: Resource, limit: Quantity) -> Option<Quantity> {
        let least = limit.over(*self.max_ratio.get(&resource)?);
        Some(if resource == Resource::Cpu { least } else { least.round_up() })
    }

    /// The largest limit that `maxRatio` allows beside `request`.
    pub fn ceiling(&self, resource: Resource, request: Quantity) -> Option<Quantity> {
        let free = self.ratio_above.get(&resource).copied().unwrap_or_default();
        Some(request.times(*self.max_ratio.get(&resource)?).max(free))
    }

    /// The limit to advise for a container that has none.
    fn limit_for(&self, resources: &Resources, resource: Resource, cx: &Context) -> String {
        let name = resource.name();
        let cap = cx.rules.shared.pod_size.if_on().and_then(|rule| rule.cap(&cx.subject, resource));
        let usual = cap.into_iter().fold(usual_limit(resource), Quantity::min);
        match resources.request(name).filter(|request| request.is_positive()) {
            Some(request) if resource == Resource::Memory && memory_without_unit(resources).is_some() => {
                format!("resources.limits.{name}: {}", intended_memory(request, resources))
            }
            Some(request) if request >= least_limit(resource) => {
                format!("resources.limits.{name}: {request} (its request)")
            }
            Some(request) => {
                let limit = if has_device(resources) { usual } else { least_limit(resource) };
                match self.least_request(resource, limit).filter(|_| self.ceiling(resource, request) < Some(limit)) {
                    Some(least) => format!("resources.limits.{name}: {limit}, and raise the request to {least}"),
                    None => format!("resources.limits.{name}, such as {limit}"),
                }
            }
            None => format!("resources.limits.{name}, such as {usual}"),
        }
    }

    fn report_missing(
        &self,
        slot: Slot,
        container: &Container,
        resource: Resource,
        origin: Origin,
        cx: &Context,
        notes: &mut Notes,
    ) {
        let (title, name, fix) =
            (container.title(), resource.name(), self.limit_for(&container.resources, resource, cx));
        let (problem, advice) = match container.resources.limit(name) {
            Some(_) => (format!("{title} has a {name} limit of 0, which is no limit"), format!("Set {fix}.")),
            None => (format!("{title} has no {name} limit"), format!("Add {fix}.")),
        };
        let advice = match origin {
            Origin::User => advice,
            Origin::Webhook => "A webhook added this container. Set the limit in its settings.".to_owned(),
            Origin::Operator => {
                format!(
                    "{advice} If an operator added this container, set the limit there, or ask an admin to list it under helper-limits."
                )
            }
        };
        notes.report(slot.path(), problem, advice).identified_by(format!("{title} {name}"));
    }

    fn check_amounts(&self, resources: &Resources, owner: &dyn Fn() -> (Path, String), notes: &mut Notes) {
        if let Some((side, amount)) = memory_without_unit(resources) {
            let (path, title) = owner();
            let meant = intended_memory(amount, resources);
            let unit = if amount.is_whole() { "is in bytes" } else { "is in thousandths of a byte" };
            let problem = format!("{title} has memory: {amount}, which {unit}");
            notes
                .report(path.key("resources").key(side).key(MEMORY), problem, format!("Write {meant}."))
                .identified_by(format!("{title} unit"));
            return;
        }
        for (resource, ratio) in &self.max_ratio {
            let name = resource.name();
            let (Some(limit), Some(request)) = (resources.limit(name), resources.request(name)) else { continue };
            let Some(ceiling) = self.ceiling(*resource, request).filter(|ceiling| limit > *ceiling) else { continue };
            let (path, title) = owner();
            let least = self.least_request(*resource, limit).unwrap_or(limit);
            let lower = match ceiling.floor_for(name).round_down() {
                lower if lower >= least_limit(*resource) => format!(", or lower the limit to {lower}"),
                _ => String::new(),
            };
            let ratio = ratio.as_decimal();
            let problem = format!("{title} has a {name} limit of {limit}, over {ratio} times its request of {request}");
            let advice = format!("Raise the request to {least}{lower}.");
            let finding = notes.report(path.key("resources").key("limits").key(name), problem, advice);
            finding.identified_by(format!("{title} {name} ratio")).measuring(limit.over(request));
        }
    }
}

/// A request is often far below what a program needs to start, so no smaller limit than this is advised.
fn least_limit(resource: Resource) -> Quantity {
    let text = if resource == Resource::Cpu { "500m" } else { "512Mi" };
    text.parse().expect("a valid quantity")
}

fn usual_limit(resource: Resource) -> Quantity {
    let text = if resource == Resource::Cpu { "2" } else { "8Gi" };
    text.parse().expect("a valid quantity")
}

fn has_device(resources: &Resources) -> bool {
    resources.asked().any(|(name, _)| is_extended_resource(name))
}

/// No container starts in under 1Mi. A tiny request does work, so only one that is plainly a lost unit counts.
fn memory_without_unit(resources: &Resources) -> Option<(&'static str, Quantity)> {
    let below = |amount: &Quantity, bytes: i64| {
        amount.is_positive() && *amount < Quantity::whole(bytes) && !amount.has_binary_suffix()
    };
    let limit = resources.limit(MEMORY).filter(|limit| below(limit, 1 << 20));
    let request = resources.request(MEMORY).filter(|request| below(request, 1000) && *request != Quantity::ONE);
    limit.map(|limit| ("limits", limit)).or(request.map(|request| ("requests", request)))
}

/// A small number means Gi, with or without an `m`. The API server has already turned `2000m` into `2`.
fn intended_memory(written: Quantity, resources: &Resources) -> String {
    let number = if written.is_whole() { written } else { written.times(Quantity::whole(1000)) };
    // Small helpers do run in 64Mi, and nothing that uses a GPU does.
    let least_mebibytes = if written.is_whole() || has_device(resources) { 256 } else { 32 };
    format!("{}{}", number.as_decimal(), if number < Quantity::whole(least_mebibytes) { "Gi" } else { "Mi" })
}
