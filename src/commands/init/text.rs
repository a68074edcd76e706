//! YAML with comments, which no serializer writes.

use crate::model::wording::one_line;

const WIDTH: usize = 100;

#[derive(Default)]
pub struct Text {
    lines: Vec<String>,
}

impl Text {
    pub fn line(&mut self, yaml: &str) {
        self.lines.push(yaml.to_owned());
    }

    pub fn item(&mut self, name: &str) {
        self.lines.push(format!("- {}", scalar(name)));
    }

    pub fn comment(&mut self, words: &str) {
        let mut line = "#".to_owned();
        for word in one_line(words.to_owned()).split(' ') {
            if line.len() > 1 && line.len() + word.len() >= WIDTH {
                self.lines.push(std::mem::replace(&mut line, "#".to_owned()));
            }
            line = line + " " + word;
        }
        self.lines.push(line);
    }

    pub fn guess(&mut self, evidence: &str, yaml: &str) {
        self.comment(&format!("GUESS: {evidence}"));
        self.line(yaml);
    }

    pub fn guess_item(&mut self, evidence: &str, name: &str) {
        self.guess(evidence, &format!("- {}", scalar(name)));
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    pub fn append(&mut self, more: Self) {
        self.lines.extend(more.lines);
    }

    /// Comments alone get no key, which would be null.
    pub fn under(self, key: &str) -> Self {
        if self.lines.iter().all(|line| line.trim_start().starts_with('#')) {
            return self;
        }
        let indented = self.lines.iter().map(|line| format!("  {line}"));
        Self { lines: [format!("{key}:")].into_iter().chain(indented).collect() }
    }

    /// Puts `inner` under `key`, after an empty line.
    pub fn section(&mut self, key: &str, inner: Self) {
        if !inner.is_empty() {
            self.line("");
            self.append(inner.under(key));
        }
    }

    pub fn finish(self) -> String {
        self.lines.join("\n") + "\n"
    }
}

/// A name from the cluster, quoted unless every YAML reader takes it for that same string.
pub fn scalar(name: &str) -> String {
    let is_plain = name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_./:".contains(letter))
        && !name.ends_with(':')
        && !name.eq_ignore_ascii_case("null")
        && crate::yaml::boolean(name).is_none();
    if is_plain { name.to_owned() } else { serde_json::Value::from(name).to_string() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::yaml::{Dialect, load};

    #[test]
    fn names_and_comments_cannot_change_the_document() {
        for name in ["a.b/c", "system:x", "no", "null", "0644", "", "a: b", "x\nmaxMode: off", "*"] {
            let mut text = Text::default();
            text.guess(name, &format!("key: [{}]", scalar(name)));
            let value = load(&text.finish(), Dialect::Kubectl).unwrap().remove(0).value;
            assert_eq!(value, serde_json::json!({"key": [name]}));
        }
    }
}
