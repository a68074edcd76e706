use super::*;
use crate::cluster::Labels;
use crate::model::Text;

fn parse(body: &str) -> Result<Policy, PolicyError> {
    Policy::parse(format!("apiVersion: gpuvet.io/v1\nkind: Policy\n{body}").as_bytes())
}

fn mode_at(policy: &Policy, rule: &str, tier: &str, now: &str) -> Mode {
    let labels = Labels::from(&[(Text::from("tier"), Text::from(tier))].into_iter().collect());
    let rules = policy.rules_for("team", Some(&labels), None, now.parse().unwrap());
    rules.active.iter().find(|active| active.descriptor.id == rule).map_or(Mode::Off, |active| active.mode)
}

fn mode(policy: &Policy, rule: &str, tier: &str) -> Mode {
    mode_at(policy, rule, tier, "2027-01-01T00:00:00Z")
}

#[test]
fn a_mistake_is_told_with_its_line_and_the_nearest_name() {
    for (body, expected) in [
        (
            "overrides: [{workloads: [], rules: {}}]",
            "line 3: overrides[0].workloads: list a workload, or leave this key out to cover them all",
        ),
        (
            "overrides: [{workloads: [{}], rules: {}}]",
            "line 3: overrides[0].workloads[0]: give a namespace, a kind or a name",
        ),
        (
            "overrides: [{workloads: [{name: a/b}], rules: {}}]",
            "line 3: overrides[0].workloads[0].name: write one name, in which * and ? may stand for a part",
        ),
        ("rule: {}", "line 3: rule: unknown key \"rule\". Did you mean \"rules\"?"),
        (
            "rules:\n  gpu-env: {}\n  resource-limit: {}",
            "line 5: rules.resource-limit: unknown rule \"resource-limit\". Did you mean \"resource-limits\"?",
        ),
        (
            "rules:\n  resource-limits:\n    maxratio: {}",
            "line 5: rules.resource-limits.maxratio: unknown key \"maxratio\". Did you mean \"maxRatio\"?",
        ),
        (
            "rules:\n  pod-claims:\n    mdoe: warn",
            "line 5: rules.pod-claims.mdoe: unknown key \"mdoe\". Did you mean \"mode\"?",
        ),
        (
            "rules:\n  pod-claims:\n    mode: enforced",
            "line 5: rules.pod-claims.mode: unknown value \"enforced\". Did you mean \"enforce\"?",
        ),
        ("rules:\n  pod-claims: warn", "line 4: rules.pod-claims: expected a map, such as {mode: warn}"),
        (
            "rules:\n  resource-limits:\n    required:\n    - cpu\n    - memroy",
            "line 7: rules.resource-limits.required[1]: unknown value \"memroy\". Did you mean \"memory\"?",
        ),
        (
            "rules:\n  pod-size:\n    bare: {memory: 32GB}",
            "line 5: rules.pod-size.bare.memory: \"32GB\" is not a quantity. Write 32Gi",
        ),
        (
            "rules:\n  resource-defaults:\n    base: {memory: 512m}",
            "line 5: rules.resource-defaults.base.memory: 512m is less than 1Mi",
        ),
        (
            "rules:\n  time-limit: {bare: 3600}",
            "line 4: rules.time-limit.bare: \"3600\" is not a duration such as 90m, 6h or 7d",
        ),
        (
            "rules:\n  arm64-toleration:\n    tolerations:\n    - {key: a, operator: Exists, value: b}",
            "line 6: rules.arm64-toleration.tolerations[0]: a toleration with operator Exists takes no value",
        ),
        (
            "overrides:\n- rules: {}\n- rules:\n    idle-jobs: null",
            "line 6: overrides[1].rules.idle-jobs: unknown rule",
        ),
        ("overrides:\n- rules: {}\n  until: next week", "line 5: overrides[0].until: \"next week\" is not a time"),
        (
            "exempt:\n  namespaces: [-gpu-operater]",
            "line 4: exempt.namespaces[0]: \"gpu-operater\" is not in the list, so it cannot be taken away. Did you mean \"-gpu-operator\"?",
        ),
        ("exempt: [kube-system]", "line 3: exempt"),
        ("rules: {}\nrules: {}", "line 4: rules is already set on line 3. Merge the two"),
        ("---\nrules: {}", "line 4: a second document starts here"),
        (
            "workloads:\n- {group: a.io, kind: A, resource: as, templates: ['spec..t']}",
            "line 4: workloads[0].templates[0]: \"spec..t\" is not a path",
        ),
    ] {
        let error = parse(body).err().unwrap_or_else(|| panic!("accepted: {body}")).to_string();
        assert!(error.starts_with(expected), "{error}");
    }
    assert!(Policy::parse(b"# all gone\n").err().unwrap().to_string().contains("the file is empty"));
}

#[test]
fn later_overrides_win_key_by_key_and_null_unsets() {
    let policy = parse(
        "rules:\n  time-limit: {mode: warn, bare: 1h}\noverrides:\n\
         - {namespaceSelector: {matchExpressions: [{key: tier, operator: In, values: [a, b, c]}]}, rules: {time-limit: {mode: audit}}}\n\
         - {namespaceSelector: {matchLabels: {tier: b}}, rules: {time-limit: {mode: null}}}\n\
         - {namespaceSelector: {matchLabels: {tier: c}}, rules: {time-limit: {bare: null}}}",
    )
    .unwrap();
    let modes = ["other", "a", "b", "c"].map(|tier| mode(&policy, "time-limit", tier));
    assert_eq!(modes, [Mode::Warn, Mode::Audit, Mode::Enforce, Mode::Off]);
}

#[test]
fn an_override_ends_at_its_time_however_a_tool_has_spelt_it() {
    for until in [
        "2027-03-01T00:00:00Z",
        "2027-03-01",
        "2027-03-01 00:00:00+00:00",
        "2027-03-01T00:00:00.000Z",
        "2027-03-01 01:00:00 +0100 CET",
        "2027-03-01 00:00:00.000000000 Z",
    ] {
        let policy = parse(&format!("overrides:\n- until: {until}\n  rules: {{pod-claims: {{mode: false}}}}")).unwrap();
        let modes = ["2027-02-28T23:59:59Z", "2027-03-01T00:00:00Z"].map(|now| mode_at(&policy, "pod-claims", "", now));
        assert_eq!(modes, [Mode::Off, Mode::Warn], "{until}");
    }
}

#[test]
fn max_mode_caps_overrides_too_and_raises_nothing() {
    let policy = parse("maxMode: warn\noverrides: [{rules: {pod-claims: {mode: enforce}}}]").unwrap();
    assert_eq!(["pod-claims", "cuda-without-gpu"].map(|rule| mode(&policy, rule, "")), [Mode::Warn, Mode::Audit]);
}

#[test]
fn three_lists_add_to_their_defaults_and_the_others_replace() {
    let policy =
        parse("exempt: {namespaces: [team-*, -gpu-operator]}\ngpus: {resources: [amd.com/gpu], slices: []}").unwrap();
    let exempt = ["team-1", "kube-system", "gpu-operator"].map(|name| policy.exempt_namespaces.matches(name));
    assert_eq!(exempt, [true, true, false]);
    assert_eq!(["amd.com/gpu", "nvidia.com/gpu"].map(|name| policy.gpus.is_gpu(name)), [true, false]);
}

#[test]
fn a_label_keeps_its_spelling() {
    let policy =
        parse("overrides: [{namespaceSelector: {matchLabels: {tier: 1.10}}, rules: {pod-claims: {mode: off}}}]")
            .unwrap();
    assert_eq!(["1.10", "1.1"].map(|tier| mode(&policy, "pod-claims", tier)), [Mode::Off, Mode::Warn]);
}

#[test]
fn every_policy_in_the_manual_loads() {
    let blocks: Vec<&str> = include_str!("../../docs/reference/policy.md").split("```yaml\n").skip(1).collect();
    assert!(blocks.len() > 3);
    for block in blocks.iter().map(|block| block.split("```").next().unwrap()) {
        let loaded = if block.contains("kind: Policy") { Policy::parse(block.as_bytes()) } else { parse(block) };
        assert!(loaded.is_ok(), "{:?} in\n{block}", loaded.err());
    }
}

fn problem(body: &str) -> Option<String> {
    parse(body).err().map(|error| error.problem)
}

#[test]
fn a_value_of_the_wrong_type_is_told_in_plain_words() {
    let min_gpus = |value: &str| format!("rules: {{large-job-toleration: {{minGpus: {value}}}}}");
    for (body, end) in [
        (min_gpus("'4'"), "minGpus: must be a whole number from 1 up, not the text \"4\". Write 4 without quotes"),
        (min_gpus("0"), "minGpus: must be a whole number from 1 up, not 0"),
        (min_gpus("1.5"), "minGpus: must be a whole number from 1 up, not 1.5"),
        (min_gpus("99999999999"), "minGpus: 99999999999 is too large"),
        ("helpUrl: 7".into(), "helpUrl: must be text, not 7. Put it in quotes"),
        ("controllers: a".into(), "controllers: must be a list, not the text \"a\". Put it in square brackets"),
        ("exempt: [kube-system]".into(), "exempt: must be a map, not a list"),
        ("workloads: [{group: a.io}]".into(), "workloads[0]: \"kind\" is missing"),
    ] {
        let problem = problem(&body).unwrap();
        assert!(problem.ends_with(end), "{problem}");
    }
}

/// Puts a value of each type into each setting of each rule.
#[test]
fn no_setting_is_refused_in_rusts_words() {
    const RUST_WORDS: [&str; 12] =
        ["invalid", "u32", "u64", "i64", "f64", "struct", "enum", "variant", "sequence", "nonzero", "field `", "tuple"];
    let mut refusals = 0;
    for rule in crate::rules::ALL.iter() {
        let schema = (rule.schema)(&mut schemars::SchemaGenerator::default()).to_value();
        for key in
            schema["properties"].as_object().into_iter().flat_map(|map| map.keys()).map(|it| &**it).chain(["mode"])
        {
            for value in ["x", "-1", "0.5", "true", "[]", "[1]", "[[]]", "[{}]", "{}", "{cpu: []}", "{a: x}"] {
                let Some(problem) = problem(&format!("rules: {{{}: {{{key}: {value}}}}}", rule.id)) else {
                    continue;
                };
                assert!(!RUST_WORDS.iter().any(|word| problem.contains(word)), "{problem}");
                refusals += 1;
            }
        }
    }
    assert!(refusals > 200);
}
