//! Splits a container's command into statements, as far as that needs no shell. Nothing is expanded.

use std::borrow::Cow;

/// Linux starts no program with a longer argument.
pub const MAX_SCRIPT_BYTES: usize = 128 << 10;

#[derive(Default)]
pub struct Statement<'a> {
    words: Vec<Cow<'a, str>>,
    /// It runs only if the one before it failed.
    pub is_fallback: bool,
    /// It runs in the background or feeds a pipe.
    pub is_detached: bool,
}

impl Statement<'_> {
    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.words.iter().map(|word| &**word)
    }
}

/// The statements of the script that `command` gives to a shell, or else the command as one statement.
pub fn statements<'a>(command: &[&'a str]) -> Vec<Statement<'a>> {
    match shell_script(command) {
        Some(script) if script.len() > MAX_SCRIPT_BYTES => Vec::new(),
        Some(script) => split(script),
        None => {
            vec![Statement { words: command.iter().copied().map(Cow::from).collect(), ..Statement::default() }]
        }
    }
}

pub fn program(word: &str) -> &str {
    word.bytes().rposition(|byte| byte == b'/').map_or(word, |at| &word[at + 1..])
}

fn shell_script<'c>(command: &[&'c str]) -> Option<&'c str> {
    let (shell, rest) = command.split_first()?;
    let takes_script = |word: &&str| word.starts_with('-') && !word.starts_with("--") && word.contains('c');
    let flag = rest
        .iter()
        .position(takes_script)
        .filter(|_| matches!(program(shell), "sh" | "bash" | "dash" | "ash" | "zsh"))?;
    rest[flag..].iter().find(|word| !word.starts_with('-')).copied()
}

fn split(script: &str) -> Vec<Statement<'static>> {
    let (mut statements, mut current, mut word) = (Vec::new(), Statement::default(), String::new());
    let mut letters = script.chars().chain(['\n']).peekable();
    while let Some(letter) = letters.next() {
        match letter {
            '\'' | '"' => {
                while let Some(inner) = letters.next().filter(|inner| *inner != letter) {
                    word.extend(if inner == '\\' && letter == '"' { letters.next() } else { Some(inner) });
                }
            }
            '\\' => word.extend(letters.next().filter(|escaped| *escaped != '\n')),
            '#' if word.is_empty() => while letters.next_if(|next| *next != '\n').is_some() {},
            '&' if word.ends_with(['>', '<']) || letters.peek() == Some(&'>') => word.push(letter),
            ' ' | '\t' | '\r' | '\n' | ';' | '&' | '|' => {
                if !word.is_empty() {
                    current.words.push(std::mem::take(&mut word).into());
                }
                if matches!(letter, '\n' | ';' | '&' | '|') && !current.words.is_empty() {
                    let is_doubled = letters.next_if_eq(&letter).is_some();
                    current.is_detached = matches!(letter, '&' | '|') && !is_doubled;
                    let next = Statement { is_fallback: letter == '|' && is_doubled, ..Statement::default() };
                    statements.push(std::mem::replace(&mut current, next));
                }
            }
            _ => word.push(letter),
        }
    }
    statements
}
