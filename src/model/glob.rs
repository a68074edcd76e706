//! Lists of names with `*` and `?`.

use wildmatch::WildMatch;

/// Nearly every entry is a name or a prefix, and comparing bytes is many times faster than matching letters.
#[derive(Clone, Debug, Default)]
pub struct Globs {
    /// Those without a wildcard, by length and then by text: a list of exempt namespaces has dozens.
    names: Vec<Box<str>>,
    /// Each up to its first wildcard, and the rest unless that is `*`.
    patterns: Vec<(Box<str>, Option<WildMatch>)>,
}

impl Globs {
    pub fn matches(&self, name: &str) -> bool {
        let matches = |(prefix, pattern): &(Box<str>, Option<WildMatch>)| {
            name.strip_prefix(&**prefix)
                .is_some_and(|rest| pattern.as_ref().is_none_or(|pattern| pattern.matches(rest)))
        };
        self.names(name) || self.patterns.iter().any(matches)
    }

    /// Whether `name` is listed in full, without a wildcard.
    pub fn names(&self, name: &str) -> bool {
        self.names.binary_search_by_key(&(name.len(), name), |listed| (listed.len(), listed)).is_ok()
    }

    /// Each entry up to its first wildcard.
    pub fn prefixes(&self) -> impl Iterator<Item = &str> {
        self.names.iter().chain(self.patterns.iter().map(|(prefix, _)| prefix)).map(|prefix| &**prefix)
    }

    pub fn is_empty(&self) -> bool {
        self.names.is_empty() && self.patterns.is_empty()
    }
}

impl<S: AsRef<str>> FromIterator<S> for Globs {
    fn from_iter<I: IntoIterator<Item = S>>(entries: I) -> Self {
        let mut globs = Self::default();
        for entry in entries {
            let entry = entry.as_ref();
            match entry.split_at(entry.find(['*', '?']).unwrap_or(entry.len())) {
                (name, "") => globs.names.push(name.into()),
                (prefix, rest) => globs.patterns.push((prefix.into(), (rest != "*").then(|| WildMatch::new(rest)))),
            }
        }
        globs.names.sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
        globs
    }
}

impl<'de> serde::Deserialize<'de> for Globs {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Vec::<String>::deserialize(deserializer).map(Self::from_iter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shortcuts_agree_with_the_matcher() {
        let mut random = fastrand::Rng::with_seed(7);
        let mut word = |letters: &[char]| -> String {
            (0..random.usize(0..5)).map(|_| letters[random.usize(..letters.len())]).collect()
        };
        for _ in 0..20_000 {
            let (patterns, name) = ([(); 3].map(|()| word(&['a', 'é', '*', '?'])), word(&['a', 'é']));
            let matches = patterns.iter().any(|pattern| WildMatch::new(pattern).matches(&name));
            assert_eq!(Globs::from_iter(&patterns).matches(&name), matches, "{patterns:?} {name}");
        }
    }
}
