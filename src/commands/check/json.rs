//! The output of `check` as JSON. Results are written while the run goes on.

use std::cell::RefCell;

use serde::ser::{Serialize, SerializeMap, SerializeSeq, Serializer};

use super::run::Run;

pub struct Json<'r>(pub RefCell<&'r mut Run>);

struct Results<'j, 'r>(&'j Json<'r>);

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("results", &Results(self))?;
        let report = &self.0.borrow().report;
        map.serialize_entry("errors", &report.errors)?;
        map.serialize_entry("warnings", &report.warnings)?;
        map.serialize_entry("notes", &report.notes)?;
        map.end()
    }
}

impl Serialize for Results<'_, '_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut list = serializer.serialize_seq(None)?;
        self.0.0.borrow_mut().results(|result| result, |result| list.serialize_element(&result))?;
        list.end()
    }
}
