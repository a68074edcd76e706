//! Tells that a command does nothing but wait. What it cannot read counts as work.

use crate::model::shell::{program, statements};

#[derive(Debug, PartialEq, Eq)]
pub enum Idleness {
    OnlySleeps,
    EndsAsleep,
}

pub fn idleness(command: &[&str]) -> Option<Idleness> {
    let statements = statements(command);
    let words: Vec<Vec<&str>> = statements.iter().map(|statement| statement.words().collect()).collect();
    let waits = |words: &[&str]| sleep_seconds(words).is_some();
    if words.iter().any(|words| waits(words)) && words.iter().all(|words| waits(words) || is_trivial(words)) {
        return Some(Idleness::OnlySleeps);
    }
    statements.last().filter(|last| !last.is_fallback && !last.is_detached)?;
    let ends_asleep = match words.as_slice() {
        [.., last] if *last == ["done"] => {
            let start = words.iter().rposition(|words| is_endless_loop(words))?;
            words[start..].iter().all(|words| waits(words) || is_trivial(words))
        }
        [.., last] => sleep_seconds(last).is_some_and(|seconds| seconds >= 86_400.0),
        [] => false,
    };
    ends_asleep.then_some(Idleness::EndsAsleep)
}

/// How long a command waits, if that is all it does.
fn sleep_seconds(words: &[&str]) -> Option<f64> {
    let (first, rest) = words.split_first()?;
    match (program(first), rest) {
        ("exec" | "do", rest) if rest.len() <= 4 => sleep_seconds(rest),
        ("sleep", [time]) => {
            let units = [('s', 1.0), ('m', 60.0), ('h', 3600.0), ('d', 86_400.0)];
            let with_unit = units.iter().find_map(|(suffix, unit)| Some((time.strip_suffix(*suffix)?, *unit)));
            let (number, unit) = with_unit.unwrap_or((time, 1.0));
            Some(number.parse::<f64>().map_or(0.0, |count| count * unit))
        }
        ("tail", ["-f" | "-F", "/dev/null"]) => Some(f64::INFINITY),
        _ => None,
    }
}

fn is_endless_loop(words: &[&str]) -> bool {
    matches!(words, ["while", "true" | ":"] | ["while", "[", "1" | "true", "]"] | ["until", "false"])
}

fn is_trivial(words: &[&str]) -> bool {
    let words = words.strip_prefix(&["do"]).unwrap_or(words);
    let runs_nothing = !words.iter().any(|word| word.contains("$(") || word.contains('`'));
    is_endless_loop(words)
        || runs_nothing
            && matches!(words, [] | ["done" | "wait" | ":" | "true" | "date"] | ["echo" | "set" | "trap", ..])
}

#[cfg(test)]
mod tests {
    use super::Idleness::{EndsAsleep, OnlySleeps};
    use super::*;

    #[test]
    fn scripts_are_idle_only_when_they_plainly_wait() {
        for (script, expected) in [
            ("sleep infinity", Some(OnlySleeps)),
            ("echo ready; sleep 3600", Some(OnlySleeps)),
            ("while true; do sleep 30; done;", Some(OnlySleeps)),
            ("trap : TERM INT; sleep infinity & wait", Some(OnlySleeps)),
            ("python train.py && exec /bin/sleep inf # keep it", Some(EndsAsleep)),
            ("python train.py > log 2>&1\ntail -f /dev/null\n", Some(EndsAsleep)),
            ("pip install x\nwhile :\ndo\n  sleep 1\ndone", Some(EndsAsleep)),
            ("python train.py; sleep 365d", Some(EndsAsleep)),
            ("sleep 5 && python train.py", None),
            ("python train.py; sleep 60", None),
            ("python train.py || sleep infinity", None),
            ("python train.py; echo 'then; sleep infinity'", None),
            ("while true; do python step.py; sleep 1; done", None),
            ("echo $(python train.py); sleep 1", None),
            ("python train.py # ; sleep infinity", None),
            ("echo 'unclosed", None),
            ("", None),
        ] {
            assert_eq!(idleness(&["/bin/bash", "-lc", "--", script]), expected, "{script}");
        }
    }

    #[test]
    fn a_command_needs_no_shell() {
        assert_eq!(idleness(&["sleep", "infinity"]), Some(OnlySleeps));
        assert_eq!(idleness(&["python", "-c", "sleep infinity"]), None);
        assert_eq!(idleness(&[]), None);
    }
}
