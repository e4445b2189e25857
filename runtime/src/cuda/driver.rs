//! The driver's errors, and the kernels that it has loaded.

// cudarc's safe layer tracks every buffer with events, which makes ten driver calls of one launch.
#![allow(unsafe_code)]

use std::collections::HashMap;
use std::ffi::{CString, c_void};
use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaStream, DriverError, result, sys};

use super::launchers::{Kernel, THREADS, entries};
use crate::Error;

pub(super) fn describe(error: DriverError) -> String {
    error
        .error_string()
        .map_or_else(|_| format!("{:?}", error.0), |text| text.to_string_lossy().into_owned())
}

/// Names the step that a driver call belongs to, in case it fails.
pub(super) trait Doing<T> {
    fn doing(self, step: &'static str) -> Result<T, Error>;
}

impl<T> Doing<T> for Result<T, DriverError> {
    fn doing(self, step: &'static str) -> Result<T, Error> {
        self.map_err(|error| Error::Cuda { doing: step, reason: describe(error) })
    }
}

/// Kernels by name. The driver compiles each module once, and then caches it.
/// Its owner must outwait their launches.
pub(super) struct Library {
    modules: Vec<sys::CUmodule>,
    functions: HashMap<&'static str, sys::CUfunction>,
    context: Arc<CudaContext>,
}

impl Library {
    pub fn new(context: Arc<CudaContext>) -> Self {
        Self { modules: Vec::new(), functions: HashMap::new(), context }
    }

    pub fn load(&mut self, ptx: &'static str) -> Result<(), DriverError> {
        let terminated = |text| {
            CString::new(text).map_err(|_| DriverError(sys::CUresult::CUDA_ERROR_INVALID_PTX))
        };
        // SAFETY: the text ends with a zero, and outlives the call.
        let module = unsafe { result::module::load_data(terminated(ptx)?.as_ptr().cast()) }?;
        self.modules.push(module);
        for (name, _) in entries(ptx) {
            // SAFETY: the module stays loaded until the library is dropped.
            let function = unsafe { result::module::get_function(module, terminated(name)?) }?;
            self.functions.insert(name, function);
        }
        Ok(())
    }

    /// `name` is `K`'s own, or that of a kernel with the same parameters.
    pub fn prepare<K: Kernel>(&self, name: &str, kernel: &K, grid: [usize; 3]) -> Launch {
        Launch {
            function: self.functions[name],
            grid: grid.map(|blocks| blocks.try_into().unwrap_or(u32::MAX)),
            arguments: kernel.arguments(),
            lengths: K::LENGTHS,
        }
    }
}

impl Drop for Library {
    fn drop(&mut self) {
        // A failed card has reported its error already, and nothing more can be done for it.
        let _ = self.context.bind_to_thread();
        for &module in &self.modules {
            // SAFETY: its kernels have finished, and its functions go with this library.
            let _ = unsafe { result::module::unload(module) };
        }
    }
}

/// A kernel with all that it is given. Equal launches do the same work.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Launch {
    function: sys::CUfunction,
    grid: [u32; 3],
    arguments: Vec<u64>,
    lengths: &'static [usize],
}

impl Launch {
    pub fn start(&self, stream: &CudaStream) -> Result<(), DriverError> {
        let mut rest = self.arguments.as_slice();
        let pointers = self.lengths.iter().filter_map(|&length| rest.split_off(..length));
        let mut pointers: Vec<*mut c_void> =
            pointers.map(|words| words.as_ptr().cast_mut().cast()).collect();
        let (grid, block) = (self.grid.into(), (THREADS as u32, 1, 1));
        // SAFETY: a test holds each launcher's fields to its kernel's parameters, which are only
        // read. Addresses name the card's memory, where a wrong one is the driver's to report.
        unsafe {
            result::launch_kernel(self.function, grid, block, 0, stream.cu_stream(), &mut pointers)
        }
    }
}
