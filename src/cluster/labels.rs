//! Labels that share their strings: thousands of nodes carry the same hundred.

use internment::ArcIntern;

use crate::model::{Pairs, Text};

pub type Name = ArcIntern<str>;

/// Each label is shared as a pair, which takes a quarter of the room of two names.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Labels(Box<[ArcIntern<(Name, Name)>]>);

impl Labels {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.binary_search_by(|label| (*label.0).cmp(key)).ok().map(|at| &*self.0[at].1)
    }

    pub fn entries(&self) -> impl Iterator<Item = &(Name, Name)> {
        self.0.iter().map(|label| &**label)
    }
}

impl From<&Pairs<'_, Text<'_>>> for Labels {
    fn from(labels: &Pairs<Text>) -> Self {
        Self(labels.iter().map(|(key, value)| ArcIntern::new((key.into(), value.as_str().into()))).collect())
    }
}
