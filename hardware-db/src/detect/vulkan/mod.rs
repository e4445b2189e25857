//! The GPUs that llama.cpp's Vulkan build would use.

mod query;

use ash::vk::{DriverId, PhysicalDeviceType};

pub use query::{Device, devices};

pub const VISIBLE: &str = "GGML_VK_VISIBLE_DEVICES";

impl Device {
    /// Whether it is hardware on which llama.cpp runs. Mesa's lavapipe is not.
    pub fn is_gpu(&self) -> bool {
        self.is_supported && (self.kind == PhysicalDeviceType::DISCRETE_GPU || self.is_integrated())
    }

    pub fn is_integrated(&self) -> bool {
        self.kind == PhysicalDeviceType::INTEGRATED_GPU
    }

    /// Its name without what drivers add: `Radeon RX 580 Series (RADV POLARIS10)`.
    pub fn model(&self) -> &str {
        let name = self.name.split(" (").next().unwrap_or_default().trim();
        name.strip_suffix(" Series").unwrap_or(name)
    }

    /// Its UUID, as NVML spells one.
    pub fn spelt_uuid(&self) -> String {
        let hex = format!("{:032x}", u128::from_be_bytes(self.uuid));
        ["GPU", &hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
    }

    fn is_same_gpu(&self, other: &Self) -> bool {
        self.uuid == other.uuid || (self.luid.is_some() && self.luid == other.luid)
    }

    /// Of two drivers for one GPU, llama.cpp keeps the one that is lower here.
    fn rank(&self) -> u8 {
        match self.driver {
            DriverId::MESA_RADV
            | DriverId::INTEL_OPEN_SOURCE_MESA
            | DriverId::NVIDIA_PROPRIETARY
            | DriverId::QUALCOMM_PROPRIETARY => 0,
            DriverId::AMD_PROPRIETARY => 2,
            DriverId::MESA_DOZEN => 3,
            _ => 1,
        }
    }
}

/// The GPUs that llama.cpp takes when [`VISIBLE`] is `list`, each once, with its number there.
pub fn visible<'a>(devices: &'a [Device], list: Option<&str>) -> Vec<(usize, &'a Device)> {
    let taken = match list {
        Some(list) => {
            let entries = list.split([',', ' ']).filter(|entry| !entry.is_empty());
            let indices = entries.map_while(|entry| entry.parse::<usize>().ok());
            // One index too large, and it has no Vulkan at all.
            indices.map(|index| devices.get(index)).collect::<Option<_>>().unwrap_or_default()
        }
        None => by_default(devices),
    };
    let is_new = |&(number, device): &(usize, &Device)| {
        device.is_gpu() && !taken[..number].iter().any(|earlier| earlier.is_same_gpu(device))
    };
    taken.iter().copied().enumerate().filter(is_new).collect()
}

fn by_default(devices: &[Device]) -> Vec<&Device> {
    let mut taken: Vec<&Device> = Vec::new();
    for device in devices.iter().filter(|device| device.is_gpu()) {
        taken.retain(|earlier| !earlier.is_same_gpu(device) || earlier.rank() <= device.rank());
        if !taken.iter().any(|earlier| earlier.is_same_gpu(device)) {
            taken.push(device);
        }
    }
    taken
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gpus_are_numbered_as_in_llama_cpp() {
        let devices = [
            ("amdvlk", 1, PhysicalDeviceType::DISCRETE_GPU, DriverId::AMD_OPEN_SOURCE),
            ("lavapipe", 2, PhysicalDeviceType::CPU, DriverId::MESA_LLVMPIPE),
            ("intel", 3, PhysicalDeviceType::INTEGRATED_GPU, DriverId::INTEL_OPEN_SOURCE_MESA),
            ("radv", 1, PhysicalDeviceType::DISCRETE_GPU, DriverId::MESA_RADV),
            ("dozen", 3, PhysicalDeviceType::INTEGRATED_GPU, DriverId::MESA_DOZEN),
        ]
        .map(|(name, gpu, kind, driver)| {
            let (name, uuid) = (name.to_owned(), [gpu; 16]);
            Device { name, uuid, kind, driver, is_supported: true, ..Device::default() }
        });
        for (list, expected) in [
            (None, &[(0, "intel"), (1, "radv")][..]),
            (Some("0, 2"), &[(0, "amdvlk"), (1, "intel")]),
            (Some("1,3,0"), &[(1, "radv")]),
            (Some("0,5"), &[]),
            (Some(""), &[]),
        ] {
            let taken =
                visible(&devices, list).into_iter().map(|(number, it)| (number, it.model()));
            assert_eq!(Vec::from_iter(taken), expected, "{list:?}");
        }
    }
}
