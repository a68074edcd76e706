//! The parts of an image's name that go into a URL, checked so that they can be nothing but a path.

use aws_lc_rs::digest::{Algorithm, SHA256, SHA512, digest};
use serde::Deserialize;

use crate::model::ImageName;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reference {
    pub repository: String,
    pub tag: String,
    /// Wins over the tag.
    pub digest: Option<Digest>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "String")]
pub struct Digest(String);

impl Reference {
    /// `None` for a name that no runtime would pull.
    pub fn parse(image: &str) -> Option<Self> {
        let name = ImageName::split(image);
        let digest = image.split_once('@').map(|(_, digest)| Digest::try_from(digest.to_owned())).transpose().ok()?;
        let tag = if name.tag.is_empty() { "latest" } else { name.tag };
        let is_official = name.is_from("docker.io") && !name.repository.contains('/');
        let repository = format!("{}{}", if is_official { "library/" } else { "" }, name.repository);
        ImageName::syntax_error(image).is_none().then(|| Self { repository, tag: tag.to_owned(), digest })
    }
}

impl Digest {
    pub fn of(content: &[u8]) -> Self {
        Self(format!("sha256:{}", hex(&SHA256, content)))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn matches(&self, content: &[u8]) -> bool {
        split(&self.0).is_some_and(|(algorithm, expected)| hex(algorithm, content) == expected)
    }
}

impl TryFrom<String> for Digest {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let is_valid = split(&text).is_some_and(|(algorithm, hex)| {
            hex.len() == algorithm.output_len() * 2
                && hex.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'))
        });
        if is_valid { Ok(Self(text)) } else { Err("not a digest") }
    }
}

fn split(digest: &str) -> Option<(&'static Algorithm, &str)> {
    match digest.split_once(':')? {
        ("sha256", hex) => Some((&SHA256, hex)),
        ("sha512", hex) => Some((&SHA512, hex)),
        _ => None,
    }
}

fn hex(algorithm: &'static Algorithm, content: &[u8]) -> String {
    digest(algorithm, content).as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_names_are_completed_as_runtimes_do() {
        for (image, repository, tag) in [
            ("ubuntu", "library/ubuntu", "latest"),
            ("docker.io/ubuntu:24.04", "library/ubuntu", "24.04"),
            ("nvidia/cuda:12.4.1-Base_x", "nvidia/cuda", "12.4.1-Base_x"),
            ("r.example:5000/app", "app", "latest"),
        ] {
            let expected = Reference { repository: repository.into(), tag: tag.into(), digest: None };
            assert_eq!(Reference::parse(image), Some(expected));
        }
    }

    #[test]
    fn a_digest_is_kept_and_checks_content() {
        let empty = "sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";
        let digest = Reference::parse(&format!("r.example/app:1@{empty}")).unwrap().digest.unwrap();
        assert_eq!(digest, Digest::of(b""));
        assert!(digest.matches(b"") && !digest.matches(b" "));
        assert!(Digest::try_from(format!("sha512:{}", hex(&SHA512, b"a"))).unwrap().matches(b"a"));
    }

    #[test]
    fn nothing_but_a_path_passes() {
        for rest in ["", "..", "a/../b", "a//b", "a?b", "a#b", "a%2fb", "a b", "A", "a:..", "a:b/c", "a:b?c", "é"] {
            assert_eq!(Reference::parse(&format!("r.example/{rest}")), None, "{rest}");
        }
        for digest in ["", "other.example/x", "sha256:00", "sha256:../..", "md5:00000000000000000000000000000000"] {
            assert_eq!(Reference::parse(&format!("r.example/a@{digest}")), None, "{digest}");
        }
    }
}
