//! Asking for memory before it is needed. A tile's many short streams defeat the hardware's
//! prefetcher, so what comes next is requested in address order while the core works.

const CACHE_LINE: usize = 64;

/// Requests all of `bytes` at once, which stalls the core if they are many.
#[inline(always)]
pub(crate) fn prefetch(bytes: &[u8]) {
    Ahead::new(bytes).request(bytes.len());
}

/// A place in memory that has been requested up to here.
pub(crate) struct Ahead(*const u8);

impl Ahead {
    #[inline(always)]
    pub fn new(bytes: &[u8]) -> Self {
        Self(bytes.as_ptr())
    }

    #[inline(always)]
    pub fn after(bytes: &[u8]) -> Self {
        Self(bytes.as_ptr_range().end)
    }

    /// Requests the next `bytes`. Going past the end is harmless.
    #[inline(always)]
    pub fn request(&mut self, bytes: usize) {
        for line in 0..bytes.div_ceil(CACHE_LINE) {
            request_line(self.0.wrapping_add(line * CACHE_LINE));
        }
        self.0 = self.0.wrapping_add(bytes);
    }
}

/// Into the L2 cache: a strip of wide rows would overflow L1.
#[inline(always)]
fn request_line(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has the instruction, and it never faults.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: as above.
    unsafe {
        std::arch::asm!("prfm pldl2keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    let _ = address;
}
