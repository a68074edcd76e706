//! Checks the files that are generated from the code. `GPUVET_UPDATE_GENERATED=1 cargo test --lib generated` writes them.

mod built_in_lists;
mod registrations;

use std::fmt::Write;
use std::path::Path;

use kube::CustomResourceExt;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::explain::manual::default_of;
use crate::cluster::GpuReservation;
use crate::inspect::pools::PoolStatus;
use crate::policy::PolicyFile;
use crate::rules;

fn check(file: &str, generated: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(file);
    if std::env::var_os("GPUVET_UPDATE_GENERATED").is_some() {
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, generated).unwrap();
    }
    let is_current = std::fs::read_to_string(&path).is_ok_and(|held| held == generated);
    assert!(is_current, "{file} is out of date: run GPUVET_UPDATE_GENERATED=1 cargo test --lib generated");
}

#[test]
fn the_reservation_crd() {
    let yaml = serde_saphyr::to_string(&serde_json::to_value(GpuReservation::crd()).unwrap()).unwrap();
    let yaml = format!("# Generated from src/cluster/kinds/reservation.rs.\n{yaml}");
    check("manifests/crd.yaml", &yaml);
    check("charts/gpuvet/files/crd.yaml", &yaml);
}

#[test]
fn the_pool_crd() {
    let mut status = SchemaSettings::openapi3().into_generator().into_root_schema_for::<PoolStatus>().to_value();
    json_patch::merge(&mut status, &json!({"$schema": null, "title": null}));
    let column = |(name, field): (&str, &str)| json!({"name": name, "type": status["properties"][field]["type"], "jsonPath": format!(".status.{field}")});
    let columns = [
        ("Product", "product"),
        ("Resource", "resource"),
        ("Memory", "memory"),
        ("Total", "total"),
        ("Free", "free"),
        ("Most-on-one-node", "mostFreeOnOneNode"),
        ("Waiting", "waiting"),
        ("Needs-reservation", "needsReservation"),
    ];
    let description = "The GPUs of one product that are requested in one way. gpuvet writes it.";
    let version = json!({
        "name": "v1", "served": true, "storage": true, "additionalPrinterColumns": columns.map(column),
        "schema": {"openAPIV3Schema": {"description": description, "type": "object", "properties": {"status": status}}},
    });
    let names = json!({"kind": "GpuPool", "plural": "gpupools", "singular": "gpupool"});
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "gpupools.gpuvet.io"},
        "spec": {"group": "gpuvet.io", "names": names, "scope": "Cluster", "versions": [version]},
    });
    let yaml = format!("# Generated from src/inspect/pools.rs.\n{}", serde_saphyr::to_string(&crd).unwrap());
    check("manifests/gpupool-crd.yaml", &yaml);
    check("charts/gpuvet/files/gpupool-crd.yaml", &yaml);
}

#[test]
fn the_policy_schema() {
    /// Any optional key may be `null`, which unsets it.
    fn allow_nulls(schema: &mut Value) {
        let required = schema.get("required").cloned().unwrap_or_default();
        let properties = schema.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten();
        for (_, property) in
            properties.filter(|(key, _)| !required.as_array().is_some_and(|names| names.contains(&key.as_str().into())))
        {
            if let Some(only @ Value::String(_)) = property.get_mut("type") {
                *only = Value::Array(vec![only.take(), "null".into()]);
                property.get_mut("enum").and_then(Value::as_array_mut).into_iter().for_each(|it| it.push(Value::Null));
            }
        }
        match schema {
            Value::Object(map) => map.values_mut().for_each(allow_nulls),
            Value::Array(items) => items.iter_mut().for_each(allow_nulls),
            _ => {}
        }
    }
    let mut schema = SchemaSettings::draft07().into_generator().into_root_schema_for::<PolicyFile>().to_value();
    allow_nulls(&mut schema);
    check("schemas/policy.schema.json", &format!("{schema:#}\n"));
}

#[test]
fn the_policy_test_schema() {
    let schema = SchemaSettings::draft07().into_generator().into_root_schema_for::<super::test::PolicyTest>();
    check("schemas/policy-test.schema.json", &format!("{:#}\n", schema.to_value()));
}

#[test]
fn the_rules_page() {
    let mut rules = [rules::ALL, &[&rules::site::RULE]].concat();
    rules.sort_by_key(|rule| rule.id);
    let mut page = String::from(
        "<!-- Generated from the .md files under src/rules. -->\n# Rules\n\n\
         `gpuvet explain RULE` prints the same text. [The policy](policy.md) sets each rule's mode; a rule that needs\n\
         settings does nothing without them, and is enforced once it has them.\n\n| Rule | Default | Does |\n|---|---|---|\n",
    );
    for rule in &rules {
        let anchor = rule.id.trim_end_matches('*');
        writeln!(page, "| [`{}`](#{anchor}) | {} | {} |", rule.id, default_of(rule), rule.summary()).unwrap();
    }
    for rule in &rules {
        write!(page, "\n## {}\n\n{}", rule.id.replace('*', "\\*"), rule.manual.replace("\n## ", "\n### ")).unwrap();
    }
    check("docs/reference/rules.md", &page);
}
