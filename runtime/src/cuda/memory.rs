//! Memory on the card.

// The driver's copies and allocations are C calls.
#![allow(unsafe_code)]

use std::rc::Rc;

use bytemuck::{Pod, Zeroable};
use cudarc::driver::sys::CUresult;
use cudarc::driver::{DriverError, result};
use lodger_gguf::Bytes;

use super::driver::Doing;
use super::queue::Queue;
use crate::Error;

/// A place in the card's memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub(super) struct Address(pub u64);

impl Address {
    /// For a kernel's optional parameters.
    pub const NULL: Self = Self(0);

    /// The place `count` items of type `T` further on.
    pub fn after<T>(self, count: usize) -> Self {
        Self(self.0 + (count * size_of::<T>()) as u64)
    }
}

/// An allocation on the card. An empty one has the null address.
pub(super) struct OnCard {
    pub address: Address,
    pub bytes: usize,
    queue: Rc<Queue>,
}

impl OnCard {
    pub fn allocate(queue: &Rc<Queue>, size: Bytes) -> Result<Self, Error> {
        let bytes = size.0 as usize;
        // SAFETY: the host never dereferences the result.
        let address = match (bytes > 0).then(|| unsafe { result::malloc_sync(bytes) }) {
            Some(Err(DriverError(CUresult::CUDA_ERROR_OUT_OF_MEMORY))) => {
                return Err(Error::OutOfVram(size));
            }
            Some(allocated) => Address(allocated.doing("allocating the card's memory")?),
            None => Address::NULL,
        };
        Ok(Self { address, bytes, queue: Rc::clone(queue) })
    }
}

impl Drop for OnCard {
    fn drop(&mut self) {
        if self.bytes > 0 && self.queue.finish() {
            // SAFETY: it came from `malloc_sync`, and no queued work is left to use it.
            let _ = unsafe { result::free_sync(self.address.0) };
        }
    }
}

impl Queue {
    /// Copies from ordinary memory, outside the queue. [`Self::finish_uploads`] must follow.
    pub fn upload(&self, target: Address, source: &[u8]) -> Result<(), Error> {
        // SAFETY: the synchronous call has finished reading `source` when it returns.
        unsafe { result::memcpy_htod_sync(target.0, source) }.doing("loading weights")
    }

    /// An upload returns once its bytes are staged, and the queue does not wait for them to arrive.
    pub fn finish_uploads(&self) -> Result<(), Error> {
        // A wait for the whole context would spoil a graph that another engine is capturing.
        self.context().default_stream().synchronize().doing("loading weights")
    }

    /// Copies to ordinary memory, after the work so far, and waits for that.
    pub fn read(&self, source: Address, target: &mut [u8]) -> Result<(), Error> {
        let stream = self.stream()?;
        // SAFETY: the copy is over before `target` is given back.
        unsafe { result::memcpy_dtoh_async(target, source.0, stream.cu_stream()) }
            .and_then(|()| stream.synchronize())
            .doing("saving the state")
    }

    /// Copies from ordinary memory, after the work so far, and waits for that.
    pub fn write(&self, target: Address, source: &[u8]) -> Result<(), Error> {
        let stream = self.stream()?;
        // SAFETY: the copy is over before `source` is given back.
        unsafe { result::memcpy_htod_async(target.0, source, stream.cu_stream()) }
            .and_then(|()| stream.synchronize())
            .doing("restoring the state")
    }

    /// Copies `count` items within the card.
    pub fn copy<T>(&self, target: Address, source: Address, count: usize) -> Result<(), Error> {
        let (bytes, stream) = (count * size_of::<T>(), self.stream()?.cu_stream());
        // SAFETY: no host memory is involved.
        unsafe { result::memcpy_dtod_async(target.0, source.0, bytes, stream) }
            .doing("copying on the card")
    }

    pub fn zero(&self, target: Address, bytes: usize) -> Result<(), Error> {
        // SAFETY: no host memory is involved.
        unsafe { result::memset_d8_async(target.0, 0, bytes, self.stream()?.cu_stream()) }
            .doing("clearing the state")
    }
}
