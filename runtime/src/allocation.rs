//! The plan's list of buffers, crossed off as they are allocated.

use bytemuck::Pod;
use lodger_buffers::{Buffer, Memory, Role};
use lodger_gguf::Bytes;

use crate::ram::Ram;
use crate::{Error, Result};

/// Every size comes from here, so the runtime can allocate neither more nor less than was planned.
pub(crate) struct Unallocated(Vec<Buffer>);

impl Unallocated {
    pub fn new(buffers: &[Buffer]) -> Self {
        Self(buffers.iter().filter(|buffer| buffer.memory != Memory::Mapped).copied().collect())
    }

    /// The sizes of those that are left in one kind of `memory`.
    pub fn sizes(&self, memory: Memory) -> impl Iterator<Item = Bytes> {
        self.0.iter().filter(move |buffer| buffer.memory == memory).map(|buffer| buffer.bytes)
    }

    /// The size of one that is left.
    pub fn size(&self, memory: Memory, role: Role) -> Bytes {
        let is_it = |buffer: &&Buffer| (buffer.memory, buffer.role) == (memory, role);
        self.0.iter().find(is_it).map_or(Bytes::ZERO, |buffer| buffer.bytes)
    }

    /// Crosses a buffer off. One that is not listed, or was taken before, has no bytes.
    pub fn take(&mut self, memory: Memory, role: Role) -> Bytes {
        let found = self.0.iter().position(|buffer| (buffer.memory, buffer.role) == (memory, role));
        found.map_or(Bytes::ZERO, |index| self.0.swap_remove(index).bytes)
    }

    /// Allocates a buffer in RAM. Its pages cost nothing until they are written.
    pub fn host<T: Pod>(&mut self, role: Role) -> Result<Ram<T>> {
        Ram::zeroed(self.take(Memory::Host, role))
    }

    pub fn finish(self) -> Result<()> {
        match self.0.first() {
            Some(Buffer { role, .. }) => {
                Err(Error::WrongPlan(format!("nothing uses its buffer {role:?}")))
            }
            None => Ok(()),
        }
    }
}
