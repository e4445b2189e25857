//! The real loader, and how the spy is told to depart from it.

use std::env;
use std::ffi::{CStr, c_void};
use std::str::FromStr;
use std::sync::LazyLock;

use libloading::Library;

pub struct Real {
    pub entry: ash::StaticFn,
    pub instance: ash::InstanceFnV1_0,
    pub instance_1: ash::InstanceFnV1_1,
    pub device: ash::DeviceFnV1_0,
    pub device_2: ash::DeviceFnV1_2,
    pub device_3: ash::DeviceFnV1_3,
    _library: Library,
}

pub static REAL: LazyLock<Real> = LazyLock::new(|| {
    let path = env::var_os("VULKAN_SPY_LOADER").expect("VULKAN_SPY_LOADER names a loader");
    // SAFETY: it is Khronos's loader, which exports every core function, and it is never closed.
    let library = unsafe { Library::new(path) }.expect("the real loader opens");
    // SAFETY: the same.
    let find = |name: &CStr| *unsafe { library.get::<*const c_void>(name) }.expect("it is core");
    Real {
        entry: ash::StaticFn::load(find),
        instance: ash::InstanceFnV1_0::load(find),
        instance_1: ash::InstanceFnV1_1::load(find),
        device: ash::DeviceFnV1_0::load(find),
        device_2: ash::DeviceFnV1_2::load(find),
        device_3: ash::DeviceFnV1_3::load(find),
        _library: library,
    }
});

static WORDS: LazyLock<String> = LazyLock::new(|| env::var("VULKAN_SPY").unwrap_or_default());

pub fn is_told(word: &str) -> bool {
    WORDS.split(',').any(|it| it == word)
}

/// What follows `name=`.
pub fn setting<T: FromStr>(name: &str) -> Option<T> {
    WORDS.split(',').find_map(|word| word.strip_prefix(name)?.strip_prefix('=')?.parse().ok())
}
