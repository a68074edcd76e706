//! The rules that a site writes in CEL. They run after the built-in rules, and like them.

mod additions;
mod catalog;
mod check;
mod classes;
mod definition;
mod future_pod;
mod identity;
mod ids;
mod restore;
mod state;
mod validation;
mod values;
mod variables;
mod workload_json;

use std::sync::Arc;

use schemars::JsonSchema;

pub use catalog::{Catalog, entries};
pub use definition::Definition;
pub use ids::{PATTERN, PREFIX};
pub use restore::{ADDED_ANNOTATION, restore};
pub use state::{ObjectState, PodState};
pub use values::UNKNOWN_USER;

use super::{Concern, Context, Descriptor, Form, Grant, Mode, Notes, Rule, Weight};
use crate::cel::EvalError;
use crate::model::{Path, Pod, Workload};
use additions::Additions;
use values::Values;

/// What all site rules share. Each gets a copy with its own id.
pub static RULE: Descriptor = Descriptor {
    id: "site-*",
    default_mode: Mode::Enforce,
    concern: Concern::Permission,
    warns_for_controllers: false,
    manual: include_str!("site.md"),
    read: |settings| Ok(Arc::new(SiteRule::new(&RULE, Definition::read(settings)?.into(), RULE.default_mode, 0))),
    restore: |_| {},
    schema: definition::Settings::json_schema,
};

pub struct SiteRule {
    pub descriptor: &'static Descriptor,
    definition: Arc<Definition>,
    /// Among the site rules of its set.
    position: usize,
    can_deny: bool,
}

impl SiteRule {
    /// Call it only for a policy that is in use, since the id is kept until the program ends.
    pub fn named(id: &str, definition: Arc<Definition>, wanted_mode: Mode, position: usize) -> Self {
        Self::new(ids::descriptor(id, &definition), definition, wanted_mode, position)
    }

    fn new(descriptor: &'static Descriptor, definition: Arc<Definition>, mode: Mode, position: usize) -> Self {
        Self { descriptor, can_deny: mode == Mode::Enforce && definition.require.is_some(), definition, position }
    }

    pub fn reads_pod_json(&self) -> bool {
        self.definition.reads_pod_json
    }

    /// Its additions, if they change which nodes a pod can use.
    fn placing_additions(&self) -> Option<&Additions> {
        self.definition.add.as_ref().filter(|add| add.places_pods())
    }

    fn was_applied(&self, pod: &Pod) -> bool {
        pod.metadata.has_applied(self.descriptor.id)
    }

    /// Evaluates `when`, and remembers a match for [`Rule::grants`].
    fn applies(&self, pod: &Pod, cx: &Context) -> Result<bool, EvalError> {
        let applies = self.evaluate(self.definition.when.as_ref(), PodState::before_additions(pod, cx), cx);
        if self.placing_additions().is_some() && (applies == Ok(true) || self.applied_before_its_additions(pod, cx)) {
            cx.history.site.note_match(self);
        }
        applies
    }

    /// What was added in /mutate may have made the condition false, so this asks again without it. A forged annotation
    /// gains nothing: a user who leaves those entries out gets them added.
    fn applied_before_its_additions(&self, pod: &Pod, cx: &Context) -> bool {
        let is_patched = cx.subject.form == Form::Admitted && self.was_applied(pod);
        let Some(when) = self.definition.when.as_ref().filter(|_| is_patched) else { return false };
        let mut before = super::Draft::trial(pod, cx);
        let applied = cx.rules.site.iter().filter(|rule| rule.was_applied(pod));
        applied.filter_map(|rule| rule.definition.add.as_ref()).for_each(|add| add.remove_from(before.pod.to_mut()));
        self.evaluate(Some(when), &Values::new(Some(&before.pod), &[when], true, &before.context(cx)), cx) == Ok(true)
    }
}

impl Rule for SiteRule {
    fn mutate(&self, pod: &Pod, cx: &Context, notes: &mut Notes) {
        let Some(add) = &self.definition.add else { return };
        let values = PodState::before_additions(pod, cx);
        notes.stale_inputs.extend(values.missing_for(&self.definition, cx));
        match self.applies(pod, cx) {
            Ok(true) => add.mutate(pod, cx, notes),
            Ok(false) => {}
            Err(EvalError::Unknown(what)) => notes.unknown.extend(values::read_for(what, cx)),
            Err(error) => {
                let problem = format!("nothing is added, because this rule's condition failed: {error}");
                notes.report(Path::of("spec"), problem, "").weigh(Weight::Advice);
            }
        }
        if cx.subject.form != Form::Template {
            restore::record(pod, notes);
        }
    }

    fn recall(&self, pod: &Pod, cx: &Context) {
        if self.placing_additions().is_some() {
            _ = self.applies(pod, cx);
        }
    }

    fn check_pod(&self, pod: &Pod, cx: &Context, notes: &mut Notes) {
        self.check(Some(pod), cx, notes);
    }

    fn check_workload(&self, workload: &Workload, cx: &Context, notes: &mut Notes) {
        if workload.pod_sets.is_empty() {
            self.check(None, cx, notes);
        }
    }

    fn grants<'r>(&'r self, _pod: &Pod, cx: &Context<'r>) -> Vec<Grant<'r>> {
        let additions = self.placing_additions().filter(|_| cx.history.site.has_matched(self));
        additions.into_iter().flat_map(|add| &add.tolerations).map(Grant::Borrowed).collect()
    }
}

/// Takes out of the pod what the site rules that matched it have added to decide its nodes.
pub fn remove_placement(pod: &mut std::borrow::Cow<Pod>, cx: &Context) {
    let matched = cx.rules.site.iter().filter(|rule| cx.history.site.has_matched(rule));
    matched.filter_map(|rule| rule.placing_additions()).for_each(|add| add.remove_from(pod.to_mut()));
}
