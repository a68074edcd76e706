//! A cluster's state for one run of a command: from a file or from the API server, and how much of it is known.

mod api;
mod discovery;
mod dump;
mod live;
mod snapshot;

use std::cmp::Ordering;

pub use api::{Api, with_fields};
pub use discovery::Resource;
pub use dump::Dump;
pub use snapshot::Snapshot;

use crate::cluster::{Cluster, Fact, Key, Kind};
use crate::inspect::Coverage;
pub use crate::inspect::Scope;
use crate::model::wording::one_line;
use dump::Item;

const MAX_NOTES: usize = 10;

#[derive(Clone, Default)]
pub struct State {
    pub cluster: Cluster,
    pub coverage: Coverage,
    /// Why a kind or an object could not be read.
    pub notes: Vec<String>,
}

impl State {
    pub fn from_dumps(dumps: &[Dump]) -> anyhow::Result<Self> {
        let mut state = Self::default();
        for dump in dumps {
            for kind in Kind::ALL {
                let is_read =
                    |item: &&Item| kind.api().only_object.is_none_or(|only| only == (&item.namespace, &item.name));
                for item in dump.items_of(kind.group(), kind.name()).filter(is_read) {
                    let (key, fact) = match read_fact(kind, dump.json(item)) {
                        Ok((key, fact)) => (Some(key), fact),
                        // Whoever judges the pods of a dump reports one that is faulty.
                        Err(_) if kind == Kind::Pod => Fact::read_stored(kind, dump.json(item)),
                        Err(error) => {
                            let context = format!("{}: cannot read {} {:?}", dump.name, kind.name(), item.name);
                            return Err(anyhow::Error::msg(error).context(context));
                        }
                    };
                    state.put(key, fact);
                }
                for key in dump.traits.unknown.get(kind.name()).into_iter().flatten() {
                    state.put(Some(key.clone()), Fact::Unknown(kind, "the snapshot has only its name".into()));
                }
                if let Some(scope) = dump.scope_of(kind) {
                    state.coverage.add(kind, scope);
                } else if dump.traits.not_served.iter().any(|name| name == kind.name())
                    && state.cluster.count(kind) == 0
                {
                    state.cluster.mark_unavailable(kind);
                }
            }
            state.cluster.binds_by_attributes_class |= dump.traits.binds_by_attributes_class;
        }
        Ok(state.sealed())
    }

    /// The notes, to end a sentence about what is not known.
    pub fn reasons(&self) -> String {
        self.notes.iter().fold(".".to_owned(), |text, note| text + " " + note)
    }

    fn put(&mut self, key: Option<Key>, fact: Fact) {
        if let Fact::Unknown(kind, cause) = &fact {
            let name = one_line(key.as_deref().unwrap_or_default().to_owned());
            match self.notes.len().cmp(&MAX_NOTES) {
                Ordering::Less => self.notes.push(format!("{} {name} cannot be read: {cause}.", kind.name())),
                Ordering::Equal => self.notes.push("More objects cannot be read.".to_owned()),
                Ordering::Greater => {}
            }
        }
        if let Some(key) = key {
            self.cluster.put(key, fact);
        }
    }

    fn sealed(mut self) -> Self {
        let everywhere = self.coverage.0.iter().filter(|(_, scope)| **scope == Scope::Everywhere);
        everywhere.for_each(|(kind, _)| self.cluster.mark_complete(*kind));
        self
    }
}

/// The group and name of each kind of state.
pub fn kinds<'a>() -> impl Iterator<Item = (&'a str, &'a str)> + Clone {
    Kind::without_pods().into_iter().map(|kind| (kind.group(), kind.name()))
}

/// The kind of state that an object is, if any. A Pod or a ConfigMap among manifests is there to be judged.
pub fn kind_of(group: &str, kind: &str) -> Option<Kind> {
    let mut kinds = Kind::ALL.into_iter().filter(|known| !matches!(known, Kind::Pod | Kind::AutoscalerStatus));
    kinds.find(|known| known.group() == group && known.name() == kind)
}

/// As [`Fact::read`], for JSON that may have nulls. The error leaves out serde's position within the one object.
pub fn read_fact(kind: Kind, json: &str) -> Result<(Key, Fact), String> {
    let without_nulls = |_| {
        let mut value = serde_json::from_str(json)?;
        crate::model::drop_nulls(&mut value);
        Fact::read(kind, &value.to_string())
    };
    Fact::read(kind, json).or_else(without_nulls).map_err(|error| crate::model::without_position(&error))
}
