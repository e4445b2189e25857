//! Reading the fields of a block.

use half::f16;

/// Field `i` of `bits` bits. ggml packs fields for SIMD: consecutive ones fill the lowest bits of
/// a run of `run` bytes, then the next bits of the same run, until it is full.
pub(super) fn field(packed: &[u8], bits: usize, run: usize, i: usize) -> u8 {
    let (pass, passes) = (i / run, 8 / bits);
    let byte = packed[pass / passes * run + i % run];
    (byte >> (pass % passes * bits)) & ((1 << bits) - 1)
}

pub(super) fn f16_at(block: &[u8], offset: usize) -> f32 {
    f16::from_le_bytes([block[offset], block[offset + 1]]).into()
}
