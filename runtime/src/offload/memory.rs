//! VRAM, and the RAM that is copied to and from it.

// A driver allocates that RAM, and reads and writes it behind the compiler's back.
#![allow(unsafe_code)]

use std::ops::Range;
use std::ptr::{self, NonNull};

use bytemuck::{Pod, Zeroable};
use lodger_gguf::Bytes;

use crate::{Error, Result};

/// A place in the GPU's address space.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct Address(pub u64);

impl Address {
    /// For a kernel's optional parameters, and an expert that has no slot.
    pub const NULL: Self = Self(0);

    /// The place `count` items of type `T` further on.
    pub fn after<T>(self, count: usize) -> Self {
        Self(self.0 + (count * size_of::<T>()) as u64)
    }
}

/// A buffer in VRAM whose size matters to its user.
#[derive(Clone, Copy, Default)]
pub(crate) struct Span {
    pub address: Address,
    pub bytes: usize,
}

/// Gives memory back when it is dropped. Its owner must first outwait the GPU's use of that.
#[derive(Default)]
pub(crate) struct Release(Option<Box<dyn FnOnce() + Send>>);

impl Release {
    pub fn by(release: impl FnOnce() + Send + 'static) -> Self {
        Self(Some(Box::new(release)))
    }
}

impl Drop for Release {
    fn drop(&mut self) {
        if let Some(release) = self.0.take() {
            release();
        }
    }
}

/// An allocation of VRAM.
#[derive(Default)]
pub(crate) struct Vram {
    pub span: Span,
    pub _release: Release,
}

/// An allocation of RAM for copies.
pub(crate) struct HostMemory {
    bytes: NonNull<[u8]>,
    /// Where kernels reach it, if they do.
    pub mapped: Option<Address>,
    _release: Release,
}

// SAFETY: it owns its allocation, and any thread may free that.
unsafe impl Send for HostMemory {}

impl HostMemory {
    /// # Safety
    /// The `bytes` are initialised, aligned for any type, and its alone until their `release`.
    pub unsafe fn new(bytes: NonNull<[u8]>, mapped: Option<Address>, release: Release) -> Self {
        Self { bytes, mapped, _release: release }
    }

    /// Ordinary RAM, zeroed.
    pub fn pageable(size: Bytes) -> Result<Self> {
        let mut cells = bytemuck::try_zeroed_vec((size.0 as usize).div_ceil(size_of::<u128>()))
            .map_err(|()| Error::OutOfRam(size))?;
        let bytes = NonNull::from(bytemuck::cast_slice_mut::<u128, u8>(&mut cells));
        // SAFETY: moving the vector does not move its contents.
        Ok(unsafe { Self::new(bytes, None, Release::by(move || drop(cells))) })
    }

    /// Only for while no copy is in flight.
    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the memory is initialised and ours.
        unsafe { self.bytes.as_mut() }
    }

    /// A `range` of it, for a copy.
    pub fn part(&self, range: Range<usize>) -> *mut [u8] {
        assert!(range.end <= self.bytes.len(), "a copy overruns its buffer");
        let start = self.bytes.as_ptr().cast::<u8>().wrapping_add(range.start);
        ptr::slice_from_raw_parts_mut(start, range.len())
    }
}
