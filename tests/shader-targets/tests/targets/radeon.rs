//! Mesa's compiler for Radeons. With `RADV_FORCE_FAMILY` set, it builds for that chip and needs none.

// Vulkan is C calls.
#![allow(unsafe_code)]

use std::collections::{BTreeMap, BTreeSet};

use ash::khr::pipeline_executable_properties as executables;
use ash::{Device, Entry, vk};
use lodger_constants::WHOLE_HEAD;

/// By constant: all weight types at once, and the mix of a Q4_K_M; each KV type; the widths of
/// attention's heads, and of DeltaNet's.
const CONSTANTS: [&[u32]; 4] =
    [&[!0, 1 | 1 << 8 | 7 << 12], &[0, 1, 8, 30], &[64, 128, 256], &[64, 128, 256]];

struct Radeon {
    device: Device,
    executables: executables::Device,
    layout: vk::PipelineLayout,
    _entry: Entry,
}

impl Radeon {
    fn open() -> Self {
        // SAFETY: the structures are complete, and nothing is ever destroyed.
        unsafe {
            let entry = Entry::load().unwrap();
            let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
            let info = vk::InstanceCreateInfo::default().application_info(&application);
            let instance = entry.create_instance(&info, None).unwrap();
            let gpu = instance.enumerate_physical_devices().unwrap()[0];
            let about = instance.get_physical_device_properties(gpu);
            assert_eq!(about.vendor_id, 0x1002, "{:?} is no Radeon", about.device_name_as_c_str());

            let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
            let extensions = [executables::NAME.as_ptr()];
            let mut statistics =
                vk::PhysicalDevicePipelineExecutablePropertiesFeaturesKHR::default()
                    .pipeline_executable_info(true);
            let info = vk::DeviceCreateInfo::default()
                .queue_create_infos(&queues)
                .enabled_extension_names(&extensions)
                .push_next(&mut statistics);
            let device = instance.create_device(gpu, &info, None).unwrap();
            let stage_flags = vk::ShaderStageFlags::COMPUTE;
            let arguments = [vk::PushConstantRange { stage_flags, offset: 0, size: 256 }];
            let info = vk::PipelineLayoutCreateInfo::default().push_constant_ranges(&arguments);
            let layout = device.create_pipeline_layout(&info, None).unwrap();
            let executables = executables::Device::new(&instance, &device);
            Self { device, executables, layout, _entry: entry }
        }
    }

    fn statistics(&self, words: &[u32], constants: [u32; 4]) -> BTreeMap<String, u64> {
        let entry = |id| vk::SpecializationMapEntry { constant_id: id, offset: 4 * id, size: 4 };
        let (entries, values) = ([0, 1, 2, 3].map(entry), constants.map(u32::to_ne_bytes));
        let constants =
            vk::SpecializationInfo::default().map_entries(&entries).data(values.as_flattened());
        // SAFETY: the structures are complete, and each statistic that is read is an integer.
        unsafe {
            let code = vk::ShaderModuleCreateInfo::default().code(words);
            let stage = vk::PipelineShaderStageCreateInfo::default()
                .stage(vk::ShaderStageFlags::COMPUTE)
                .module(self.device.create_shader_module(&code, None).unwrap())
                .name(c"main")
                .specialization_info(&constants);
            let info = vk::ComputePipelineCreateInfo::default()
                .flags(vk::PipelineCreateFlags::CAPTURE_STATISTICS_KHR)
                .stage(stage)
                .layout(self.layout);
            let made = self.device.create_compute_pipelines(Default::default(), &[info], None);
            let info = vk::PipelineExecutableInfoKHR::default().pipeline(made.unwrap()[0]);
            let all = self.executables.get_pipeline_executable_statistics(&info).unwrap();
            let name = |it: &vk::PipelineExecutableStatisticKHR| {
                it.name_as_c_str().unwrap().to_str().unwrap().to_owned()
            };
            all.iter().map(|it| (name(it), it.value.u64)).collect()
        }
    }
}

/// Every combination of the constants that a shader has.
fn specialisations(words: &[u32]) -> BTreeSet<[u32; 4]> {
    let has =
        |id: usize| words.array_windows().any(|&[a, _, b, c]| [a, b, c] == [0x40047, 1, id as u32]);
    let mut all = BTreeSet::from([[0; 4]]);
    for id in (0..4).filter(|&id| has(id)) {
        let with = |others: [u32; 4]| {
            CONSTANTS[id]
                .iter()
                .map(move |&it| [0, 1, 2, 3].map(|n| if n == id { it } else { others[n] }))
        };
        all = all.into_iter().flat_map(with).collect();
    }
    all
}

#[test]
fn every_pipeline_is_built_without_spills() {
    let (radeon, mut spilling) = (Radeon::open(), Vec::new());
    for (name, words) in crate::shaders() {
        // No model is given this one for heads wider than that.
        let is_used = |&[.., width]: &[u32; 4]| name != "delta_net" || width <= WHOLE_HEAD as u32;
        for constants in specialisations(&words).into_iter().filter(is_used) {
            let found = radeon.statistics(&words, constants);
            let line = format!("{name} {constants:x?}: {found:?}");
            println!("{line}");
            if ["Spilled SGPRs", "Spilled VGPRs", "Scratch size"].iter().any(|it| found[*it] > 0) {
                spilling.push(line);
            }
        }
    }
    assert!(spilling.is_empty(), "{spilling:#?}");
}
