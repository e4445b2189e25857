//! A stand-in for Vulkan's loader, which hands each call to the one at `VULKAN_SPY_LOADER`. At exit it
//! leaves its counts in `VULKAN_SPY_REPORT`. `VULKAN_SPY` lists what it does besides, with commas:
//!
//! | Word | The driver then |
//! |---|---|
//! | `card` | Is a discrete GPU, with a second queue that only transfers |
//! | `late=compute`, `late=transfer` | Starts that queue's work only once something waits for it |
//! | `limit=BYTES` | Has no larger allocation |
//! | `vram=BYTES` | Refuses memory beyond that, whatever its budget says |
//! | `lost=N` | Loses the device at that submission |
//! | `sloppy` | Has quotients and roots that are a unit or two off |
//! | `unfused` | Rounds an `fma` twice |
//! | `no-barriers`, `short-buffers` | Is given wrong calls, which a validation layer must notice |

// It is a C library. Each function trusts its caller as far as Vulkan does.
#![allow(unsafe_code)]

mod card;
mod memory;
mod real;
mod report;
mod rounding;
mod work;

use std::ffi::{CStr, c_char};
use std::mem::transmute;

use ash::vk::{self, PFN_vkVoidFunction as Function};

use real::REAL;

/// The spy's own function of this `name`, if it has one, in place of the `real` one.
unsafe fn instead(name: *const c_char, real: Function) -> Function {
    // SAFETY: Vulkan asks its caller for a C string.
    let own = match unsafe { CStr::from_ptr(name) }.to_bytes() {
        b"vkGetDeviceProcAddr" => device_function as *const (),
        b"vkGetPhysicalDeviceProperties" => card::basics as *const (),
        b"vkGetPhysicalDeviceQueueFamilyProperties" => card::families as *const (),
        b"vkCreateDevice" => card::open as *const (),
        b"vkGetDeviceQueue" => card::queue as *const (),
        b"vkCreateCommandPool" => card::pool as *const (),
        b"vkGetPhysicalDeviceProperties2" => memory::limits as *const (),
        b"vkCreateBuffer" => memory::buffer as *const (),
        b"vkAllocateMemory" => memory::allocate as *const (),
        b"vkMapMemory" => memory::map as *const (),
        b"vkFreeMemory" => memory::free as *const (),
        b"vkCreateShaderModule" => rounding::module as *const (),
        b"vkBeginCommandBuffer" => work::begin as *const (),
        b"vkCmdDispatch" => work::dispatch as *const (),
        b"vkCmdPipelineBarrier2" => work::barrier as *const (),
        b"vkQueueSubmit2" => work::submit as *const (),
        b"vkWaitSemaphores" => work::wait as *const (),
        _ => return real,
    };
    // SAFETY: it has the signature that the caller will give it.
    real.and(unsafe { transmute::<*const (), Function>(own) })
}

#[unsafe(no_mangle)]
unsafe extern "system" fn vkGetInstanceProcAddr(of: vk::Instance, name: *const c_char) -> Function {
    // SAFETY: the caller's arguments.
    unsafe { instead(name, (REAL.entry.get_instance_proc_addr)(of, name)) }
}

unsafe extern "system" fn device_function(of: vk::Device, name: *const c_char) -> Function {
    // SAFETY: the caller's arguments.
    unsafe { instead(name, (REAL.instance.get_device_proc_addr)(of, name)) }
}
