//! The CUDA driver's C functions, as `cuda.h` declares them.

// They come from a library that is opened at run time.
#![allow(unsafe_code, non_snake_case, clippy::too_many_arguments)]

use std::ffi::{CStr, c_char, c_void};
use std::sync::LazyLock;
use std::{fmt, ptr};

use libloading::Library;

use crate::{Error, Result};

/// Only a driver installs this name. A toolkit's `libcuda.so` is a stub to link against.
const LIBRARY: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

/// A context, module, function, stream, event or graph.
pub type Handle = usize;

/// A `CUresult` other than success.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DriverError(u32);

impl DriverError {
    pub const OUT_OF_MEMORY: Self = Self(2);
    pub const STUB_LIBRARY: Self = Self(34);
    pub const NO_DEVICE: Self = Self(100);
    pub const INVALID_PTX: Self = Self(218);
    /// Also for a function, or the whole library, that is not there.
    pub const NOT_FOUND: Self = Self(500);
    pub const NOT_READY: Self = Self(600);
}

impl fmt::Display for DriverError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // SAFETY: on success the driver gives a string that lasts.
        match unsafe {
            out(ptr::null(), |text| cuGetErrorString(self.0, text)).map(|it| CStr::from_ptr(it))
        } {
            Ok(text) => f.write_str(&text.to_string_lossy()),
            Err(_) => write!(f, "error {}", self.0),
        }
    }
}

/// Names the step that a driver call belongs to, in case it fails.
pub trait Doing<T> {
    fn doing(self, step: &'static str) -> Result<T>;
}

impl<T> Doing<T> for Result<T, DriverError> {
    fn doing(self, step: &'static str) -> Result<T> {
        self.map_err(|error| Error::Driver {
            api: lodger_planner::Api::Cuda,
            doing: step,
            reason: error.to_string(),
        })
    }
}

/// What a `call` writes through its pointer.
pub fn out<T>(
    mut value: T,
    call: impl FnOnce(*mut T) -> Result<(), DriverError>,
) -> Result<T, DriverError> {
    call(&raw mut value).map(|()| value)
}

// SAFETY: the driver's initialisers have no preconditions.
static DRIVER: LazyLock<Option<Library>> = LazyLock::new(|| unsafe { Library::new(LIBRARY) }.ok());

macro_rules! functions {
    ($($name:ident($($argument:ident: $type:ty),*);)+) => {$(
        pub unsafe fn $name($($argument: $type),*) -> Result<(), DriverError> {
            type Function = unsafe extern "system" fn($($type),*) -> u32;
            static FUNCTION: LazyLock<Option<Function>> = LazyLock::new(|| {
                // SAFETY: that is its type, and the library is never closed.
                unsafe { DRIVER.as_ref()?.get(stringify!($name)).ok().map(|found| *found) }
            });
            // SAFETY: the caller keeps to the function's documentation.
            match unsafe { FUNCTION.ok_or(DriverError::NOT_FOUND)?($($argument),*) } {
                0 => Ok(()),
                code => Err(DriverError(code)),
            }
        }
    )+};
}

functions! {
    cuInit(flags: u32);
    cuDriverGetVersion(version: *mut i32);
    cuGetErrorString(code: u32, text: *mut *const c_char);
    cuDeviceGetCount(count: *mut i32);
    cuDeviceGet(device: *mut i32, ordinal: i32);
    cuDeviceGetName(name: *mut u8, capacity: i32, device: i32);
    cuDeviceGetUuid_v2(uuid: *mut [u8; 16], device: i32);
    cuDeviceGetAttribute(value: *mut i32, attribute: u32, device: i32);
    cuDeviceTotalMem_v2(bytes: *mut usize, device: i32);
    cuDevicePrimaryCtxRetain(context: *mut Handle, device: i32);
    cuDevicePrimaryCtxRelease_v2(device: i32);
    cuCtxSetCurrent(context: Handle);

    cuModuleLoadData(module: *mut Handle, image: *const c_char);
    cuModuleGetFunction(function: *mut Handle, module: Handle, name: *const c_char);
    cuLaunchKernel(
        function: Handle, x: u32, y: u32, z: u32, threads_x: u32, threads_y: u32, threads_z: u32,
        shared_bytes: u32, stream: Handle, arguments: *mut *const u64, extra: *mut *mut c_void
    );

    cuMemGetInfo_v2(free: *mut usize, total: *mut usize);
    cuMemAlloc_v2(address: *mut u64, bytes: usize);
    cuMemFree_v2(address: u64);
    cuMemHostAlloc(start: *mut *mut u8, bytes: usize, flags: u32);
    cuMemHostGetDevicePointer_v2(address: *mut u64, start: *mut u8, flags: u32);
    cuMemFreeHost(start: *mut u8);
    cuMemHostRegister_v2(start: *const u8, bytes: usize, flags: u32);
    cuMemHostUnregister(start: *const u8);
    cuMemcpyHtoD_v2(target: u64, source: *const u8, bytes: usize);
    cuMemcpyHtoDAsync_v2(target: u64, source: *const u8, bytes: usize, stream: Handle);
    cuMemcpyDtoHAsync_v2(target: *mut u8, source: u64, bytes: usize, stream: Handle);
    cuMemcpyDtoDAsync_v2(target: u64, source: u64, bytes: usize, stream: Handle);
    cuMemsetD8Async(target: u64, value: u8, bytes: usize, stream: Handle);

    cuStreamCreate(stream: *mut Handle, flags: u32);
    cuStreamDestroy_v2(stream: Handle);
    cuStreamSynchronize(stream: Handle);
    cuStreamQuery(stream: Handle);
    cuStreamWaitEvent(stream: Handle, event: Handle, flags: u32);
    cuEventCreate(event: *mut Handle, flags: u32);
    cuEventDestroy_v2(event: Handle);
    cuEventRecord(event: Handle, stream: Handle);
    cuEventSynchronize(event: Handle);
    cuEventQuery(event: Handle);
    cuEventElapsedTime(milliseconds: *mut f32, start: Handle, end: Handle);

    cuStreamBeginCapture_v2(stream: Handle, mode: u32);
    cuStreamEndCapture(stream: Handle, graph: *mut Handle);
    cuGraphInstantiateWithFlags(executable: *mut Handle, graph: Handle, flags: u64);
    cuGraphDestroy(graph: Handle);
    cuGraphExecDestroy(executable: Handle);
    cuGraphLaunch(executable: Handle, stream: Handle);
}
