//! The parts of a container image's name.

const DOCKER_HUB: &str = "docker.io";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImageName<'a> {
    /// The registry's host, with its port if one is written.
    pub host: &'a str,
    pub repository: &'a str,
    /// Empty where none is written.
    pub tag: &'a str,
}

impl<'a> ImageName<'a> {
    /// Splits a name as container runtimes do, without checking its syntax.
    pub fn split(image: &'a str) -> Self {
        let named = image.split_once('@').map_or(image, |(named, _digest)| named);
        let is_host = |first: &str| {
            first == "localhost" || first.contains(|letter: char| matches!(letter, '.' | ':' | 'A'..='Z'))
        };
        let (host, rest) = named.split_once('/').filter(|(first, _)| is_host(first)).unwrap_or((DOCKER_HUB, named));
        let (repository, tag) = rest.split_once(':').unwrap_or((rest, ""));
        Self { host: Self::usual_host(host), repository, tag }
    }

    /// Why the kubelet cannot parse this name, if it cannot. The grammar is that of `distribution/reference`.
    pub fn syntax_error(image: &str) -> Option<&'static str> {
        let error = Self::broken_part(image)?;
        Some(if image.contains("://") {
            "it has a scheme such as https://"
        } else if image.contains(['$', '{', '<']) {
            "it has a placeholder, which Kubernetes does not fill in"
        } else if image.contains(char::is_whitespace) {
            "it has a space"
        } else {
            error
        })
    }

    fn broken_part(image: &str) -> Option<&'static str> {
        let (named, digest) = image.split_once('@').map_or((image, None), |(named, digest)| (named, Some(digest)));
        let name = ImageName::split(image);
        let has_tag = !name.tag.is_empty() || named.rsplit('/').next().is_some_and(|last| last.contains(':'));
        // What is no host may still be the first part of a path.
        let has_host = is_host(name.host);
        let added_length = match name.host {
            DOCKER_HUB if !name.repository.contains('/') => "library/".len(),
            first if !has_host => first.len() + 1,
            _ => 0,
        };
        Some(if !has_host && !is_path_part(name.host) {
            "its registry is not a host name"
        } else if name.repository.bytes().any(|byte| byte.is_ascii_uppercase()) {
            "its path has a capital letter"
        } else if !name.repository.split('/').all(is_path_part) {
            "its path is not lowercase letters and digits with single separators between them"
        } else if name.repository.len() + added_length > 255 {
            "its path is longer than 255 characters"
        } else if has_tag && name.tag.is_empty() {
            "its tag is empty"
        } else if has_tag && !is_tag(name.tag) {
            "its tag is not up to 128 letters, digits, _, . and -"
        } else if digest.is_some_and(|digest| !is_digest(digest)) {
            "its digest is not sha256: and 64 lowercase hex digits"
        } else if is_hex(image, 64) {
            "it is only an image's ID"
        } else {
            return None;
        })
    }

    pub fn is_from(&self, host: &str) -> bool {
        self.host.eq_ignore_ascii_case(Self::usual_host(host))
    }

    fn usual_host(host: &str) -> &str {
        if matches!(host, "index.docker.io" | "registry-1.docker.io") { DOCKER_HUB } else { host }
    }
}

fn is_host(host: &str) -> bool {
    let is_port = |port: &str| !port.is_empty() && port.bytes().all(|byte| byte.is_ascii_digit());
    let host = host.rsplit_once(':').filter(|(_, port)| is_port(port)).map_or(host, |(host, _)| host);
    match host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        Some(address) => !address.is_empty() && address.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b':'),
        None => host.split('.').all(|label| {
            let is_plain = label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
            is_plain && !label.is_empty() && !label.starts_with('-') && !label.ends_with('-')
        }),
    }
}

fn is_path_part(part: &str) -> bool {
    let is_plain = |byte: &u8| byte.is_ascii_lowercase() || byte.is_ascii_digit();
    let is_separator = |text: &[u8]| matches!(text, b"." | b"_" | b"__") || text.iter().all(|byte| *byte == b'-');
    let part = part.as_bytes();
    part.first().is_some_and(is_plain) && part.last().is_some_and(is_plain) && part.split(is_plain).all(is_separator)
}

fn is_tag(tag: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte);
    tag.len() <= 128 && !tag.starts_with(['.', '-']) && tag.bytes().all(is_allowed)
}

fn is_digest(digest: &str) -> bool {
    let has = |(start, length)| digest.strip_prefix(start).is_some_and(|hex| is_hex(hex, length));
    [("sha256:", 64), ("sha384:", 96), ("sha512:", 128)].into_iter().any(has)
}

fn is_hex(text: &str, length: usize) -> bool {
    text.len() == length && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_part_is_a_host_only_if_it_looks_like_one() {
        for (image, host, repository, tag) in [
            ("ubuntu:24.04", DOCKER_HUB, "ubuntu", "24.04"),
            ("nvidia/cuda", DOCKER_HUB, "nvidia/cuda", ""),
            ("localhost/a", "localhost", "a", ""),
            ("r.example.com:5000/a/b:1@sha256:00", "r.example.com:5000", "a/b", "1"),
            ("r.example.com/a@sha256:00", "r.example.com", "a", ""),
        ] {
            assert_eq!(ImageName::split(image), ImageName { host, repository, tag });
        }
    }
}
