//! The loader, and what it tells of each GPU before any is opened.

// The queries are C calls, into a library that is opened at run time.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::sync::OnceLock;

use ash::{Entry, Instance, amd, ext, khr, nv, vk};
use lodger_constants::THREADS;
use lodger_gguf::Bytes;

use crate::gpu::{GpuKind, NoGpu};

/// It has addresses, timelines and integer dot products, and fills every subgroup.
const VERSION: u32 = vk::API_VERSION_1_3;
/// What the largest launcher and the largest shader take.
pub const ARGUMENT_BYTES: u32 = 256;
const SHARED_BYTES: u32 = 32 << 10;
/// Where a Mac has one. Its own search leaves these out.
const MAC_LOADERS: [&str; 2] =
    ["/opt/homebrew/lib/libvulkan.dylib", "/usr/local/lib/libvulkan.dylib"];

/// It is kept for the life of the process, as the devices are.
pub struct Loader {
    pub entry: Entry,
    pub instance: Instance,
    pub adapters: Vec<Adapter>,
}

/// A GPU under one driver.
pub struct Adapter {
    pub handle: vk::PhysicalDevice,
    pub name: String,
    pub driver: String,
    pub uuid: u128,
    pub kind: GpuKind,
    pub limits: vk::PhysicalDeviceLimits,
    pub largest_allocation: Bytes,
    pub multiprocessors: u32,
    /// The usual width of a subgroup, if a shader can be sure of it, and whether it has to ask.
    pub subgroup: Option<(u32, bool)>,
    /// What RAM must be aligned to, if the driver can import it.
    pub import_alignment: Option<usize>,
    /// The first thing that lodger needs and that it does not have.
    pub lacks: Option<&'static str>,
    extensions: Vec<vk::ExtensionProperties>,
}

pub fn loader() -> Result<&'static Loader, NoGpu> {
    static LOADER: OnceLock<Result<Loader, NoGpu>> = OnceLock::new();
    // SAFETY: the loader is the system's own, and is never closed.
    LOADER.get_or_init(|| unsafe { Loader::open() }).as_ref().map_err(NoGpu::clone)
}

impl Loader {
    unsafe fn open() -> Result<Self, NoGpu> {
        let absent = |reason: &str| NoGpu::Absent(reason.into());
        let refusal = |error| match error {
            vk::Result::ERROR_INCOMPATIBLE_DRIVER => absent("no Vulkan driver was found"),
            // What a loader says when its drivers are all for other makers' GPUs.
            vk::Result::ERROR_INITIALIZATION_FAILED => absent("the Vulkan drivers see no GPU"),
            _ => NoGpu::Failed(format!("the Vulkan driver failed to start ({error})")),
        };
        // SAFETY: the structures are complete, and the handles are the instance's own.
        unsafe {
            let elsewhere = MAC_LOADERS.iter().filter(|_| cfg!(target_os = "macos"));
            let entry =
                elsewhere.fold(Entry::load(), |it, path| it.or_else(|_| Entry::load_from(path)));
            let entry = entry.map_err(|_| absent("no Vulkan loader was found"))?;
            if entry.try_enumerate_instance_version().ok().flatten() < Some(VERSION) {
                return Err(absent("the Vulkan loader is older than version 1.3"));
            }
            // Without this, a loader hides MoltenVK.
            let offered = entry.enumerate_instance_extension_properties(None).map_err(refusal)?;
            let portability = [khr::portability_enumeration::NAME.as_ptr()];
            let application = vk::ApplicationInfo::default().api_version(VERSION);
            let mut info = vk::InstanceCreateInfo::default().application_info(&application);
            if is_among(&offered, khr::portability_enumeration::NAME) {
                let flags = vk::InstanceCreateFlags::ENUMERATE_PORTABILITY_KHR;
                info = info.flags(flags).enabled_extension_names(&portability);
            }
            let instance = entry.create_instance(&info, None).map_err(refusal)?;
            let handles = instance.enumerate_physical_devices().map_err(refusal)?;
            let adapters = handles.into_iter().map(|it| Adapter::describe(&instance, it)).collect();
            Ok(Self { entry, instance, adapters })
        }
    }
}

fn is_among(extensions: &[vk::ExtensionProperties], name: &CStr) -> bool {
    extensions.iter().any(|it| it.extension_name_as_c_str() == Ok(name))
}

fn text(name: Result<&CStr, impl Sized>) -> String {
    name.map(|name| name.to_string_lossy().into_owned()).unwrap_or_default()
}

impl Adapter {
    pub fn has(&self, extension: &CStr) -> bool {
        is_among(&self.extensions, extension)
    }

    /// # Safety
    /// `handle` is one of `instance`'s.
    unsafe fn describe(instance: &Instance, handle: vk::PhysicalDevice) -> Self {
        // SAFETY: the caller's promise.
        let (basics, extensions) = unsafe {
            let extensions = instance.enumerate_device_extension_properties(handle);
            (instance.get_physical_device_properties(handle), extensions.unwrap_or_default())
        };
        let has = |name| is_among(&extensions, name);
        let mut one = vk::PhysicalDeviceVulkan11Properties::default();
        let mut two = vk::PhysicalDeviceVulkan12Properties::default();
        let mut three = vk::PhysicalDeviceVulkan13Properties::default();
        let mut import = vk::PhysicalDeviceExternalMemoryHostPropertiesEXT::default();
        let mut radeon = vk::PhysicalDeviceShaderCorePropertiesAMD::default();
        let mut geforce = vk::PhysicalDeviceShaderSMBuiltinsPropertiesNV::default();
        let mut storage = vk::PhysicalDeviceVulkan11Features::default();
        let mut all = vk::PhysicalDeviceProperties2::default();
        all = all.push_next(&mut one).push_next(&mut two).push_next(&mut three);
        if has(ext::external_memory_host::NAME) {
            all = all.push_next(&mut import);
        }
        if has(amd::shader_core_properties::NAME) {
            all = all.push_next(&mut radeon);
        }
        if has(nv::shader_sm_builtins::NAME) {
            all = all.push_next(&mut geforce);
        }
        let mut features = vk::PhysicalDeviceFeatures2::default().push_next(&mut storage);
        if basics.api_version >= VERSION {
            // SAFETY: the caller's promise; and the device has each structure's version or extension.
            unsafe {
                instance.get_physical_device_properties2(handle, &mut all);
                instance.get_physical_device_features2(handle, &mut features);
            }
        }

        let (limits, has_long_integers) = (basics.limits, features.features.shader_int64 != 0);
        let operations = vk::SubgroupFeatureFlags::ARITHMETIC | vk::SubgroupFeatureFlags::QUAD;
        let needs = [
            (basics.api_version >= VERSION, "Vulkan 1.3"),
            (has_long_integers, "64-bit integers"),
            (storage.storage_buffer16_bit_access != 0, "16-bit storage"),
            (one.subgroup_supported_operations.contains(operations), "subgroup arithmetic"),
            (two.shader_signed_zero_inf_nan_preserve_float32 != 0, "IEEE infinities and NaN"),
            (limits.max_push_constants_size >= ARGUMENT_BYTES, "256 bytes of push constants"),
            (limits.max_compute_shared_memory_size >= SHARED_BYTES, "32 KiB of shared memory"),
            (limits.max_compute_work_group_invocations >= THREADS as u32, "workgroups of 256"),
        ];
        let kind = match basics.device_type {
            vk::PhysicalDeviceType::CPU => GpuKind::Software,
            vk::PhysicalDeviceType::INTEGRATED_GPU => GpuKind::Integrated,
            _ => GpuKind::Discrete,
        };
        let arrays = radeon.shader_engine_count * radeon.shader_arrays_per_engine_count;
        let told = geforce.shader_sm_count.max(arrays * radeon.compute_units_per_shader_array);
        // For drivers that do not say: about those of an Arc, as a card and in a laptop.
        let usual = match kind {
            GpuKind::Discrete => 32,
            GpuKind::Integrated => 8,
            GpuKind::Software => 1,
        };
        let varies = three.min_subgroup_size < three.max_subgroup_size;
        let may_ask = three.required_subgroup_size_stages.contains(vk::ShaderStageFlags::COMPUTE);
        Self {
            handle,
            name: text(basics.device_name_as_c_str()),
            driver: [text(two.driver_name_as_c_str()), text(two.driver_info_as_c_str())].join(" "),
            uuid: u128::from_be_bytes(one.device_uuid),
            kind,
            limits,
            // Shaders index a buffer with 32 bits.
            largest_allocation: Bytes(
                one.max_memory_allocation_size.min(three.max_buffer_size).min(u32::MAX.into()),
            ),
            multiprocessors: if told > 0 { told } else { usual },
            subgroup: (may_ask || !varies).then_some((one.subgroup_size, varies)),
            import_alignment: Some(import.min_imported_host_pointer_alignment as usize)
                .filter(|&alignment| alignment > 0),
            lacks: needs.into_iter().find(|(is_met, _)| !is_met).map(|(_, need)| need),
            extensions,
        }
    }

    /// The kinds of memory, and the size and the free part of each heap.
    pub fn memory(&self, loader: &Loader) -> (Vec<vk::MemoryType>, Vec<Heap>) {
        let mut budget = vk::PhysicalDeviceMemoryBudgetPropertiesEXT::default();
        let mut all = vk::PhysicalDeviceMemoryProperties2::default();
        let has_budget = self.has(ext::memory_budget::NAME);
        if has_budget {
            all = all.push_next(&mut budget);
        }
        // SAFETY: the handle is the instance's, and has the extension if that is asked.
        unsafe { loader.instance.get_physical_device_memory_properties2(self.handle, &mut all) };
        let memory = all.memory_properties;
        let heaps = memory.memory_heaps_as_slice();
        let is_local =
            |heap: &&vk::MemoryHeap| heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL);
        let largest = heaps.iter().filter(is_local).map(|heap| heap.size).max();
        let heap = |(index, heap): (usize, &vk::MemoryHeap)| {
            // Some drivers give a budget that is larger than the heap.
            let budgeted =
                if has_budget { budget.heap_budget[index].min(heap.size) } else { heap.size };
            Heap {
                // A card's smaller local heap is the window that the host sees.
                holds_model: self.kind != GpuKind::Discrete
                    || is_local(&heap) && Some(heap.size) == largest,
                size: Bytes(heap.size),
                free: Bytes(budgeted.saturating_sub(budget.heap_usage[index])),
            }
        };
        (memory.memory_types_as_slice().to_vec(), heaps.iter().enumerate().map(heap).collect())
    }

    /// The size of the heaps that hold a model, and what this process may still take of them.
    pub fn vram(&self, loader: &Loader) -> [Bytes; 2] {
        let (_, mut heaps) = self.memory(loader);
        heaps.retain(|heap| heap.holds_model);
        [heaps.iter().map(|it| it.size).sum(), heaps.iter().map(|it| it.free).sum()]
    }
}

pub struct Heap {
    pub holds_model: bool,
    pub size: Bytes,
    free: Bytes,
}
