//! An output whose rows several threads fill, a few columns each.

// One cast, from plain words to atomic ones.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use bytemuck::Pod;

use crate::simd::prefetch_to_write;
use crate::{Block, Isa};

/// Relaxed stores are ordinary moves, and leave overlapping writes wrong but not undefined.
pub(crate) struct Scattered<'a, T> {
    words: &'a [AtomicU32],
    item: PhantomData<T>,
}

impl<'a, T: Pod> Scattered<'a, T> {
    pub fn new(items: &'a mut [T]) -> Self {
        let words: &mut [u32] = bytemuck::cast_slice_mut(items);
        // SAFETY: `AtomicU32` has the size and alignment of `u32`, and the borrow is exclusive.
        let words = unsafe { &*(std::ptr::from_mut(words) as *const [AtomicU32]) };
        Self { words, item: PhantomData }
    }

    /// Asks for some items to be brought into the cache, ahead of writing them.
    #[inline(always)]
    pub fn request(&self, items: Range<usize>) {
        let words = size_of::<T>() / size_of::<u32>();
        prefetch_to_write(&self.words[items.start * words..items.end * words]);
    }
}

impl Scattered<'_, Block> {
    #[inline(always)]
    pub fn put(&self, index: usize, block: Block) {
        let source: [u32; 12] = bytemuck::cast(block);
        for (word, value) in self.words[index * source.len()..][..source.len()].iter().zip(source) {
            word.store(value, Relaxed);
        }
    }
}

impl Scattered<'_, f32> {
    #[inline(always)]
    pub fn write(&self, isa: Isa, start: usize, values: &[f32]) {
        isa.store_shared(&self.words[start..][..values.len()], None, values);
    }

    /// Adds `scale * values` to what is there.
    #[inline(always)]
    pub fn add(&self, isa: Isa, start: usize, scale: f32, values: &[f32]) {
        isa.store_shared(&self.words[start..][..values.len()], Some(scale), values);
    }
}
