//! Machines that are not here: their sysfs, and what their Vulkan lists.

use std::fs;
use std::os::unix::fs::symlink;

use super::{Lodger, MIB};

impl Lodger {
    /// With a GPU at `place`, such as `03:00`, whose `id` is `VENDOR:DEVICE:REVISION`.
    pub fn with_card(self, place: &str, id: &str) -> Self {
        let minor = 128 + fs::read_dir(self.path("root/sys/class/drm")).map_or(0, Iterator::count);
        for (file, number) in ["vendor", "device", "revision"].into_iter().zip(id.split(':')) {
            self.write(&format!("{}/{file}", device(place)), format!("0x{number}\n"));
        }
        let node = format!("root/sys/class/drm/renderD{minor}");
        self.write(&format!("{node}/dev"), format!("226:{minor}\n"));
        symlink(self.path(&device(place)), self.path(&format!("{node}/device"))).unwrap();
        self.write(&format!("root/dev/dri/renderD{minor}"), "");
        self
    }

    /// The same under amdgpu, with the MiB of its VRAM, of that in use, and of the RAM it may map.
    pub fn with_radeon(self, place: &str, id: &str, mib: [u64; 3]) -> Self {
        for (file, mib) in ["vram_total", "vram_used", "gtt_total"].into_iter().zip(mib) {
            self.write(&format!("{}/mem_info_{file}", device(place)), format!("{}\n", mib * MIB));
        }
        self.with_card(place, id)
    }

    /// The same, as part of the processor.
    pub fn with_apu(self, place: &str, id: &str, mib: [u64; 3]) -> Self {
        self.write(&format!("{}/hwmon/hwmon3/in1_label", device(place)), "vddnb\n");
        self.with_radeon(place, id, mib)
    }

    /// With ROCm installed. After the CPU's, each node is a bus, a render node and its MiB.
    pub fn with_rocm(self, nodes: &[(u64, u64, u64)]) -> Self {
        let folder = "root/sys/class/kfd/kfd/topology/nodes";
        self.write(&format!("{folder}/0/properties"), "cpu_cores_count 16\nsimd_count 0\n");
        for (&(bus, minor, mib), node) in nodes.iter().zip(1..) {
            let location = bus << 8;
            let properties = format!(
                "simd_count 192\nlocation_id {location}\ndomain 0\ndrm_render_minor {minor}\n\
                 unique_id {node}\n"
            );
            self.write(&format!("{folder}/{node}/properties"), properties);
            let bank = format!("heap_type 1\nsize_in_bytes {}\n", mib * MIB);
            self.write(&format!("{folder}/{node}/mem_banks/0/properties"), bank);
        }
        self.write("root/dev/kfd", "");
        self.write("root/opt/rocm/.info/version", "7.1.0\n");
        self
    }

    /// With a loader that lists `devices`, as vulkan-sim reads them, and no variable that hides one.
    pub fn with_vulkan(mut self, devices: &[&str]) -> Self {
        fs::create_dir_all(self.path("lib")).unwrap();
        symlink(vulkan_sim::library(), self.path("lib/libvulkan.so.1")).unwrap();
        self.environment.retain(|(name, _)| *name != "CUDA_VISIBLE_DEVICES");
        let cuda = self.environment.iter().find(|(name, _)| *name == "LD_LIBRARY_PATH");
        let path = format!("{}:{}", self.path("lib").display(), cuda.map_or("", |it| &it.1));
        self.with("LD_LIBRARY_PATH", &path).with("VULKAN_SIM_DEVICES", &devices.join("\n"))
    }
}

fn device(place: &str) -> String {
    format!("root/sys/devices/pci0000:00/0000:{place}.0")
}
