//! Device memory. An address is an allocation's number in the high bits and an offset in the low
//! ones, so every access has exact bounds and the host cannot dereference it.
#![allow(unsafe_code)] // Safe Rust has no zeroed allocation that may fail, nor a cast of slices.

use std::alloc::{self, Layout};

use crate::driver::HostSpan;

const OFFSET_BITS: u32 = 40;
/// The size of one allocation's address range.
pub const MAX_ALLOCATION: u64 = 1 << OFFSET_BITS;
/// Above every address of the host, so that a pointer of the wrong kind hits nothing.
const FIRST_NUMBER: u64 = 256;

/// Bytes of the GPU, stored inverted: the zero pages that the system hands out then read as 0xFF
/// (a NaN in every float format), and a large allocation costs nothing until it is written.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Cell(u8);

impl Cell {
    /// What memory holds before it is written.
    pub const UNWRITTEN: Self = Self::new(0xFF);

    /// A cell that holds `byte`.
    #[inline(always)]
    pub const fn new(byte: u8) -> Self {
        Self(!byte)
    }

    /// The byte held.
    #[inline(always)]
    pub const fn get(self) -> u8 {
        !self.0
    }

    /// The little-endian number in up to four cells. The bits above it are ones.
    #[inline(always)]
    pub fn word(cells: &[Self]) -> u32 {
        let mut inverted = [0; 4];
        for (byte, cell) in inverted.iter_mut().zip(cells) {
            *byte = cell.0;
        }
        !u32::from_le_bytes(inverted)
    }
}

/// Copies host bytes into cells.
pub fn write(cells: &mut [Cell], bytes: &[u8]) {
    cells.iter_mut().zip(bytes).for_each(|(cell, &byte)| *cell = Cell::new(byte));
}

/// Copies cells out to host bytes.
pub fn read(cells: &[Cell], bytes: &mut [u8]) {
    bytes.iter_mut().zip(cells).for_each(|(byte, cell)| *byte = cell.get());
}

/// What lies behind a range of addresses.
enum Allocation {
    /// The GPU's own memory, but for what has spilled to RAM from this offset on.
    Gpu(Box<[Cell]>, u64),
    /// Pinned memory of the host. Its bytes are not inverted.
    Mapped(HostSpan),
    Freed,
}

/// Every allocation ever made. Numbers are never reused, so a stale pointer stays invalid.
#[derive(Default)]
pub struct DeviceMemory {
    allocations: Vec<Allocation>,
}

impl DeviceMemory {
    /// Returns the address of new, unwritten memory, unless the host cannot back it.
    pub fn allocate(&mut self, bytes: usize) -> Option<u64> {
        self.add(Allocation::Gpu(unwritten_cells(bytes)?, MAX_ALLOCATION))
    }

    /// Returns an address at which kernels reach `span`, until that is freed.
    pub fn map(&mut self, span: HostSpan) -> Option<u64> {
        self.add(Allocation::Mapped(span))
    }

    fn add(&mut self, allocation: Allocation) -> Option<u64> {
        let address = (FIRST_NUMBER + self.allocations.len() as u64).checked_mul(MAX_ALLOCATION)?;
        self.allocations.push(allocation);
        Some(address)
    }

    /// Frees the allocation that holds `address`.
    pub fn free(&mut self, address: u64) {
        if let Some(slot) = self.slot(address) {
            *slot = Allocation::Freed;
        }
    }

    /// Frees everything.
    pub fn clear(&mut self) {
        self.allocations.fill_with(|| Allocation::Freed);
    }

    /// Puts the allocation at `address` in RAM from `offset` on.
    pub fn spill_from(&mut self, address: u64, offset: u64) {
        if let Some(Allocation::Gpu(_, spilled_from)) = self.slot(address) {
            *spilled_from = offset;
        }
    }

    /// How many of the `bytes` from `address` on have spilled.
    pub fn spilled_among(&mut self, address: u64, bytes: usize) -> u64 {
        let Some(&mut Allocation::Gpu(_, spilled_from)) = self.slot(address) else { return 0 };
        (address % MAX_ALLOCATION + bytes as u64).saturating_sub(spilled_from).min(bytes as u64)
    }

    /// The whole allocation in whose address range `address` lies, the offset into that range, and
    /// whether it is the host's memory, whose cells read as the inverse of its bytes.
    #[inline]
    pub fn allocation(&mut self, address: u64) -> Result<(&mut [Cell], usize, bool), String> {
        let offset = (address % MAX_ALLOCATION) as usize;
        match self.slot(address) {
            Some(Allocation::Gpu(cells, _)) => Ok((cells, offset, false)),
            Some(Allocation::Mapped(span)) => {
                // SAFETY: a `Cell` is a transparent byte.
                let cells = unsafe { &mut *(std::ptr::from_mut(span.bytes_mut()) as *mut [Cell]) };
                Ok((cells, offset, true))
            }
            Some(Allocation::Freed) => {
                Err(format!("address {address:#x} is in memory that was freed"))
            }
            None => Err(format!("address {address:#x} is in no allocation")),
        }
    }

    /// The `bytes` cells of the GPU's own memory from `address` on.
    pub fn range(&mut self, address: u64, bytes: usize) -> Result<&mut [Cell], String> {
        let (cells, offset, false) = self.allocation(address)? else {
            return Err(format!("address {address:#x} is mapped, which only kernels may use"));
        };
        let size = cells.len();
        cells.get_mut(offset..).and_then(|rest| rest.get_mut(..bytes)).ok_or_else(|| {
            format!("{bytes} bytes at offset {offset} overrun an allocation of {size} bytes")
        })
    }

    #[inline]
    fn slot(&mut self, address: u64) -> Option<&mut Allocation> {
        let index = (address >> OFFSET_BITS).checked_sub(FIRST_NUMBER)?;
        self.allocations.get_mut(index as usize)
    }
}

fn unwritten_cells(count: usize) -> Option<Box<[Cell]>> {
    if count == 0 {
        return Some(Box::default());
    }
    let layout = Layout::array::<Cell>(count).ok()?;
    // SAFETY: the layout is not empty and is that of the slice, and zero is a valid `Cell`.
    unsafe {
        let start = alloc::alloc_zeroed(layout).cast::<Cell>();
        (!start.is_null()).then(|| Box::from_raw(std::ptr::slice_from_raw_parts_mut(start, count)))
    }
}
