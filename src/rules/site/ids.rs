//! The ids of site rules. Findings and metrics hold an id as a `&'static str`, so each is kept until the program ends.

use parking_lot::Mutex;

use super::{Definition, RULE};
use crate::rules::{Concern, Descriptor};

pub const PREFIX: &str = "site-";
/// For the schema. An id is also the key of an audit annotation, which limits it to 63 characters.
pub const PATTERN: &str = "^site-[-a-z0-9]{0,57}[a-z0-9]$";
/// In one policy, with its overrides.
pub const MAX_RULES: usize = 100;
/// Over all the policies that one process has used.
const MAX_KEPT: usize = 1000;

static KEPT: Mutex<Descriptors> = Mutex::new(Descriptors(Vec::new()));

struct Descriptors(Vec<&'static Descriptor>);

pub fn descriptor(id: &str, rule: &Definition) -> &'static Descriptor {
    // Without the cluster's state, a rule that only adds is skipped.
    let concern = if rule.require.is_some() { Concern::Permission } else { Concern::Feasibility };
    KEPT.lock().get(id, concern)
}

impl Descriptors {
    /// When no more can be kept, a new rule still works, under the id that all share.
    fn get(&mut self, id: &str, concern: Concern) -> &'static Descriptor {
        match self.0.iter().find(|kept| kept.id == id && kept.concern == concern) {
            Some(kept) => kept,
            None if self.0.len() >= MAX_KEPT => &RULE,
            None => self.0.push_mut(Box::leak(Box::new(Descriptor { id: id.to_owned().leak(), concern, ..RULE }))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reloads_keep_each_id_once_and_only_so_many() {
        let mut kept = Descriptors(Vec::new());
        let mut get = |number: usize| kept.get(&format!("site-{number}"), Concern::Permission);
        let first = get(0);
        assert_eq!((0..MAX_KEPT + 10).filter(|number| get(*number).id == "site-*").count(), 10);
        assert!(std::ptr::eq(first, get(0)) && first.id == "site-0");
    }
}
