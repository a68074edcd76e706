//! Whether a variable, a path or a CDI name selects a GPU, as the vendors' runtimes read them.

use crate::model::{EnvVar, VENDORS, VariableName, Vendor, Visibility};
use crate::rules::Gpus;
use crate::rules::storage::path_segments;

const DEVICE_LIST_FOLDER: &str = "nvidia-container-devices";

/// Of every vendor, whether or not it takes part in isolation.
pub fn visibilities() -> impl Iterator<Item = &'static Visibility> {
    VENDORS.iter().filter_map(|vendor| vendor.visibility.as_ref())
}

/// Whether this value of one of the vendor's variables could select a device. The runtimes split it at commas.
pub fn value_selects_devices(vendor: &Vendor, value: &str) -> bool {
    let no_gpu_values = vendor.visibility.as_ref().map_or(&[][..], |visibility| visibility.no_gpu_values);
    value.split(',').any(|device| !no_gpu_values.contains(&device.trim()))
}

pub fn selects_devices(vendor: &Vendor, variable: &EnvVar) -> bool {
    variable.value_from.is_some() || value_selects_devices(vendor, &variable.value)
}

/// The vendor's variable that `envFrom` can make from this prefix and some key. A key that is the whole name is
/// stopped where its ConfigMap or Secret is written.
pub fn variable_completing(vendor: &Vendor, prefix: &str, has_gpu: impl Fn() -> bool) -> Option<&'static str> {
    let can_complete = |name: &VariableName| match name {
        // In a container without a GPU, the value that gpu-isolation writes comes after `envFrom` and wins.
        VariableName::Exactly(whole) => whole.len() > prefix.len() && whole.starts_with(prefix) && has_gpu(),
        VariableName::StartingWith(start) => prefix.starts_with(start),
    };
    vendor.variables().find(can_complete).map(VariableName::text)
}

/// NVIDIA's runtime cleans a mount's path, and takes whatever follows this text as the name of a GPU or IMEX channel.
pub fn is_device_list(mount_path: &str) -> bool {
    mount_path.contains(DEVICE_LIST_FOLDER)
        && match path_segments(mount_path)[..] {
            ["var", "run", name, ..] => name.starts_with(DEVICE_LIST_FOLDER),
            ["run", name, ..] => name == DEVICE_LIST_FOLDER,
            _ => false,
        }
}

/// The vendor whose device file or folder this path of the host is.
pub fn vendor_of_host_path(path: &str, gpus: &Gpus) -> Option<&'static Vendor> {
    match path_segments(path)[..] {
        // The second is the root of the GPU Operator's driver container.
        ["dev", file, ..] | ["run", "nvidia", "driver", "dev", file, ..] => vendor_of_file(file, gpus),
        _ => None,
    }
}

/// The same for a path that is known to be a device, wherever its `dev` folder is mounted.
pub fn vendor_of_device_path(path: &str, gpus: &Gpus) -> Option<&'static Vendor> {
    path_segments(path).windows(2).filter(|pair| pair[0] == "dev").find_map(|pair| vendor_of_file(pair[1], gpus))
}

fn vendor_of_file(file: &str, gpus: &Gpus) -> Option<&'static Vendor> {
    gpus.vendors().find(|vendor| vendor.device_files.iter().any(|start| file.starts_with(start)))
}

/// A CDI device is named `vendor/class=name`, and may be other hardware.
pub fn vendor_of_cdi_device(device: &str, gpus: &Gpus) -> Option<&'static Vendor> {
    let kind = device.split_once('=').map_or(device, |(kind, _)| kind).trim();
    let (maker, class) = kind.split_once('/').filter(|_| !gpus.ignore.matches(kind))?;
    // Intel's DRA driver gpu.intel.com names its devices intel.com/gpu.
    let driver = format!("{class}.{maker}");
    let known =
        gpus.vendors().find(|vendor| maker.ends_with(vendor.cdi_vendor) || driver == vendor.device_class_suffix);
    known.or_else(|| gpus.is_gpu(kind).then(|| Vendor::of_resource(kind)))
}
