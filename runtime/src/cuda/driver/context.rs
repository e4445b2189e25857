//! A GPU's context and the kernels in it, kept for the life of the process.
//!
//! Without its cache on the disk, a driver takes seconds to compile the modules.

// Contexts and modules are C handles.
#![allow(unsafe_code)]

use std::collections::HashMap;
use std::ffi::CString;
use std::sync::{Arc, Mutex, PoisonError};

use lodger_gguf::Bytes;

use super::api::{self, DriverError, Handle, out};
use super::device::Device;

static KEPT: Mutex<Vec<Arc<Context>>> = Mutex::new(Vec::new());

pub struct Context {
    pub device: Device,
    handle: Handle,
    /// By their PTX. They go with the context.
    modules: Mutex<HashMap<&'static str, Handle>>,
}

/// A kernel, for as long as its context lasts.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Function(pub(super) Handle);

impl Context {
    /// The context of `device`, made current on this thread. One that a failed kernel has spoilt is
    /// replaced, which works once nobody else holds it.
    pub fn of(device: Device) -> Result<Arc<Self>, DriverError> {
        let mut kept = KEPT.lock().unwrap_or_else(PoisonError::into_inner);
        kept.retain(|context| context.device != device || context.free_memory().is_ok());
        if let Some(context) = kept.iter().find(|context| context.device == device) {
            return Ok(Arc::clone(context));
        }
        // SAFETY: it only writes its result, and `drop` gives the reference back.
        let handle = out(0, |handle| unsafe { api::cuDevicePrimaryCtxRetain(handle, device.0) })?;
        let context = Arc::new(Self { device, handle, modules: Mutex::default() });
        kept.push(Arc::clone(&context));
        context.bind().map(|()| context)
    }

    /// Makes it current on this thread.
    pub fn bind(&self) -> Result<(), DriverError> {
        // SAFETY: the context is retained.
        unsafe { api::cuCtxSetCurrent(self.handle) }
    }

    /// The memory that the driver has left to give.
    pub fn free_memory(&self) -> Result<Bytes, DriverError> {
        self.bind()?;
        // SAFETY: it only writes its results.
        out(0, |free| unsafe { api::cuMemGetInfo_v2(free, &mut 0) }).map(|free| Bytes(free as u64))
    }

    /// Finds kernels in the module that `ptx` makes, which is compiled the first time.
    pub fn functions(
        &self,
        ptx: &'static str,
        names: impl Iterator<Item = &'static str>,
    ) -> Result<Vec<(&'static str, Function)>, DriverError> {
        let terminated = |text| CString::new(text).map_err(|_| DriverError::INVALID_PTX);
        let mut modules = self.modules.lock().unwrap_or_else(PoisonError::into_inner);
        if !modules.contains_key(ptx) {
            let image = terminated(ptx)?;
            // SAFETY: the text ends with a zero, and outlives the call.
            let module = out(0, |it| unsafe { api::cuModuleLoadData(it, image.as_ptr()) })?;
            modules.insert(ptx, module);
        }
        let module = modules[ptx];
        let find = |name| {
            let text = terminated(name)?;
            // SAFETY: as above, and the module is never unloaded.
            out(0, |found| unsafe { api::cuModuleGetFunction(found, module, text.as_ptr()) })
                .map(|found| (name, Function(found)))
        };
        names.map(find).collect()
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: all that lives in it has held it until now.
        let _ = unsafe { api::cuDevicePrimaryCtxRelease_v2(self.device.0) };
    }
}
