//! VRAM and pinned RAM from the driver.
//!
//! Errors in freeing them are left: a failed GPU has reported its own already.

// The driver's allocations are C calls.
#![allow(unsafe_code)]

use std::ptr::{self, NonNull};
use std::sync::Arc;

use lodger_gguf::Bytes;

use super::driver::{Context, Doing, DriverError, api};
use crate::offload::{Address, HostMemory, Release, Span, Vram};
use crate::{Error, Result};

pub(super) fn allocate(context: &Arc<Context>, size: Bytes) -> Result<Vram> {
    let bytes = size.0 as usize;
    if bytes == 0 {
        return Ok(Vram::default());
    }
    // SAFETY: the host never dereferences the result.
    let address = match api::out(0, |it| unsafe { api::cuMemAlloc_v2(it, bytes) }) {
        Err(DriverError::OUT_OF_MEMORY) => return Err(Error::OutOfVram(size)),
        allocated => allocated.doing("allocating VRAM")?,
    };
    // SAFETY: it came from `cuMemAlloc`, and the host holds no reference into it.
    let _release = within(context, move |_| unsafe { api::cuMemFree_v2(address) });
    Ok(Vram { span: Span { address: Address(address), bytes }, _release })
}

/// Zeroed and pinned RAM.
pub(super) fn allocate_host(
    context: &Arc<Context>,
    size: Bytes,
    is_mapped: bool,
) -> Result<HostMemory, DriverError> {
    // Never write-combined, which is very slow to read.
    const DEVICE_MAP: u32 = 2;
    let (length, flags) = (size.0 as usize, if is_mapped { DEVICE_MAP } else { 0 });
    // SAFETY: the result is checked, and then initialised. Its owner leaves no copy in flight.
    unsafe {
        let start = api::out(ptr::null_mut(), |start| api::cuMemHostAlloc(start, length, flags))?;
        let first = NonNull::new(start).ok_or(DriverError::OUT_OF_MEMORY)?;
        first.write_bytes(0, length);
        let address = || api::out(0, |it| api::cuMemHostGetDevicePointer_v2(it, start, 0));
        let mapped = is_mapped.then(address).and_then(Result::ok).map(Address);
        let start = start as usize;
        let release = within(context, move |context| {
            context.bind().and_then(|()| api::cuMemFreeHost(start as *mut u8))
        });
        Ok(HostMemory::new(NonNull::slice_from_raw_parts(first, length), mapped, release))
    }
}

/// # Safety
/// As for [`GpuQueue::pin`](crate::offload::GpuQueue::pin).
pub(super) unsafe fn pin(
    context: &Arc<Context>,
    pages: *const [u8],
) -> Result<Release, DriverError> {
    // The mapping cannot be written, and drivers refuse such memory unless they are told.
    const READ_ONLY: u32 = 8;
    let start = pages.cast::<u8>() as usize;
    // SAFETY: the pages outlive the release, whose owner leaves no copy in flight.
    unsafe {
        api::cuMemHostRegister_v2(pages.cast(), pages.len(), READ_ONLY)?;
        Ok(within(context, move |_| api::cuMemHostUnregister(start as *const u8)))
    }
}

/// Keeps the `context` until `free` has been called.
fn within(
    context: &Arc<Context>,
    free: impl FnOnce(&Context) -> Result<(), DriverError> + Send + 'static,
) -> Release {
    let context = Arc::clone(context);
    Release::by(move || _ = free(&context))
}
