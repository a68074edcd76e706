//! The pod annotations from which a container runtime or one of its NRI plugins takes devices.

use serde_json::{Map, Value};

use super::device_names::{is_device_list, vendor_of_cdi_device, vendor_of_device_path};
use crate::model::{NVIDIA, Vendor};
use crate::rules::Gpus;
use crate::yaml::{self, Dialect};

/// A list of all the devices of a large node takes under 2 KiB.
const MAX_BYTES: usize = 32 << 10;
/// Linux has 12 bits for a major number. Runtimes may cut a larger one down to a GPU's.
const MAX_MAJOR: u64 = 4095;

/// What reads an annotation, and so the form of its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Injector {
    /// CDI names between commas, for any runtime.
    Cdi,
    /// The same, for NVIDIA's runtime and its NRI plugin.
    NvidiaCdi,
    /// A YAML list of CDI names.
    NriCdi,
    /// A YAML list of device files, each with its major number. The path is only its name in the container.
    NriDevices,
    /// A YAML list of mounts.
    NriMounts,
    /// A YAML list of the host's device files.
    Gke,
}

impl Injector {
    pub fn of(key: &str) -> Option<Self> {
        let (domain, scope) = key.split_once('/').map_or((key, None), |(domain, scope)| (domain, Some(scope)));
        let is_nri_scope = scope.is_none_or(|scope| scope == "pod" || scope.starts_with("container."));
        match domain {
            "cdi.k8s.io" if scope.is_some() => Some(Self::Cdi),
            "nvidia.cdi.k8s.io" => Some(Self::NvidiaCdi),
            "cdi-devices.nri.io" | "cdi-devices.noderesource.dev" if is_nri_scope => Some(Self::NriCdi),
            "devices.nri.io" | "devices.noderesource.dev" if is_nri_scope => Some(Self::NriDevices),
            "mounts.nri.io" | "mounts.noderesource.dev" if is_nri_scope => Some(Self::NriMounts),
            "devices.gke.io" if scope.is_some() => Some(Self::Gke),
            _ => None,
        }
    }

    /// The vendors whose GPUs the annotation's value names. An error never quotes the value.
    pub fn vendors_in(self, value: &str, gpus: &Gpus) -> Result<Vec<&'static Vendor>, String> {
        let nvidia = gpus.vendors().find(|vendor| **vendor == NVIDIA);
        let mut found = Vec::new();
        match self {
            Self::NvidiaCdi if nvidia.is_some() => found.extend(nvidia),
            Self::Cdi | Self::NvidiaCdi => {
                found.extend(value.split(',').filter_map(|it| vendor_of_cdi_device(it, gpus)))
            }
            Self::NriCdi => {
                for entry in entries(value)? {
                    let name = entry.as_str().ok_or("an entry is not a CDI name such as vendor.com/class=name")?;
                    found.extend(vendor_of_cdi_device(name, gpus));
                }
            }
            Self::NriDevices | Self::Gke => {
                for entry in entries(value)? {
                    let device = entry.as_object().ok_or("an entry is not a map with a path")?;
                    found.extend(texts(device, "PATH").filter_map(|path| vendor_of_device_path(path, gpus)));
                    for major in fields(device, "MAJOR").filter(|_| self == Self::NriDevices) {
                        let major = major.as_u64().filter(|major| *major <= MAX_MAJOR);
                        let major = major.ok_or_else(|| format!("a major is not a number from 0 to {MAX_MAJOR}"))?;
                        // Block devices have numbers of their own.
                        let is_block = fields(device, "TYPE").map(|kind| kind == "b").min().unwrap_or(false);
                        found.extend(gpus.vendors().find(|vendor| vendor.device_major == major && !is_block));
                    }
                }
            }
            Self::NriMounts => {
                for entry in entries(value)? {
                    let mount = entry.as_object().ok_or("an entry is not a map with a source and a destination")?;
                    found.extend(texts(mount, "SOURCE").filter_map(|path| vendor_of_device_path(path, gpus)));
                    found.extend(nvidia.filter(|_| texts(mount, "DESTINATION").any(is_device_list)));
                }
            }
        }
        Ok(found)
    }
}

/// The entries of a YAML list. What the injectors' parser may read differently, or what can expand, is refused.
fn entries(value: &str) -> Result<Vec<Value>, String> {
    if value.len() > MAX_BYTES {
        return Err(format!("it is longer than {} KiB", MAX_BYTES >> 10));
    }
    if value.contains('&') && value.contains('*') || ["!!", "!<", "%TAG"].iter().any(|tag| value.contains(tag)) {
        return Err("it has YAML aliases or tags".to_owned());
    }
    if value.contains(['\u{85}', '\u{2028}', '\u{2029}']) {
        return Err("it has a Unicode line separator".to_owned());
    }
    let documents = yaml::load(value, Dialect::Kubectl).map_err(|error| format!("line {} is not YAML", error.line))?;
    let mut entries = Vec::new();
    for document in documents {
        let Value::Array(list) = document.value else { return Err("it is not a YAML list".to_owned()) };
        entries.extend(list.into_iter().filter(|entry| !entry.is_null()));
    }
    Ok(entries)
}

/// Go matches a field's name in any case, so a map can have the field several times.
fn fields<'v>(map: &'v Map<String, Value>, upper_case_name: &str) -> impl Iterator<Item = &'v Value> {
    map.iter().filter(move |(key, value)| key.to_uppercase() == upper_case_name && !value.is_null()).map(|(_, it)| it)
}

fn texts<'v>(map: &'v Map<String, Value>, upper_case_name: &str) -> impl Iterator<Item = &'v str> {
    fields(map, upper_case_name).filter_map(Value::as_str)
}
