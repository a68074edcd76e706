//! The programs that start a process for each GPU, and their options as a container's command gives them.

use super::shell::{self, Statement, program};
use super::{Container, ImageName, Text};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Launcher {
    Torchrun,
    Accelerate,
    Vllm,
    Sglang,
}

/// One start of a launcher.
pub struct Launch<'a> {
    pub launcher: Launcher,
    /// Each option as it is written, and its value if it has one.
    options: Vec<(&'a str, &'a str)>,
    /// A word such as `$ARGS` may hold more.
    pub has_unknown_options: bool,
}

/// What a container is sure to run.
#[derive(Default)]
pub struct Command<'a> {
    pub launches: Vec<Launch<'a>>,
    /// The variables that its script sets, with their values as written.
    pub variables: Vec<(&'a str, &'a str)>,
    /// Those that are not behind a condition.
    statements: &'a [Statement<'a>],
}

/// The options of torchrun and accelerate that take no value, and that often stand just before the script.
const SWITCHES: [&str; 7] = ["-m", "--module", "--no-python", "--standalone", "--use-env", "--multi-gpu", "--cpu"];

pub fn statements<'a>(container: &'a Container) -> Vec<Statement<'a>> {
    let mut words = Vec::from_iter(container.command.iter().chain(&container.args).map(Text::as_str));
    if container.command.is_empty() && ImageName::split(&container.image).repository.ends_with("vllm/vllm-openai") {
        words.splice(..0, ["vllm", "serve"]);
    }
    shell::statements(&words)
}

impl<'a> Command<'a> {
    pub fn of(statements: &'a [Statement<'a>]) -> Self {
        let mut command = Self::default();
        for (at, statement) in statements.iter().enumerate() {
            let words = Vec::from_iter(statement.words().skip_while(|word| *word == "do"));
            if makes_the_rest_uncertain(&words) {
                break;
            }
            command.statements = &statements[..=at];
            let is_second_try = |next: &Statement| next.is_fallback && next.words().next() != Some("exit");
            if !statement.is_fallback && !statements.get(at + 1).is_some_and(is_second_try) {
                command.add(&words);
            }
        }
        command
    }

    /// Ray, or vLLM's script that starts it, may bring the GPUs of other pods.
    pub fn starts_ray(&self) -> bool {
        self.statements.iter().flat_map(Statement::words).any(is_about_ray)
    }

    fn add(&mut self, mut words: &[&'a str]) {
        while let [first, rest @ ..] = words {
            match first.split_once('=') {
                Some(variable) => self.variables.push(variable),
                None if matches!(program(first), "env" | "exec" | "export" | "nohup" | "time") => {}
                None => break,
            }
            words = rest;
        }
        self.launches.extend(Launch::of(words));
    }
}

fn is_about_ray(word: &str) -> bool {
    program(word).starts_with("ray") || word.starts_with("RAY_ADDRESS") || word.contains("multi-node")
}

/// A condition, a function or a here-document: what follows may never run.
fn makes_the_rest_uncertain(words: &[&str]) -> bool {
    matches!(words, ["if" | "case" | "[" | "[[" | "test" | "function" | "{" | "exit", ..])
        || words.first().is_some_and(|first| first.starts_with("(("))
        || words.iter().take(2).any(|word| word.ends_with("()") || word.ends_with("(){"))
        || words.iter().any(|word| word.contains("<<"))
}

impl<'a> Launch<'a> {
    fn of(words: &[&'a str]) -> Option<Self> {
        let (first, rest) = words.split_first()?;
        let (name, rest) = match rest.strip_prefix(&["-u"]).unwrap_or(rest) {
            ["-m", module, rest @ ..] if program(first).starts_with("python") => (*module, rest),
            _ => (program(first), rest),
        };
        let (launcher, rest) = match (name, rest) {
            ("torchrun" | "torch.distributed.run" | "torch.distributed.launch", rest) => (Launcher::Torchrun, rest),
            ("accelerate", ["launch", rest @ ..]) | ("accelerate.commands.launch", rest) => {
                (Launcher::Accelerate, rest)
            }
            ("vllm", ["serve", rest @ ..])
            | ("vllm.entrypoints.openai.api_server" | "vllm.entrypoints.api_server", rest) => (Launcher::Vllm, rest),
            ("sglang", ["serve", rest @ ..]) | ("sglang.launch_server", rest) => (Launcher::Sglang, rest),
            _ => return None,
        };
        let runs_script = matches!(launcher, Launcher::Torchrun | Launcher::Accelerate);
        let (mut options, mut words) = (Vec::new(), rest.iter().peekable());
        let mut has_unknown_options = false;
        while let Some(word) = words.next() {
            if !word.starts_with('-') {
                // A server's first word is its model.
                has_unknown_options |= word.starts_with('$') && (runs_script || word != &rest[0]);
                // What follows a script is the script's own.
                if runs_script {
                    break;
                }
                continue;
            }
            options.push(word.split_once('=').unwrap_or_else(|| {
                let is_switch = SWITCHES.iter().any(|switch| is_option(word, switch));
                let is_value = |next: &&&str| !(is_switch || next.starts_with('-') || next.ends_with(".py"));
                (word, words.next_if(is_value).copied().unwrap_or_default())
            }));
        }
        Some(Self { launcher, options, has_unknown_options })
    }

    /// The last option with one of these names, as it is written, and its value.
    pub fn option(&self, names: &[&str]) -> Option<(&'a str, &'a str)> {
        self.options.iter().copied().rfind(|(written, _)| names.iter().any(|name| is_option(written, name)))
    }
}

/// The launchers take `_` for `-`.
fn is_option(written: &str, name: &str) -> bool {
    written.len() == name.len() && written.bytes().map(|byte| if byte == b'_' { b'-' } else { byte }).eq(name.bytes())
}
