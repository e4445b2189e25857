//! A stand-in for Vulkan's loader, which lists the devices in `VULKAN_SIM_DEVICES` and runs nothing.
//!
//! A line of that is `NAME|KIND|VENDOR:PRODUCT|BUS:SLOT|LOCAL|BUDGET|HOST`. The kind is `discrete`,
//! `integrated` or `cpu`, and the next two are hexadecimal. The rest are MiB: the device's own heap,
//! what a process may take of it, and the heap in RAM. A `-` for the bus or the budget leaves that
//! extension out, and asking for it then aborts. Lines with one bus and slot are one GPU under two
//! drivers. A device has all that lodger needs, unless its name has `(old)`, and none can be opened.

// It is a C library.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char};
use std::path::PathBuf;
use std::sync::LazyLock;
use std::{env, ptr};

use ash::ext;
use ash::vk::{self, Handle, PhysicalDeviceType, TaggedStructure};

/// The library that cargo built beside the calling test, to be linked to as `libvulkan.so.1`.
pub fn library() -> PathBuf {
    env::current_exe().expect("a test has a path").with_file_name("libvulkan_sim.so")
}

struct Device {
    name: CString,
    kind: PhysicalDeviceType,
    ids: (u32, u32),
    place: Option<(u32, u32)>,
    /// Of its own heap, of that heap's budget, and of the heap in RAM.
    bytes: [Option<u64>; 3],
}

static DEVICES: LazyLock<Vec<Device>> = LazyLock::new(|| {
    let lines = env::var("VULKAN_SIM_DEVICES").unwrap_or_default();
    lines.lines().map(|line| parse(line).expect("a line has seven fields")).collect()
});

fn parse(line: &str) -> Option<Device> {
    let [name, kind, ids, place, local, budget, host] = Vec::from_iter(line.split('|'))[..] else {
        return None;
    };
    let pair = |text: &str| {
        let (first, second) = text.split_once(':')?;
        u32::from_str_radix(first, 16).ok().zip(u32::from_str_radix(second, 16).ok())
    };
    let kind = match kind {
        "discrete" => PhysicalDeviceType::DISCRETE_GPU,
        "integrated" => PhysicalDeviceType::INTEGRATED_GPU,
        _ => PhysicalDeviceType::CPU,
    };
    let bytes = [local, budget, host].map(|mib| mib.parse::<u64>().ok().map(|mib| mib << 20));
    Some(Device {
        name: CString::new(name).ok()?,
        kind,
        ids: pair(ids)?,
        place: pair(place),
        bytes,
    })
}

fn device(handle: vk::PhysicalDevice) -> &'static Device {
    &DEVICES[handle.as_raw() as usize - 1]
}

/// A GeForce has that of cuda-sim's GPU.
fn uuid(handle: vk::PhysicalDevice) -> [u8; vk::UUID_SIZE] {
    match *device(handle) {
        Device { ids: (0x10de, _), .. } => *b"cuda-sim-card-00",
        Device { place: Some((bus, slot)), .. } => u128::from(bus << 16 | slot << 8).to_be_bytes(),
        _ => [handle.as_raw() as u8; vk::UUID_SIZE],
    }
}

/// The structure of that type among those that follow `next`.
///
/// # Safety
/// `next` is null or starts a chain of structures that outlive `'a`.
unsafe fn chained<'a, T: TaggedStructure>(next: *mut std::ffi::c_void) -> Option<&'a mut T> {
    let mut link = next.cast::<vk::BaseOutStructure>();
    // SAFETY: the caller's promise, and every structure starts with its type and the next one.
    unsafe {
        while !link.is_null() && (*link).s_type != T::STRUCTURE_TYPE {
            link = (*link).p_next;
        }
        link.cast::<T>().as_mut()
    }
}

/// Gives the number of `items` if `out` is null, and else as many as it has room for.
///
/// # Safety
/// `out` is null or has room for `count`.
unsafe fn list<T: Copy>(items: &[T], count: &mut u32, out: *mut T) -> vk::Result {
    *count = if out.is_null() { items.len() as u32 } else { (*count).min(items.len() as u32) };
    if !out.is_null() {
        // SAFETY: the caller's promise.
        unsafe { ptr::copy_nonoverlapping(items.as_ptr(), out, *count as usize) };
    }
    vk::Result::SUCCESS
}

extern "system" fn version(version: &mut u32) -> vk::Result {
    *version = vk::API_VERSION_1_3;
    vk::Result::SUCCESS
}

extern "system" fn create(_: *const (), _: *const (), instance: &mut vk::Instance) -> vk::Result {
    *instance = vk::Instance::from_raw(1);
    if DEVICES.is_empty() { vk::Result::ERROR_INCOMPATIBLE_DRIVER } else { vk::Result::SUCCESS }
}

extern "system" fn instance_extensions(
    _: *const c_char,
    count: &mut u32,
    _: *mut (),
) -> vk::Result {
    *count = 0;
    vk::Result::SUCCESS
}

extern "system" fn queues(_: vk::PhysicalDevice, count: &mut u32, _: *mut ()) {
    *count = 0;
}

extern "system" fn open(
    _: vk::PhysicalDevice,
    _: *const (),
    _: *const (),
    _: *mut (),
) -> vk::Result {
    vk::Result::ERROR_INITIALIZATION_FAILED
}

extern "system" fn destroy(_: vk::Instance, _: *const ()) {}

unsafe extern "system" fn devices(
    _: vk::Instance,
    count: &mut u32,
    out: *mut vk::PhysicalDevice,
) -> vk::Result {
    let handles = Vec::from_iter((1..=DEVICES.len() as u64).map(vk::PhysicalDevice::from_raw));
    // SAFETY: Vulkan asks the same of its caller.
    unsafe { list(&handles, count, out) }
}

unsafe extern "system" fn extensions(
    handle: vk::PhysicalDevice,
    _: *const c_char,
    count: &mut u32,
    out: *mut vk::ExtensionProperties,
) -> vk::Result {
    let Device { place, bytes: [_, budget, _], .. } = device(handle);
    let names = [place.map(|_| ext::pci_bus_info::NAME), budget.map(|_| ext::memory_budget::NAME)];
    let named = |name| vk::ExtensionProperties::default().extension_name(name).ok();
    let all = Vec::from_iter(names.into_iter().flatten().filter_map(named));
    // SAFETY: Vulkan asks the same of its caller.
    unsafe { list(&all, count, out) }
}

unsafe extern "system" fn basics(
    handle: vk::PhysicalDevice,
    out: *mut vk::PhysicalDeviceProperties,
) {
    let Device { name, kind, ids: (vendor, product), .. } = device(handle);
    let named = vk::PhysicalDeviceProperties::default().device_name(name).expect("a short name");
    let is_old = name.to_string_lossy().contains("(old)");
    let version = if is_old { vk::API_VERSION_1_2 } else { vk::API_VERSION_1_3 };
    let limits = vk::PhysicalDeviceLimits::default()
        .max_push_constants_size(256)
        .max_compute_shared_memory_size(32 << 10)
        .max_compute_work_group_invocations(1024);
    let basics = named.api_version(version).device_type(*kind).limits(limits);
    // SAFETY: Vulkan asks its caller for room, which need not be initialised.
    unsafe { out.write(basics.vendor_id(*vendor).device_id(*product)) };
}

unsafe extern "system" fn properties(
    handle: vk::PhysicalDevice,
    out: &mut vk::PhysicalDeviceProperties2,
) {
    // SAFETY: Vulkan asks its caller for a sound chain.
    unsafe {
        basics(handle, &mut out.properties);
        if let Some(ids) = chained::<vk::PhysicalDeviceIDProperties>(out.p_next) {
            ids.device_uuid = uuid(handle);
        }
        if let Some(one) = chained::<vk::PhysicalDeviceVulkan11Properties>(out.p_next) {
            (one.device_uuid, one.subgroup_size) = (uuid(handle), 32);
            one.subgroup_supported_operations = vk::SubgroupFeatureFlags::from_raw(0xff);
        }
        if let Some(two) = chained::<vk::PhysicalDeviceVulkan12Properties>(out.p_next) {
            two.shader_signed_zero_inf_nan_preserve_float32 = vk::TRUE;
        }
        if let Some(bus) = chained::<vk::PhysicalDevicePCIBusInfoPropertiesEXT>(out.p_next) {
            (bus.pci_bus, bus.pci_device) = device(handle).place.expect("no such extension");
        }
    }
}

unsafe extern "system" fn features(_: vk::PhysicalDevice, out: &mut vk::PhysicalDeviceFeatures2) {
    out.features.shader_int64 = vk::TRUE;
    // SAFETY: Vulkan asks its caller for a sound chain.
    if let Some(features) = unsafe { chained::<vk::PhysicalDeviceVulkan11Features>(out.p_next) } {
        features.storage_buffer16_bit_access = vk::TRUE;
    }
}

unsafe extern "system" fn memory(
    handle: vk::PhysicalDevice,
    out: &mut vk::PhysicalDeviceMemoryProperties2,
) {
    let [local, budget, host] = device(handle).bytes;
    let heap = |size: Option<u64>| vk::MemoryHeap::default().size(size.unwrap_or(0));
    let heaps = [heap(local).flags(vk::MemoryHeapFlags::DEVICE_LOCAL), heap(host)];
    out.memory_properties = out.memory_properties.memory_heaps(&heaps);
    // SAFETY: Vulkan asks its caller for a sound chain.
    let budgets = unsafe { chained::<vk::PhysicalDeviceMemoryBudgetPropertiesEXT>(out.p_next) };
    if let Some(budgets) = budgets {
        let sizes = [budget.expect("no such extension"), heaps[1].size];
        budgets.heap_budget[..2].copy_from_slice(&sizes);
    }
}

#[unsafe(no_mangle)]
unsafe extern "system" fn vkGetInstanceProcAddr(_: vk::Instance, name: *const c_char) -> *const () {
    // SAFETY: Vulkan asks its caller for a C string.
    match unsafe { CStr::from_ptr(name) }.to_bytes() {
        b"vkEnumerateInstanceVersion" => version as *const (),
        b"vkCreateInstance" => create as *const (),
        b"vkEnumerateInstanceExtensionProperties" => instance_extensions as *const (),
        b"vkGetPhysicalDeviceQueueFamilyProperties" => queues as *const (),
        b"vkCreateDevice" => open as *const (),
        b"vkDestroyInstance" => destroy as *const (),
        b"vkEnumeratePhysicalDevices" => devices as *const (),
        b"vkEnumerateDeviceExtensionProperties" => extensions as *const (),
        b"vkGetPhysicalDeviceProperties" => basics as *const (),
        b"vkGetPhysicalDeviceProperties2" => properties as *const (),
        b"vkGetPhysicalDeviceFeatures2" => features as *const (),
        b"vkGetPhysicalDeviceMemoryProperties2" => memory as *const (),
        _ => ptr::null(),
    }
}
