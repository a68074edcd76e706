use super::*;

/// `tests/e2e` gives the same lines to a real API server.
const EXPRESSIONS: &str = include_str!("../../tests/fixtures/cel/expressions.txt");
const POD: &str = include_str!("../../tests/fixtures/cel/pod.json");
const ADMISSION: Environment = Environment { variables: &[("object", Type::Dyn)], bind: false };
const SELECTOR: Environment = Environment { variables: &[("device", Type::Dyn)], bind: true };

fn recorded() -> impl Iterator<Item = (&'static str, &'static str)> {
    EXPRESSIONS.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split_once(' '))
}

/// A line of the file, with its variables.
fn compile(line: &str) -> Result<Program, CompileError> {
    let (mut composition, mut parts) = (Composition::default(), Vec::from_iter(line.trim().split(" ;; ")));
    let source = parts.pop().unwrap_or_default();
    for variable in parts {
        let (name, source) = variable.split_once(" := ").unwrap_or_default();
        composition.add(name, source, &ADMISSION)?;
    }
    composition.compile(source, &ADMISSION, &Type::Bool)
}

fn pod() -> Value<'static> {
    Selected::ALL.copy_from(&mut serde_json::Deserializer::from_str(POD)).unwrap()
}

fn select(source: &str) -> Result<bool, EvalError> {
    let attributes = Value::map([("product", "A100".into()), ("driver", Value::semver("570.86.15").unwrap())]);
    let device = Value::map([
        ("driver", "gpu.example.com".into()),
        ("attributes", Value::map_with_empty_default([("gpu.example.com", attributes)])),
        ("capacity", Value::map([("memory", Value::quantity("80Gi").unwrap())])),
    ]);
    Program::compile(source, &SELECTOR).unwrap().evaluate(&[device], &mut Budget::new(100_000))
}

fn refusal(source: &str) -> CompileError {
    Program::compile(source, &SELECTOR).expect_err(source)
}

#[test]
fn expressions_mean_what_they_mean_in_kubernetes() {
    let pod = pod();
    let outcome = |source| match compile(source) {
        Err(error) => format!("refused: {error}"),
        Ok(program) => match program.evaluate(std::slice::from_ref(&pod), &mut Budget::new(100_000)) {
            Ok(value) => value.to_string(),
            Err(EvalError::Failed(cause)) => format!("error: {cause}"),
            Err(other) => format!("unknown: {other}"),
        },
    };
    let wrong = recorded().filter(|(expected, source)| !outcome(source).starts_with(expected));
    let wrong: Vec<String> =
        wrong.map(|(expected, source)| format!("{expected} {source}: {}", outcome(source))).collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

fn part_read_by(program: &Program) -> Value<'static> {
    Selection::of(&["object"], &[program]).root().copy_from(&mut serde_json::Deserializer::from_str(POD)).unwrap()
}

fn result_with_all_or_part(source: &str) -> Result<bool, EvalError> {
    let program = compile(source).expect(source);
    let [whole, part] = [pod(), part_read_by(&program)].map(|pod| program.evaluate(&[pod], &mut Budget::new(100_000)));
    assert_eq!(whole, part, "{source}");
    whole
}

#[test]
fn what_is_not_selected_changes_no_result() {
    for (_, source) in recorded().filter(|(outcome, _)| *outcome != "refused") {
        drop(result_with_all_or_part(source));
    }
}

#[test]
fn what_is_not_selected_changes_no_result_of_random_loops() {
    fn condition(random: &mut fastrand::Rng, depth: usize) -> String {
        let path = |random: &mut fastrand::Rng| {
            let of_object =
                ["spec.containers", "spec.?initContainers", "metadata.labels", "spec", "spec.containers[0].env"];
            let of_item = ["", ".name", ".?env", ".args", ".resources", ".resources.?limits", ".?value", "[0]"];
            match random.usize(..=2 * depth) {
                0 => format!("object.{}", random.choice(of_object).unwrap()),
                _ => format!("v{}{}", random.usize(..depth), random.choice(of_item).unwrap()),
            }
        };
        let [a, b] = [(); 2].map(|()| format!("{}.orValue([])", path(random)));
        if depth == 3 || depth > 0 && random.bool() {
            let leaves = [format!("size({a}) > 1"), format!("{a} == {b}"), format!("has({a}.name)"), "true".to_owned()];
            return random.choice(leaves).unwrap();
        }
        let range = random
            .choice([
                a.clone(),
                a.clone(),
                format!("({a} + {b})"),
                format!("({a} + {b}{})", format!(" + {a}").repeat(3)),
            ])
            .unwrap();
        let (item, body) = (format!("v{depth}"), condition(random, depth + 1));
        let loops = [
            format!("all({item}, {body})"),
            format!("exists(key, {item}, {body})"),
            format!("exists_one({item}, {body})"),
            format!("filter({item}, {body}) == {a}"),
            format!("map({item}, {body}).size() == 2"),
        ];
        format!("{range}.{}", random.choice(loops).unwrap())
    }
    let mut random = fastrand::Rng::with_seed(15);
    let results: Vec<_> = (0..3000).map(|_| result_with_all_or_part(&condition(&mut random, 0)).ok()).collect();
    for expected in [Some(true), Some(false), None] {
        assert!(results.iter().filter(|result| **result == expected).count() > 200, "few gave {expected:?}");
    }
}

#[test]
fn a_loop_selects_only_what_it_reads_of_each_item() {
    let source = "(object.spec.containers + object.spec.?initContainers.orValue([]))
        .all(c, c.name != '' && c.?env.orValue([]).all(i, e, has(e.value)))";
    let containers = serde_json::json!([{"name": "main", "env": [{"value": "1"}, {}]}, {"name": "log"}]);
    let expected = Value::of_json(&serde_json::json!({"spec": {"containers": containers}})).unwrap();
    let part = part_read_by(&Program::compile(source, &ADMISSION).unwrap());
    assert_eq!(part.equals(&expected, &mut Budget::new(1000)), Ok(true), "{part:?}");
}

#[test]
fn nested_loops_do_not_multiply_paths() {
    let each = "(x.a + x.b + x.c + x.d).all(x, ";
    let program = Program::compile(&format!("device.all(x, {}x{})", each.repeat(20), ")".repeat(20)), &SELECTOR);
    assert_eq!(program.unwrap().reads().count(), 16);
}

#[test]
fn a_chain_of_variables_multiplies_no_work_and_has_a_limited_depth() {
    let chain = |first: &str, length: usize, operator: &str, last: &str| {
        let links = (0..length).map(|at| format!("v{} := variables.v{at} {operator} variables.v{at} ;; ", at + 1));
        compile(&format!("v0 := {first} ;; {}variables.v{length}{last}", String::from_iter(links)))
    };
    let result = |program: Program| program.evaluate(&[pod()], &mut Budget::new(1000));
    assert_eq!(result(chain("object.kind == 'Pod'", 28, "&&", "").unwrap()), Ok(true));
    let doubled = chain("object.spec.containers", 28, "+", ".all(c, has(c.name))").unwrap();
    assert_eq!(doubled.reads().count(), 1);
    assert_eq!(result(doubled), Err(EvalError::OverBudget));
    assert_eq!(chain("true", 40, "&&", "").unwrap_err().to_string(), "the expression is nested too deeply");
}

#[test]
fn a_variable_cannot_have_a_reserved_name() {
    let is_allowed = |name| Composition::default().add(name, "1", &ADMISSION).is_ok();
    let reserved = "as break const continue else false for function if import in let loop namespace null package \
        return true var void while";
    for name in reserved.split(' ').chain(["", "1a", "a-b", "a b", "`a`", "é"]) {
        assert!(!is_allowed(name), "{name}");
    }
    assert!(["b", "r", "br", "_1", "inner", "True"].into_iter().all(is_allowed));
}

#[test]
fn every_function_is_compared_with_kubernetes() {
    for name in functions::names() {
        let used = |(outcome, source): (&str, &str)| outcome == "true" && source.contains(&format!("{name}("));
        assert!(recorded().any(used), "{name}");
    }
}

#[test]
fn a_device_selector_has_bind_and_empty_domains() {
    let source = "cel.bind(gpu, device.attributes['gpu.example.com'],
        gpu.product == 'A100' && gpu.driver.isGreaterThan(semver('550.0.0')))";
    assert_eq!(select(source), Ok(true));
    assert_eq!(select("device.capacity.memory.compareTo(quantity('40Gi')) >= 0"), Ok(true));
    assert_eq!(select("has(device.attributes['other'].product) || 'other' in device.attributes"), Ok(false));
    assert_eq!(select("device.attributes['other'].product == ''"), Err(EvalError::failed("no such key: \"product\"")));
    assert_eq!(select("cel.bind(unused, device.absent, true)"), Ok(true));
}

#[test]
fn what_kubernetes_may_know_is_not_called_a_failure() {
    for source in ["url('a').getHost() == ''", "b'a' == b'a'", "'a'.matches(r'\\pL')", "'a'.indexOf('a', 0) == 0"] {
        assert!(refusal(source).to_string().contains("not supported"), "{source}");
    }
    assert!(matches!(select("device.absent || quantity('100E').isInteger()"), Err(EvalError::Unsupported(_))));
    assert_eq!(refusal("devise.driver == ''").to_string(), "unknown variable \"devise\". Did you mean device?");
    assert!(refusal("1 +").to_string().starts_with("syntax error"));
}

#[test]
fn paths_are_followed_through_bind() {
    let source = "cel.bind(gpu, device.attributes['d'], has(gpu.a) && gpu.?b.c.orValue(1) == 1)
        && device.capacity[device.driver].x.all(gpu, gpu.z)";
    let program = Program::compile(source, &SELECTOR).unwrap();
    let reads: Vec<String> = program.reads().map(|path| Vec::from_iter(path).join("/")).collect();
    assert_eq!(reads, ["device/attributes/d/a", "device/attributes/d/b/c", "device/capacity", "device/driver"]);
    assert!(program.may_read(&["device", "attributes", "d", "b"]) && program.may_read(&["device", "capacity", "any"]));
    assert!(!program.may_read(&["device", "attributes", "d", "z"]));
}

#[test]
fn work_and_memory_end_with_the_budget() {
    let doubled = |first: &str, step: &str, last: &str| {
        format!("cel.bind(x, {first}, {}{last}{})", format!("cel.bind(x, {step}, ").repeat(25), ")".repeat(25))
    };
    let nested = |body: &str| format!("{}{body}{}", "[1, 2, 3, 4, 5, 6].all(i, ".repeat(20), ")".repeat(20));
    for source in [
        doubled("'ab'", "x + x + x + x", "x == ''"),
        doubled("[1]", "x + x + x + x", "x == []"),
        doubled("[1]", "[x, x, x, x]", "x == x"),
        doubled("{'a': 1}", "{'a': x, 'b': x, 'c': x}", "x == x"),
        doubled("'ab'", "x.replace('', x)", "x == ''"),
        doubled("'ab'", "x.split('').join(x)", "x == ''"),
        format!("'{}'.findAll('a*b|a').size() == 0", "a".repeat(5000)),
        nested("true"),
        nested("device.absent"),
        nested("'a'.matches(device.driver) || true"),
    ] {
        assert_eq!(select(&format!("{source} || true")), Err(EvalError::OverBudget), "{source}");
    }
}

#[test]
fn no_depth_overflows_half_of_a_threads_stack() {
    let shapes = [
        ("(", "true", ")"),
        ("[", "1", "]"),
        ("{1: ", "1", "}"),
        ("dyn(", "1", ")"),
        ("", "device", ".a"),
        ("", "device", "[0]"),
        ("", "''", ".trim()"),
        ("", "[1]", ".map(x, true, [[[x]]])"),
        ("", "1", " + 1"),
        ("-(", "device", ")"),
        ("false ? true : ", "true", ""),
        ("false || true && 1 == 1 + 1 * dyn(", "1", ")"),
        ("[1].all(x, ", "true", ")"),
    ];
    let test = move || {
        for (before, middle, after) in shapes {
            for times in (1..140).chain([400, 10_000 / (before.len() + after.len()) - 9]) {
                let source = format!("dyn({}{middle}{}) == 1", before.repeat(times), after.repeat(times));
                match Program::compile(&source, &SELECTOR) {
                    Ok(program) => drop(program.evaluate(&[Value::Null], &mut Budget::new(100_000))),
                    // Only the messages about a limit start like this.
                    Err(error) => assert!(error.to_string().starts_with("the expression "), "{source}: {error}"),
                }
            }
        }
    };
    std::thread::Builder::new().stack_size(1 << 20).spawn(test).unwrap().join().unwrap();
    assert_eq!(select(&["device.driver == 'a'"; 400].join(" || ")), Ok(false));
    assert_eq!(refusal(&" ".repeat(20_000)).to_string(), "the expression is longer than 10240 bytes");
}

#[test]
fn damaged_expressions_never_panic() {
    let mut random = fastrand::Rng::with_seed(15);
    let sources: Vec<Vec<char>> = recorded().map(|(_, source)| source.chars().collect()).collect();
    let variables = [pod()];
    let mut compiled = 0;
    for _ in 0..10_000 {
        let (mut source, other) = (random.choice(&sources).unwrap().clone(), random.choice(&sources).unwrap());
        let (at, from) = (random.usize(..source.len()), random.usize(..other.len()));
        let removed = at..source.len().min(at + random.usize(..4));
        source.splice(removed, other[from..].iter().copied().take(random.usize(..4)));
        if let Ok(program) = compile(&String::from_iter(source)) {
            drop(program.evaluate(&variables, &mut Budget::new(10_000)));
            compiled += 1;
        }
    }
    assert!(compiled > 1000, "only {compiled} were evaluated");
}
