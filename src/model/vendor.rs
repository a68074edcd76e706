//! What gpuvet knows about each GPU vendor, from its device plugin, node labeller and container runtime.

use super::names::DEVICE_CLASS_PREFIX;

/// A vendor takes part in isolation if the policy's `gpus.resources` matches its resources, or by default if a node
/// has its GPUs.
#[derive(Debug)]
pub struct Vendor {
    pub name: &'static str,
    /// The start of its resource names.
    pub domain: &'static str,
    /// The usual names of its whole GPUs. The first is the plain one.
    pub resources: &'static [&'static str],
    /// Entries for `gpus.resources` that cover its GPUs.
    pub policy_entries: &'static [&'static str],
    /// The end of its DRA device classes' names.
    pub device_class_suffix: &'static str,
    /// The classes of its GPUs. The first is also the name of its DRA driver.
    pub device_classes: &'static [&'static str],
    /// Node labels with the GPU's model, the best first.
    pub product_labels: &'static [&'static str],
    /// The node label with the memory of one GPU.
    pub memory_label: Option<&'static str>,
    pub visibility: Option<Visibility>,
    /// Other variables that its runtime reads, and that no container needs to set.
    pub other_variables: &'static [VariableName],
    /// The end of the vendor part of its CDI devices, which are named `vendor/class=name`.
    pub cdi_vendor: &'static str,
    /// The starts of the names of its files and folders in `/dev`.
    pub device_files: &'static [&'static str],
    /// The fixed major number of its GPUs' device files.
    pub device_major: u64,
    pub exporter: Option<Exporter>,
}

/// What a vendor's exporter calls things in Prometheus.
#[derive(Debug)]
pub struct Exporter {
    /// Each metric of how busy a GPU is, and the factor that makes it a percentage.
    pub utilization: &'static [(&'static str, u8)],
    /// The labels that tell the GPUs of a node apart, separated by commas.
    pub gpu_labels: &'static str,
}

/// The variable from which a vendor's runtime takes the GPUs of a container.
#[derive(Debug)]
pub struct Visibility {
    pub variable: &'static str,
    /// The values that select no GPU. gpuvet writes the first.
    pub no_gpu_values: &'static [&'static str],
}

#[derive(Clone, Copy, Debug)]
pub enum VariableName {
    Exactly(&'static str),
    StartingWith(&'static str),
}

pub static NVIDIA: Vendor = Vendor {
    name: "NVIDIA",
    domain: "nvidia.com/",
    resources: &["nvidia.com/gpu"],
    policy_entries: &["nvidia.com/*"],
    device_class_suffix: "nvidia.com",
    device_classes: &["gpu.nvidia.com", "mig.nvidia.com"],
    product_labels: &["nvidia.com/gpu.product"],
    memory_label: Some("nvidia.com/gpu.memory"),
    visibility: Some(Visibility { variable: "NVIDIA_VISIBLE_DEVICES", no_gpu_values: &["void", "none", ""] }),
    other_variables: &[
        VariableName::Exactly("NVIDIA_IMEX_CHANNELS"),
        VariableName::StartingWith("DOCKER_RESOURCE_GPU"),
    ],
    cdi_vendor: "nvidia.com",
    device_files: &["nvidia"],
    device_major: 195,
    exporter: Some(Exporter {
        // The second can read 0 on a busy GPU, and MIG devices have only that one.
        utilization: &[("DCGM_FI_DEV_GPU_UTIL", 1), ("DCGM_FI_PROF_GR_ENGINE_ACTIVE", 100)],
        gpu_labels: "gpu,UUID,GPU_I_ID",
    }),
};

static AMD: Vendor = Vendor {
    name: "AMD",
    domain: "amd.com/",
    resources: &["amd.com/gpu"],
    // The second is for partitioned GPUs, such as amd.com/cpx_nps4.
    policy_entries: &["amd.com/gpu", "amd.com/?px_nps*"],
    device_class_suffix: "amd.com",
    device_classes: &["gpu.amd.com"],
    product_labels: &["amd.com/gpu.product-name", "beta.amd.com/gpu.product-name"],
    memory_label: Some("amd.com/gpu.vram"),
    visibility: Some(Visibility { variable: "AMD_VISIBLE_DEVICES", no_gpu_values: &["none", "void", ""] }),
    other_variables: &[VariableName::StartingWith("DOCKER_RESOURCE_")],
    cdi_vendor: "amd.com",
    device_files: &["kfd", "dri"],
    device_major: 226,
    exporter: Some(Exporter {
        // The prefix is a setting. The activity of a partitioned GPU is not that of the partition.
        utilization: &[
            (r#"gpu_gfx_activity{gpu_compute_partition_type!~"(?i)[cdqt]px"}"#, 1),
            (r#"amd_gpu_gfx_activity{gpu_compute_partition_type!~"(?i)[cdqt]px"}"#, 1),
            ("gpu_gfx_busy_instantaneous", 1),
            ("amd_gpu_gfx_busy_instantaneous", 1),
        ],
        gpu_labels: "gpu_id,gpu_partition_id",
    }),
};

static INTEL: Vendor = Vendor {
    name: "Intel",
    domain: "gpu.intel.com/",
    resources: &["gpu.intel.com/i915", "gpu.intel.com/xe"],
    policy_entries: &["gpu.intel.com/i915", "gpu.intel.com/xe"],
    device_class_suffix: "gpu.intel.com",
    device_classes: &["gpu.intel.com"],
    product_labels: &["gpu.intel.com/product"],
    memory_label: None,
    visibility: None,
    other_variables: &[],
    cdi_vendor: "intel.cdi.k8s.io",
    device_files: &["dri"],
    device_major: 226,
    exporter: None,
};

static HABANA: Vendor = Vendor {
    name: "Habana",
    domain: "habana.ai/",
    resources: &["habana.ai/gaudi"],
    policy_entries: &["habana.ai/gaudi"],
    device_class_suffix: "gaudi.intel.com",
    device_classes: &["gaudi.intel.com"],
    product_labels: &[],
    memory_label: None,
    // Its hook reads `void` and an empty value as `all`.
    visibility: Some(Visibility { variable: "HABANA_VISIBLE_DEVICES", no_gpu_values: &["none"] }),
    // Its runtime takes the first variable whose name starts like this.
    other_variables: &[VariableName::StartingWith("HABANA_VISIBLE_DEVICES")],
    cdi_vendor: "habana.ai",
    device_files: &["accel"],
    device_major: 261,
    exporter: None,
};

pub static VENDORS: [&Vendor; 4] = [&NVIDIA, &AMD, &INTEL, &HABANA];

impl PartialEq for Vendor {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Vendor {
    pub fn is_product_label(key: &str) -> bool {
        VENDORS.iter().any(|vendor| vendor.product_labels.contains(&key))
    }

    /// The vendor of a resource that the policy counts as a GPU. Plugins that share GPUs under a name of their
    /// own hand them over through NVIDIA's runtime, so a name outside the table is NVIDIA's.
    pub fn of_resource(resource: &str) -> &'static Self {
        match resource.strip_prefix(DEVICE_CLASS_PREFIX) {
            Some(class) => Self::of_device_class(class),
            None => VENDORS.into_iter().find(|vendor| resource.starts_with(vendor.domain)).unwrap_or(&NVIDIA),
        }
    }

    /// The same for a DRA device class.
    pub fn of_device_class(class: &str) -> &'static Self {
        VENDORS.into_iter().find(|vendor| class.ends_with(vendor.device_class_suffix)).unwrap_or(&NVIDIA)
    }

    /// The vendor of a resource that is a GPU whatever the policy says.
    pub fn offering(resource: &str) -> Option<&'static Self> {
        VENDORS.into_iter().find(|vendor| vendor.resources.contains(&resource))
    }

    /// The vendor of a GPU resource, and the entry of `gpus.resources` that would count it.
    pub fn entry_for(resource: &str) -> Option<(&'static Self, &'static str)> {
        let mut entries =
            VENDORS.into_iter().flat_map(|vendor| vendor.policy_entries.iter().map(move |entry| (vendor, *entry)));
        entries.find(|(_, entry)| super::Globs::from_iter([entry]).matches(resource))
    }

    pub fn plain_resource(&self) -> &'static str {
        self.resources[0]
    }

    /// Reads a value of `memory_label`. NVIDIA writes mebibytes, and AMD gibibytes with a `G`.
    pub fn memory_mib(&self, value: &str) -> Option<u64> {
        match value.strip_suffix('G') {
            Some(gibibytes) => gibibytes.parse::<u64>().ok()?.checked_mul(1024),
            None => value.parse().ok(),
        }
    }

    /// Whether `name` is one of `other_variables`, and not the visibility variable itself.
    pub fn reads_other_variable(&self, name: &str) -> bool {
        self.other_variables.iter().any(|other| other.matches(name))
            && self.visibility.as_ref().is_none_or(|visibility| visibility.variable != name)
    }

    /// Every name from which its runtime takes devices.
    pub fn variables(&self) -> impl Iterator<Item = VariableName> {
        let visibility = self.visibility.iter().map(|visibility| VariableName::Exactly(visibility.variable));
        visibility.chain(self.other_variables.iter().copied())
    }
}

impl VariableName {
    pub fn text(self) -> &'static str {
        let (Self::Exactly(text) | Self::StartingWith(text)) = self;
        text
    }

    pub fn matches(self, name: &str) -> bool {
        match self {
            Self::Exactly(whole) => name == whole,
            Self::StartingWith(start) => name.starts_with(start),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_resource_outside_the_table_is_nvidias() {
        for (resource, vendor) in [
            ("nvidia.com/a100", "NVIDIA"),
            ("amd.com/cpx_nps4", "AMD"),
            ("gpu.intel.com/xe", "Intel"),
            ("habana.ai/gaudi", "Habana"),
            ("deviceclass.resource.kubernetes.io/gpu.amd.com", "AMD"),
            ("example.com/shared-gpu", "NVIDIA"),
        ] {
            assert_eq!(Vendor::of_resource(resource).name, vendor);
        }
        assert_eq!(Vendor::offering("amd.com/gpu"), Some(&AMD));
        assert_eq!(Vendor::offering("gpu.intel.com/monitoring"), None);
    }

    #[test]
    fn memory_labels_are_read_in_mebibytes() {
        assert_eq!(NVIDIA.memory_mib("81920"), Some(81920));
        assert_eq!(AMD.memory_mib("192G"), Some(196_608));
        assert_eq!([AMD.memory_mib("G"), AMD.memory_mib("99999999999999999G")], [None, None]);
    }
}
