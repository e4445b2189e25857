//! Scratch on the stack that vectors can use at full speed.

use std::ops::{Deref, DerefMut};

/// Floats that start at a cache line, so that no vector of them straddles two.
#[repr(align(64))]
pub(crate) struct Aligned<const N: usize>([f32; N]);

impl<const N: usize> Aligned<N> {
    pub const ZERO: Self = Self([0.0; N]);
}

impl<const N: usize> Deref for Aligned<N> {
    type Target = [f32; N];

    #[inline(always)]
    fn deref(&self) -> &[f32; N] {
        &self.0
    }
}

impl<const N: usize> DerefMut for Aligned<N> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f32; N] {
        &mut self.0
    }
}
