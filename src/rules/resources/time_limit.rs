use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::model::Pod;
use crate::rules::restore::Restore;
use crate::rules::settings::{self, PerClass, TimeSpan};
use crate::rules::{Author, Context, Descriptor, Edit, Mode, Notes, Rule};

pub static RULE: Descriptor = Descriptor::new::<TimeLimit>("time-limit", Mode::Enforce, include_str!("time_limit.md"));

// Serde cannot refuse unknown keys beside a flattened `PerClass`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct TimeLimit {
    /// For bare Pods and notebooks, in place of the limit for their class.
    interactive: Option<TimeSpan>,
    /// For Pods that no controller made.
    bare: Option<TimeSpan>,
    /// For Jobs, MPIJobs, RayClusters and the like.
    batch: Option<TimeSpan>,
    /// For Deployments, Notebooks and every other kind.
    service: Option<TimeSpan>,
    /// Whether pods without a GPU are spared.
    #[serde(default, deserialize_with = "settings::flag")]
    #[schemars(with = "bool")]
    gpus_only: bool,
}

impl TimeLimit {
    fn lifetimes(&self) -> PerClass<&TimeSpan> {
        let [interactive, bare, batch, service] =
            [&self.interactive, &self.bare, &self.batch, &self.service].map(Option::as_ref);
        PerClass { interactive, bare, batch, service }
    }

    pub fn lifetime(&self, pod: &Pod, cx: &Context) -> Option<&TimeSpan> {
        let is_spared = || self.gpus_only && cx.requests_no_gpu(pod) && !cx.whole_gpus(pod).is_positive();
        self.lifetimes().of(&cx.subject).copied().filter(|_| !is_spared())
    }
}

impl Rule for TimeLimit {
    fn is_configured(&self) -> bool {
        self.lifetimes().iter().next().is_some()
    }

    fn mutate(&self, pod: &Pod, cx: &Context, notes: &mut Notes) {
        let Some(TimeSpan { seconds, written }) = self.lifetime(pod, cx) else { return };
        let edit = Edit::SetDeadline { seconds: *seconds };
        match pod.spec.active_deadline_seconds {
            // `check` lists the change itself, and a warning there would fail `--deny-warnings` for every pod.
            None if cx.author == Author::User && !cx.is_file && !cx.is_update => {
                notes.rewrite(edit, format!("each pod like this is stopped after {written}"));
            }
            None => notes.add(edit),
            Some(asked) if asked > *seconds => notes.rewrite(edit, format!("a pod like this may run for {written}")),
            Some(_) => {}
        }
    }

    fn restore(pod: &mut Restore) {
        if let Some(limit) = pod.old_spec["activeDeadlineSeconds"].as_i64()
            && pod.spec.get("activeDeadlineSeconds").and_then(Value::as_i64).is_none_or(|asked| asked > limit)
        {
            pod.spec.insert("activeDeadlineSeconds".to_owned(), limit.into());
        }
    }
}
