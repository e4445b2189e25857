//! Allocations, by what they are used for.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::Mutex;
use std::{iter, ptr};

use ash::vk::{self, AllocationCallbacks as Callbacks, TaggedStructure};

use crate::real::{REAL, is_told, setting};
use crate::report::report;

#[derive(Clone, Copy, PartialEq)]
enum Use {
    Vram,
    Mapped,
    Imported,
}

static LIVE: Mutex<BTreeMap<vk::DeviceMemory, (Use, u64)>> = Mutex::new(BTreeMap::new());

fn held(kind: Use) -> u64 {
    LIVE.lock().unwrap().values().filter(|it| it.0 == kind).map(|it| it.1).sum()
}

/// By the time that work is submitted, whatever is to be mapped has been.
pub fn note_peaks() {
    let mut report = report();
    report.peak_bytes = report.peak_bytes.max(held(Use::Vram));
    report.pinned_bytes = report.pinned_bytes.max(held(Use::Mapped));
    report.imported_bytes = report.imported_bytes.max(held(Use::Imported));
}

/// # Safety
/// `next` starts a chain of Vulkan's structures.
unsafe fn find<T: TaggedStructure>(next: *const c_void) -> Option<*mut T> {
    // SAFETY: each starts with its type and the next one's address.
    unsafe {
        let first = next.cast::<vk::BaseInStructure<'_>>().as_ref();
        let found = iter::successors(first, |it| it.p_next.as_ref())
            .find(|it| it.s_type == T::STRUCTURE_TYPE);
        found.map(|it| ptr::from_ref(it).cast_mut().cast())
    }
}

pub unsafe extern "system" fn limits(
    of: vk::PhysicalDevice,
    all: &mut vk::PhysicalDeviceProperties2<'_>,
) {
    // SAFETY: the caller's arguments, which are for writing.
    unsafe {
        (REAL.instance_1.get_physical_device_properties2)(of, all);
        let asked = find::<vk::PhysicalDeviceVulkan11Properties<'_>>(all.p_next);
        if let Some((asked, limit)) = asked.zip(setting("limit")) {
            (*asked).max_memory_allocation_size = limit;
        }
        if is_told("card") {
            all.properties.device_type = vk::PhysicalDeviceType::DISCRETE_GPU;
        }
    }
}

pub unsafe extern "system" fn buffer(
    of: vk::Device,
    info: &vk::BufferCreateInfo<'_>,
    _: *const Callbacks<'_>,
    made: *mut vk::Buffer,
) -> vk::Result {
    let is_shared = info.sharing_mode == vk::SharingMode::CONCURRENT;
    assert_eq!(is_shared, is_told("card"), "any buffer may meet both queues");
    // Only shaders read imported pages, and those beyond the first stay mapped.
    let is_imported = !info.p_next.is_null();
    let size = if is_told("short-buffers") && is_imported { 4096 } else { info.size };
    let info = info.sharing_mode(vk::SharingMode::EXCLUSIVE).size(size);
    // SAFETY: the caller's arguments, for the one real family.
    unsafe { (REAL.device.create_buffer)(of, &info, ptr::null(), made) }
}

pub unsafe extern "system" fn allocate(
    of: vk::Device,
    info: &vk::MemoryAllocateInfo<'_>,
    _: *const Callbacks<'_>,
    made: &mut vk::DeviceMemory,
) -> vk::Result {
    let size = info.allocation_size;
    assert!(setting("limit").is_none_or(|most: u64| size <= most), "{size} is over the limit");
    if setting("vram").is_some_and(|most: u64| held(Use::Vram) + size > most) {
        return vk::Result::ERROR_OUT_OF_DEVICE_MEMORY;
    }
    // SAFETY: the caller's arguments.
    let (outcome, pages) = unsafe {
        let pages = find::<vk::ImportMemoryHostPointerInfoEXT<'_>>(info.p_next);
        ((REAL.device.allocate_memory)(of, info, ptr::null(), made), pages)
    };
    if outcome == vk::Result::SUCCESS {
        report().allocations += 1;
        LIVE.lock().unwrap().insert(*made, (pages.map_or(Use::Vram, |_| Use::Imported), size));
    }
    outcome
}

pub unsafe extern "system" fn map(
    of: vk::Device,
    memory: vk::DeviceMemory,
    offset: u64,
    size: u64,
    flags: vk::MemoryMapFlags,
    start: *mut *mut c_void,
) -> vk::Result {
    LIVE.lock().unwrap().entry(memory).and_modify(|it| it.0 = Use::Mapped);
    // SAFETY: the caller's arguments.
    unsafe { (REAL.device.map_memory)(of, memory, offset, size, flags, start) }
}

pub unsafe extern "system" fn free(of: vk::Device, it: vk::DeviceMemory, _: *const Callbacks<'_>) {
    LIVE.lock().unwrap().remove(&it);
    // SAFETY: the caller's arguments.
    unsafe { (REAL.device.free_memory)(of, it, ptr::null()) }
}
