//! A buffer in RAM.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use bytemuck::Pod;
use lodger_gguf::Bytes;
use memmap2::MmapMut;

use crate::{Error, Result};

/// Whole pages, because the allocator would start a large `Vec` 16 bytes into a cache line, and
/// every wide load would then straddle two.
pub(crate) struct Ram<T> {
    pages: MmapMut,
    item: PhantomData<T>,
}

impl<T: Pod> Ram<T> {
    pub fn zeroed(bytes: Bytes) -> Result<Self> {
        let length = bytes.0 as usize / size_of::<T>() * size_of::<T>();
        let pages = MmapMut::map_anon(length).map_err(|_| Error::OutOfRam(bytes))?;
        // A pass touches a few lines in each of many rows, which small pages make a TLB miss each.
        // The advice may be refused. Smaller buffers would only come to share one, which none could free.
        #[cfg(target_os = "linux")]
        let _ = (bytes >= Bytes::mib(2)).then(|| pages.advise(memmap2::Advice::HugePage));
        Ok(Self { pages, item: PhantomData })
    }
}

impl<T: Pod> Deref for Ram<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        if self.pages.is_empty() { &[] } else { bytemuck::cast_slice(&self.pages) }
    }
}

impl<T: Pod> DerefMut for Ram<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        if self.pages.is_empty() { &mut [] } else { bytemuck::cast_slice_mut(&mut self.pages) }
    }
}
