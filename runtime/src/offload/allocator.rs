//! Allocates the plan's buffers, in VRAM and in pinned RAM.

use std::rc::Rc;

use bytemuck::Pod;
use lodger_buffers::{Buffer, LARGE_BUFFER, Memory, Role};
use lodger_gguf::Bytes;

use super::gpu::{GpuQueue, Stream};
use super::memory::{Address, HostMemory, Span, Vram};
use super::pinned::Pinned;
use crate::Result;
use crate::allocation::Unallocated;

/// All VRAM, which is freed once the compute stream has done with it.
pub(crate) struct Allocations {
    gpu: Rc<dyn GpuQueue>,
    /// The large buffers, one after another. Apart, a driver would round each up to whole pages. It is
    /// empty if the driver limits the size of an allocation.
    pub large: Vram,
    others: Vec<Vram>,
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
        let large = gpu.allocate(gpu.largest_allocation().map_or(large, |_| Bytes::ZERO))?;
        let next_large = large.span.address;
        let allocations = Allocations { gpu: gpu.clone(), large, others: Vec::new() };
        Ok(Self { gpu, allocations, list, placed: Vec::new(), next_large })
    }

    /// The buffer in VRAM for `role`, which is allocated when it is first asked for.
    pub fn span(&mut self, role: Role) -> Result<Span> {
        if let Some(&(buffer, address)) = self.placed.iter().find(|(it, _)| it.role == role) {
            return Ok(Span { address, bytes: buffer.bytes.0 as usize });
        }
        let size = self.list.take(Memory::Vram, role);
        let mut span = Span { address: self.next_large, bytes: size.0 as usize };
        if size > LARGE_BUFFER && self.gpu.largest_allocation().is_none() {
            self.next_large = span.address.after::<u8>(span.bytes);
        } else {
            span = self.apart(size)?;
        }
        self.placed.push((Buffer { role, memory: Memory::Vram, bytes: size }, span.address));
        Ok(span)
    }

    /// Where each part of the buffer for `role` starts, given their `sizes`. Only a part need be in one
    /// allocation. Those that are left out, since they lie in the file, take no memory.
    pub fn parts(&mut self, role: Role, sizes: &[Bytes]) -> Result<Vec<Address>> {
        let limit = self.gpu.largest_allocation();
        if limit.is_some() {
            self.list.take(Memory::Vram, role);
        }
        let (mut starts, mut room, mut next) = (Vec::new(), Bytes::ZERO, Address::NULL);
        for (number, &size) in sizes.iter().enumerate() {
            if size > room {
                let ends = sizes[number..].iter().scan(Bytes::ZERO, |end, &size| {
                    *end += size;
                    Some(*end)
                });
                let span = match limit {
                    Some(most) => {
                        self.apart(ends.take_while(|&end| end <= most).last().unwrap_or(size))?
                    }
                    None => self.span(role)?,
                };
                (next, room) = (span.address, Bytes(span.bytes as u64));
            }
            starts.push(next);
            (next, room) = (next.after::<u8>(size.0 as usize), room.saturating_sub(size));
        }
        Ok(starts)
    }

    /// How large the buffer for a `role` is that has yet to be allocated.
    pub(super) fn planned(&self, role: Role) -> Bytes {
        self.list.size(Memory::Vram, role)
    }

    fn apart(&mut self, size: Bytes) -> Result<Span> {
        Ok(self.allocations.others.push_mut(self.gpu.allocate(size)?).span)
    }

    /// Where the buffer for `role` starts.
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
