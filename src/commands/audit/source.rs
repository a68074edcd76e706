//! Where the audited objects come from.

use crate::commands::shared::was_allowed;
use crate::inspect::audit::Objects;
use crate::model::names::resource_name;
use crate::sources::state::{Api, Dump, Scope};

pub struct ObjectSource<'a> {
    /// Without one, the objects are those of `dumps`.
    pub api: Option<&'a Api>,
    pub dumps: &'a [Dump],
    pub scope: &'a Scope,
}

impl ObjectSource<'_> {
    /// A dump without pods would otherwise read as a clean cluster.
    pub fn lack(&self) -> Option<String> {
        let has_pods = self.api.is_some() || self.dumps.iter().any(|dump| dump.items_of("", "Pod").next().is_some());
        (!has_pods).then(|| "The dump has no pods, so what is running was not audited.".to_owned())
    }
}

impl Objects for ObjectSource<'_> {
    fn each(&self, group: &str, kind: &str, plural: &str, mut visit: impl FnMut(&str, &str)) -> anyhow::Result<bool> {
        for dump in self.dumps {
            let items = dump.items_of(group, kind).filter(|item| self.scope.includes(&item.namespace));
            items.for_each(|item| visit(&item.api_version, dump.json(item)));
        }
        let listed = self.api.map_or(Ok(()), |api| api.list_resource(group, plural, self.scope, visit));
        was_allowed(listed, &resource_name(group, plural))
    }
}
