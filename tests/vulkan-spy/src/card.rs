//! A driver of one queue, disguised as a discrete GPU with a second.

use std::ptr;

use ash::vk::{self, AllocationCallbacks as Callbacks, Handle};

use crate::real::{REAL, is_told};

const TRANSFER_FAMILY: u32 = 1;

/// Each queue's handle is the real one's. The second's has its lowest bit set.
pub fn behind(queue: vk::Queue) -> (vk::Queue, bool) {
    (vk::Queue::from_raw(queue.as_raw() & !1), queue.as_raw() & 1 == 1)
}

pub unsafe extern "system" fn basics(
    of: vk::PhysicalDevice,
    it: &mut vk::PhysicalDeviceProperties,
) {
    // SAFETY: the caller's arguments.
    unsafe { (REAL.instance.get_physical_device_properties)(of, it) };
    if is_told("card") {
        it.device_type = vk::PhysicalDeviceType::DISCRETE_GPU;
    }
}

pub unsafe extern "system" fn families(
    of: vk::PhysicalDevice,
    count: &mut u32,
    all: *mut vk::QueueFamilyProperties,
) {
    // SAFETY: the caller's arguments, with room for as many as it was told.
    unsafe {
        (REAL.instance.get_physical_device_queue_family_properties)(of, count, all);
        if is_told("card") {
            assert_eq!(*count, TRANSFER_FAMILY, "the real driver has one family");
            *count += 1;
            if let Some(&first) = all.as_ref() {
                let queue_flags = vk::QueueFlags::TRANSFER;
                *all.add(1) = vk::QueueFamilyProperties { queue_flags, ..first };
            }
        }
    }
}

pub unsafe extern "system" fn open(
    of: vk::PhysicalDevice,
    info: &vk::DeviceCreateInfo<'_>,
    _: *const Callbacks<'_>,
    made: *mut vk::Device,
) -> vk::Result {
    let info = vk::DeviceCreateInfo { queue_create_info_count: 1, ..*info };
    // SAFETY: the caller's arguments, less a queue.
    unsafe { (REAL.instance.create_device)(of, &info, ptr::null(), made) }
}

pub unsafe extern "system" fn queue(of: vk::Device, family: u32, index: u32, it: &mut vk::Queue) {
    // SAFETY: the caller's arguments, for the one real family.
    unsafe { (REAL.device.get_device_queue)(of, 0, index, it) };
    *it = vk::Queue::from_raw(it.as_raw() | u64::from(family == TRANSFER_FAMILY));
}

pub unsafe extern "system" fn pool(
    of: vk::Device,
    info: &vk::CommandPoolCreateInfo<'_>,
    _: *const Callbacks<'_>,
    made: *mut vk::CommandPool,
) -> vk::Result {
    // SAFETY: the caller's arguments, for the one real family.
    unsafe { (REAL.device.create_command_pool)(of, &info.queue_family_index(0), ptr::null(), made) }
}
