//! A buffer in pinned RAM with a counterpart in VRAM, which the GPU works on while the host goes on.

// The copies run on memory that the compiler thinks is at rest.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ops::Range;
use std::rc::Rc;

use bytemuck::Pod;

use super::gpu::{Event, GpuQueue, Stream};
use super::memory::{Address, HostMemory};
use crate::Result;

/// Items that the compute stream copies, or that its kernels use in place. The host reaches them only
/// after waiting for that work.
pub(crate) struct Pinned<T> {
    /// Where they are copied to and from.
    pub vram: Address,
    memory: HostMemory,
    busy_until: Event,
    gpu: Rc<dyn GpuQueue>,
    items: PhantomData<T>,
}

impl<T: Pod> Pinned<T> {
    pub(super) fn new(gpu: Rc<dyn GpuQueue>, memory: HostMemory, vram: Address) -> Self {
        Self { vram, memory, busy_until: Event::default(), gpu, items: PhantomData }
    }

    /// The contents, once the GPU has done with them.
    pub fn items(&mut self) -> Result<&mut [T]> {
        self.gpu.wait_for(self.busy_until)?;
        let bytes = self.memory.bytes();
        let whole = bytes.len() / size_of::<T>() * size_of::<T>();
        Ok(bytemuck::cast_slice_mut(&mut bytes[..whole]))
    }

    pub(super) fn is_mapped(&self) -> bool {
        self.memory.mapped.is_some()
    }

    /// Where a kernel that is about to be launched finds them: in RAM if that is mapped.
    pub(super) fn for_kernel(&mut self) -> Address {
        self.busy_until = self.gpu.next_event(Stream::Compute);
        self.memory.mapped.unwrap_or(self.vram)
    }

    /// Queues a copy of the first `count` items to VRAM.
    pub fn upload(&mut self, count: usize) -> Result<()> {
        let source = self.occupy(count);
        // SAFETY: nothing touches or frees the items before `busy_until`.
        unsafe { self.gpu.upload(Stream::Compute, self.vram, source) }
    }

    /// Queues a copy of these `items` in VRAM to the start of the buffer.
    pub fn download(&mut self, items: Range<usize>) -> Result<()> {
        let target = self.occupy(items.len());
        // SAFETY: as in `upload`; and any bytes make a valid `T`.
        unsafe { self.gpu.download(target, self.vram.after::<T>(items.start)) }
    }

    /// The first `count` items, for a copy that is about to be queued.
    fn occupy(&mut self, count: usize) -> *mut [u8] {
        self.busy_until = self.gpu.next_event(Stream::Compute);
        self.memory.part(0..count * size_of::<T>())
    }
}

impl<T> Drop for Pinned<T> {
    fn drop(&mut self) {
        self.gpu.finish(Stream::Compute);
    }
}
