//! Allocates the plan's buffers, in VRAM and in pinned RAM.

use std::rc::Rc;

use bytemuck::Pod;
use lodger_buffers::{Buffer, LARGE_BUFFER, Memory, Role};

use super::gpu::{GpuQueue, Stream};
use super::memory::{Address, HostMemory, Span, Vram};
use super::pinned::Pinned;
use crate::Result;
use crate::allocation::Unallocated;

/// All VRAM, which is freed once the compute stream has done with it.
pub(crate) struct Allocations {
    gpu: Rc<dyn GpuQueue>,
    /// The large buffers, one after another. Apart, a driver would round each up to whole pages.
    pub large: Vram,
    small: Vec<Vram>,
}

impl Drop for Allocations {
    fn drop(&mut self) {
        self.gpu.finish(Stream::Compute);
    }
}

/// Allocates what the plan lists.
pub(crate) struct Allocator<'a> {
    pub gpu: Rc<dyn GpuQueue>,
    /// To be kept for as long as the addresses are in use.
    pub allocations: Allocations,
    pub(super) list: &'a mut Unallocated,
    /// Each buffer in VRAM so far, and where it is.
    pub(super) placed: Vec<(Buffer, Address)>,
    next_large: Address,
}

impl<'a> Allocator<'a> {
    pub fn new(gpu: Rc<dyn GpuQueue>, list: &'a mut Unallocated) -> Result<Self> {
        let large = list.sizes(Memory::Vram).filter(|&bytes| bytes > LARGE_BUFFER).sum();
        let large = gpu.allocate(large)?;
        let next_large = large.span.address;
        let allocations = Allocations { gpu: gpu.clone(), large, small: Vec::new() };
        Ok(Self { gpu, allocations, list, placed: Vec::new(), next_large })
    }

    /// The buffer in VRAM for `role`, which is allocated when it is first asked for.
    pub fn span(&mut self, role: Role) -> Result<Span> {
        if let Some(&(buffer, address)) = self.placed.iter().find(|(it, _)| it.role == role) {
            return Ok(Span { address, bytes: buffer.bytes.0 as usize });
        }
        let size = self.list.take(Memory::Vram, role);
        let mut span = Span { address: self.next_large, bytes: size.0 as usize };
        if size > LARGE_BUFFER {
            self.next_large = span.address.after::<u8>(span.bytes);
        } else {
            let small = self.gpu.allocate(size)?;
            span = small.span;
            self.allocations.small.push(small);
        }
        self.placed.push((Buffer { role, memory: Memory::Vram, bytes: size }, span.address));
        Ok(span)
    }

    /// Where that buffer starts.
    pub fn vram(&mut self, role: Role) -> Result<Address> {
        Ok(self.span(role)?.address)
    }

    /// The buffers on both sides of a `role` that crosses PCIe.
    pub fn pinned<T: Pod>(&mut self, role: Role) -> Result<Pinned<T>> {
        self.mapped_if(false, role)
    }

    /// The same, with RAM that kernels can reach, if that is `wanted` and allowed.
    pub(super) fn mapped_if<T: Pod>(&mut self, wanted: bool, role: Role) -> Result<Pinned<T>> {
        Ok(Pinned::new(self.gpu.clone(), self.host(role, wanted)?, self.vram(role)?))
    }

    pub(super) fn host(&mut self, role: Role, mapped: bool) -> Result<HostMemory> {
        self.gpu.allocate_host(self.list.take(Memory::Pinned, role), mapped)
    }
}
