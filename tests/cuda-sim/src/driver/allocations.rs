//! Allocating device memory, up to the GPU's size.

use super::work::Work;
use super::{Driver, Handle, Result, Status};
use crate::{gpu, report};

impl Driver {
    /// The bytes that the client has asked for and not freed. Nothing is rounded or reserved.
    pub fn used_bytes(&self) -> u64 {
        self.allocations.values().sum()
    }

    /// The bytes that can still be allocated.
    pub fn free_bytes(&self) -> u64 {
        let unused = self.settings.vram_bytes.saturating_sub(self.used_bytes());
        unused.saturating_sub(self.settings.faults.taken_bytes)
    }

    /// Allocates memory filled with 0xFF.
    pub fn allocate(&mut self, bytes: usize) -> Result<u64> {
        self.captures.forbid_by_mode("an allocation")?;
        if bytes == 0 {
            return Err(Status::InvalidValue.because("an allocation of no bytes"));
        }
        self.take_memory(bytes)
    }

    /// Allocates for a stream. Unlike the plain call, this gives null for no bytes.
    pub fn allocate_async(&mut self, bytes: usize, stream: Handle) -> Result<u64> {
        let queue = self.queue(stream)?;
        self.captures.forbid_on(queue, "an allocation")?;
        if bytes == 0 { Ok(0) } else { self.take_memory(bytes) }
    }

    /// Waits for every stream, and frees.
    pub fn free(&mut self, address: u64) -> Result {
        self.captures.forbid_by_mode("freeing memory")?;
        self.forget_allocation(address)?;
        self.finish_all()?;
        self.memory.free(address);
        Ok(())
    }

    /// Frees when the stream gets there. The bytes count as free at once, so that the peak does not
    /// depend on the schedule.
    pub fn free_async(&mut self, address: u64, stream: Handle) -> Result {
        let queue = self.queue(stream)?;
        self.captures.forbid_on(queue, "freeing memory")?;
        self.forget_allocation(address)?;
        self.enqueue(queue, Work::Free(address));
        Ok(())
    }

    fn take_memory(&mut self, bytes: usize) -> Result<u64> {
        self.attempts.allocations += 1;
        let is_to_fail = self.settings.faults.allocations.contains(&self.attempts.allocations);
        let spills_beyond = self.settings.faults.spills_beyond;
        if is_to_fail || spills_beyond.is_none() && bytes as u64 > self.free_bytes() {
            return Err(Status::OutOfMemory);
        }
        let address = self.memory.allocate(bytes).ok_or_else(|| {
            Status::OutOfMemory.because(format!("the host cannot back {bytes} bytes of the GPU"))
        })?;
        if let Some(limit) = spills_beyond {
            self.memory.spill_from(address, limit.saturating_sub(self.used_bytes()));
        }
        self.allocations.insert(address, bytes as u64);
        let large = self.allocations.values().filter(|&&bytes| bytes > gpu::PAGE_BYTES / 2);
        let rounding = large.map(|bytes| bytes.next_multiple_of(gpu::PAGE_BYTES) - bytes);
        report::ROUNDING_BYTES.raise_to(rounding.sum());
        report::PEAK_BYTES.raise_to(self.used_bytes());
        report::ALLOCATIONS.add(1);
        Ok(address)
    }

    fn forget_allocation(&mut self, address: u64) -> Result {
        if address == 0 || self.allocations.remove(&address).is_some() {
            return Ok(());
        }
        Err(Status::InvalidValue.because(format!("{address:#x} starts no living allocation")))
    }
}
