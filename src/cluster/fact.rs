//! What the objects of every kind have in common.

use std::fmt::{self, Write};

use serde::Deserialize;

use super::{Fact, Key, Kind, key_of};
use crate::model::wording::{clipped, one_line};
use crate::model::{Meta, Text, WithMetadata, without_position};

/// The part of any object that the facts here are read from.
#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a, Spec: Deserialize<'de> + Default, Status: Deserialize<'de> + Default"))]
pub(super) struct ObjectParts<'a, Spec, Status = serde::de::IgnoredAny> {
    pub metadata: Meta<'a>,
    #[serde(default)]
    pub spec: Spec,
    #[serde(default)]
    pub status: Status,
}

impl Fact {
    /// Facts that are over the size for their kind are unknown.
    pub fn read(kind: Kind, json: &str) -> serde_json::Result<(Key, Self)> {
        let ((key, fact), limit) = (Self::read_whole(kind, json)?, kind.api().max_fact_bytes);
        // Printing visits every string and item of a fact, so no kind or field can be left out of the count.
        if json.len() > limit && write!(Room(limit), "{fact:?}").is_err() {
            let cause = format!("the fields that gpuvet reads take over {} KiB", limit >> 10);
            return Ok((key, Self::Unknown(kind, cause.into())));
        }
        Ok((key, fact))
    }

    /// For an object that the API server has stored: whatever is wrong with it, it exists. It has no key if not even
    /// its name can be read.
    pub fn read_stored(kind: Kind, json: &str) -> (Option<Key>, Self) {
        match Self::read(kind, json) {
            Ok((key, fact)) => (Some(key), fact),
            Err(error) => {
                let cause = one_line(clipped(&without_position(&error), 200));
                (Names::of(json).map(Names::key), Self::Unknown(kind, cause.into()))
            }
        }
    }
}

/// The bytes that may still be written.
struct Room(usize);

impl Write for Room {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0 = self.0.checked_sub(text.len()).ok_or(fmt::Error)?;
        Ok(())
    }
}

impl Kind {
    pub fn key(self, namespace: &str, name: &str) -> Key {
        key_of(if self.is_namespaced() || self.api().only_object.is_some() { namespace } else { "" }, name)
    }
}

/// The namespace and name of a stored object, which can be read even where the rest cannot.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Names<'a> {
    pub namespace: Text<'a>,
    pub name: Text<'a>,
}

impl<'a> Names<'a> {
    pub fn of(json: &'a str) -> Option<Self> {
        serde_json::from_str(json).ok().map(|object: WithMetadata<Self>| object.metadata)
    }

    pub fn key(self) -> Key {
        key_of(&self.namespace, &self.name)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::cluster::{Cluster, Lookup};

    fn claim(name: &str, source: Value) -> String {
        let spec = json!({"resources": {"requests": {"storage": "1Gi"}}, "dataSourceRef": source});
        let metadata = json!({"namespace": "a", "name": name, "annotations": {"note": "x".repeat(9000)}});
        json!({"metadata": metadata, "spec": spec, "status": {"phase": "Pending"}}).to_string()
    }

    #[test]
    fn an_object_that_is_too_large_or_faulty_is_unknown_and_no_other_is() {
        let mut cluster = Cluster::default();
        let put = |cluster: &mut Cluster, json: &str| {
            let (key, fact) = Fact::read_stored(Kind::Claim, json);
            cluster.put(key.unwrap(), fact);
        };
        put(&mut cluster, &claim("good", json!({"name": "snapshot"})));
        put(&mut cluster, &claim("large", json!({"name": "snapshot"})));
        put(&mut cluster, &claim("large", json!({"name": "x".repeat(9000)})));
        put(&mut cluster, r#"{"metadata": {"namespace": "a", "name": "faulty"}, "spec": {"volumeName": 7}}"#);
        cluster.mark_complete(Kind::Claim);
        let look_up = |cluster: &Cluster| {
            ["a/good", "a/large", "a/faulty", "a/other"].map(|key| match cluster.claims.look_up(key) {
                Lookup::Found(_) => "found",
                Lookup::Unknown => "unknown",
                Lookup::Absent => "absent",
            })
        };
        assert_eq!(look_up(&cluster), ["found", "unknown", "unknown", "absent"]);
        let reads = [(Kind::Claim.named("large"), "a"), (Kind::Claim.named("larg"), "a")];
        let reads = reads.into_iter().chain([(Kind::Claim.all(), "a"), (Kind::Claim.all(), "b")]);
        let has_unknown = reads.map(|(read, namespace)| cluster.has_unknown_object_in(&read, namespace));
        assert_eq!(Vec::from_iter(has_unknown), [true, false, true, false]);

        put(&mut cluster, &claim("large", Value::Null));
        cluster.retain(Kind::Claim, |key| key != "a/faulty");
        assert_eq!(look_up(&cluster), ["found", "found", "absent", "absent"]);
    }

    #[test]
    fn no_kind_of_a_namespace_keeps_a_long_string_or_list() {
        let (long, many) = ("x".repeat(100_000), Vec::from_iter((0..20_000).map(|at| format!("n{at}"))));
        let amounts = |names: &[String]| Value::from_iter(names.iter().map(|name| (name.clone(), "1")));
        let requests = |names: &[String]| Value::from_iter(names.iter().map(|name| json!({"deviceClassName": name})));
        for names in [&[long.clone()][..], &many] {
            let devices = json!({"devices": {"requests": requests(names)}});
            for (kind, spec) in [
                (Kind::Claim, json!({"volumeName": long})),
                (Kind::Claim, json!({"resources": {"requests": amounts(names)}})),
                (Kind::LimitRange, json!({"limits": [{"type": "Pod", "max": amounts(names)}]})),
                (Kind::ResourceQuota, json!({"scopes": names})),
                (Kind::LocalQueue, json!({"clusterQueue": long})),
                (Kind::ResourceClaimTemplate, json!({"spec": devices})),
                (Kind::ResourceClaim, devices),
            ] {
                let object = json!({"metadata": {"name": "n"}, "spec": spec, "status": {"phase": "Pending"}});
                assert!(matches!(Fact::read(kind, &object.to_string()).unwrap().1, Fact::Unknown(..)), "{kind:?}");
            }
        }
        // A kind that is added has to choose its limit.
        let is_small = |kind: Kind| kind.api().max_fact_bytes <= 32 << 10;
        assert!(Kind::ALL.into_iter().filter(|kind| kind.is_namespaced()).all(is_small));
    }
}
