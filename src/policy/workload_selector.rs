//! An entry of an override's `workloads`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::read_each;
use crate::model::{Globs, Path, Word};
use crate::rules::SettingError;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "WorkloadSelector")]
pub struct WrittenSelector {
    /// A glob: any namespace unless set. Anyone who works there can use the name.
    namespace: Option<Word>,
    /// A glob, such as Deployment: any kind unless set.
    kind: Option<Word>,
    /// A glob: any name unless set.
    name: Option<Word>,
}

pub struct WorkloadSelector {
    pub namespace: Globs,
    kind: Globs,
    name: Globs,
}

impl WorkloadSelector {
    pub fn read_all(written: Vec<WrittenSelector>) -> Result<Vec<Self>, SettingError> {
        let path = Path::of("workloads");
        if written.is_empty() {
            return Err(SettingError::new(path, "list a workload, or leave this key out to cover them all"));
        }
        read_each(path, written, |WrittenSelector { namespace, kind, name }| {
            let fields = [namespace, kind, name];
            if fields.iter().all(Option::is_none) {
                return Err(SettingError::new(Path::default(), "give a namespace, a kind or a name"));
            }
            let is_wrong = |glob: &Word| glob.0.is_empty() || glob.0.contains(['/', ',', ' ']);
            if let Some(wrong) = fields.iter().position(|glob| glob.as_ref().is_some_and(is_wrong)) {
                let path = Path::of(["namespace", "kind", "name"][wrong]);
                return Err(SettingError::new(path, "write one name, in which * and ? may stand for a part"));
            }
            let [namespace, kind, name] = fields.map(|glob| Globs::from_iter([glob.as_ref().map_or("*", |it| &it.0)]));
            Ok(Self { namespace, kind, name })
        })
    }

    pub fn matches(&self, namespace: &str, kind: &str, name: &str) -> bool {
        self.namespace.matches(namespace) && self.kind.matches(kind) && self.name.matches(name)
    }

    /// The kind, if it is written without a wildcard.
    pub fn exact_kind(&self) -> Option<&str> {
        self.kind.prefixes().find(|kind| self.kind.names(kind))
    }
}
