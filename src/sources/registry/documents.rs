//! The few fields of indexes, manifests and configurations that gpuvet reads. OCI's and Docker's are alike in them.

use serde::Deserialize;

use super::reference::Digest;
use crate::model::names::is_label_value;
use crate::rules::{ImageCuda, OlderDrivers, cuda_in_requirement, cuda_in_variable};

pub const MANIFEST_TYPES: &str = "application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, \
    application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json";
const CONFIG_TYPES: [&str; 2] =
    ["application/vnd.oci.image.config.v1+json", "application/vnd.docker.container.image.v1+json"];

/// With these, an image's facts have a bounded size.
const MAX_ARCHITECTURES: usize = 12;
const MAX_ARCHITECTURE_LENGTH: usize = 16;

/// An index has `manifests`, and a manifest has a `config`.
#[derive(Deserialize)]
pub struct Manifest {
    pub manifests: Option<Vec<Descriptor>>,
    config: Option<Descriptor>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Descriptor {
    pub digest: Digest,
    #[serde(default)]
    media_type: String,
    pub platform: Option<Platform>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Platform {
    architecture: String,
    os: String,
}

#[derive(Deserialize)]
pub struct Config {
    #[serde(default)]
    architecture: String,
    config: Option<Execution>,
}

#[derive(Deserialize)]
struct Execution {
    #[serde(rename = "Env")]
    env: Option<Vec<Box<str>>>,
}

impl Manifest {
    /// `None` for what is no container image, such as a chart or a signature.
    pub fn image_config(&self) -> Option<&Digest> {
        self.config
            .as_ref()
            .filter(|config| CONFIG_TYPES.contains(&config.media_type.as_str()))
            .map(|config| &config.digest)
    }
}

/// An entry without a platform could be one for any.
pub fn architectures_of_index(entries: &[Descriptor]) -> Vec<Box<str>> {
    distinct_architectures(entries.iter().map(|entry| entry.platform.as_ref().map_or("", |it| &it.architecture)))
}

/// The first Linux build for each architecture that has CUDA.
pub fn cuda_builds(entries: &[Descriptor]) -> Vec<Digest> {
    let first = |architecture: &str| {
        let suits =
            |platform: &Platform| platform.os == "linux" && node_spelling(&platform.architecture) == architecture;
        entries.iter().find(|entry| entry.platform.as_ref().is_some_and(suits)).map(|entry| entry.digest.clone())
    };
    ["amd64", "arm64"].into_iter().filter_map(first).collect()
}

impl Config {
    pub fn architectures(&self) -> Vec<Box<str>> {
        distinct_architectures(std::iter::once(self.architecture.as_str()))
    }

    pub fn cuda(&self) -> ImageCuda {
        let env = self.config.as_ref().and_then(|config| config.env.as_deref()).unwrap_or_default();
        let value = |name: &str| env.iter().rev().find_map(|entry| entry.strip_prefix(name)?.strip_prefix('='));
        ImageCuda {
            installed: value("CUDA_VERSION").and_then(cuda_in_variable),
            required: value("NVIDIA_REQUIRE_CUDA").and_then(cuda_in_requirement),
            older_drivers: value("NVIDIA_REQUIRE_CUDA").map(OlderDrivers::in_requirement).unwrap_or_default(),
        }
    }
}

/// Empty if any name is missing or odd, since a partial list would be false proof.
/// Attestations, which say `unknown`, are no builds.
fn distinct_architectures<'a>(names: impl Iterator<Item = &'a str>) -> Vec<Box<str>> {
    let mut names: Vec<Box<str>> =
        names.filter(|name| *name != "unknown").map(|name| node_spelling(name).into()).collect();
    names.sort();
    names.dedup();
    let is_usual = |name: &str| (1..=MAX_ARCHITECTURE_LENGTH).contains(&name.len()) && is_label_value(name);
    if names.len() > MAX_ARCHITECTURES || !names.iter().all(|name| is_usual(name)) {
        return Vec::new();
    }
    names.shrink_to_fit();
    names
}

/// Runtimes accept the kernel's and Debian's names too.
fn node_spelling(architecture: &str) -> String {
    match architecture.to_ascii_lowercase().as_str() {
        "x86_64" | "x86-64" => "amd64",
        "aarch64" => "arm64",
        "i386" => "386",
        "armhf" | "armel" => "arm",
        other => other,
    }
    .to_owned()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn index(platforms: &[&str]) -> Vec<Descriptor> {
        let entry = |platform: &&str| {
            let named = platform.split_once('/').map(|(os, name)| json!({"os": os, "architecture": name}));
            json!({"digest": Digest::of(platform.as_bytes()).as_str(), "platform": named})
        };
        serde_json::from_value(platforms.iter().map(entry).collect()).unwrap()
    }

    #[test]
    fn an_index_names_all_of_its_architectures_or_none() {
        for (platforms, expected) in [
            (&["linux/x86_64", "unknown/unknown", "linux/AArch64", "windows/amd64"][..], "amd64 arm64"),
            (&["unknown/unknown"], ""),
            (&["linux/amd64", "no platform"], ""),
            (&["linux/amd64", "linux/"], ""),
            (&["linux/amd64", "linux/a\nb"], ""),
        ] {
            assert_eq!(architectures_of_index(&index(platforms)).join(" "), expected, "{platforms:?}");
        }
    }

    #[test]
    fn only_builds_that_can_have_cuda_are_read() {
        let builds = cuda_builds(&index(&["windows/amd64", "linux/s390x", "linux/arm64", "linux/amd64"]));
        assert_eq!(builds, [Digest::of(b"linux/amd64"), Digest::of(b"linux/arm64")]);
    }

    #[test]
    fn the_last_variable_of_a_name_counts_and_null_is_none() {
        let cuda = |config: Value| serde_json::from_value::<Config>(json!({"config": config})).unwrap().cuda();
        let env = ["CUDA_VERSION=11.8", "CUDA_VERSION=12.4.1", "CUDA_VERSION_X=13", "NVIDIA_REQUIRE_CUDA=cuda>=9.0"];
        let expected = ImageCuda {
            installed: cuda_in_variable("12.4"),
            required: cuda_in_variable("9.0"),
            ..ImageCuda::default()
        };
        assert_eq!(cuda(json!({"Env": env})), expected);
        assert_eq!(cuda(json!({"Env": null})), ImageCuda::default());
        assert_eq!(cuda(Value::Null), ImageCuda::default());
    }
}
