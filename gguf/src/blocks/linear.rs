//! The types whose values are evenly spaced integers, scaled.

use super::fields::{f16_at, field};

/// `d`, then 32 signed bytes.
pub(super) fn q8_0(block: &[u8], i: usize) -> f32 {
    f16_at(block, 0) * f32::from(block[2 + i].cast_signed())
}

/// `d`, then 32 nibbles with an offset of 8.
pub(super) fn q4_0(block: &[u8], i: usize) -> f32 {
    f16_at(block, 0) * (f32::from(field(&block[2..], 4, 16, i)) - 8.0)
}

/// `d`, an `f16` to add, then 32 nibbles.
pub(super) fn q4_1(block: &[u8], i: usize) -> f32 {
    f16_at(block, 0) * f32::from(field(&block[4..], 4, 16, i)) + f16_at(block, 2)
}

/// `d`, then [`five_bits`] with an offset of 16.
pub(super) fn q5_0(block: &[u8], i: usize) -> f32 {
    f16_at(block, 0) * (five_bits(&block[2..], i) - 16.0)
}

/// `d`, an `f16` to add, then [`five_bits`].
pub(super) fn q5_1(block: &[u8], i: usize) -> f32 {
    f16_at(block, 0) * five_bits(&block[4..], i) + f16_at(block, 2)
}

/// 32 fifth bits, then 32 nibbles.
fn five_bits(packed: &[u8], i: usize) -> f32 {
    f32::from(field(&packed[4..], 4, 16, i) | field(packed, 1, 1, i) << 4)
}

/// A nibble of scale and one of minimum for each 16 values, 256 pairs of bits, `d`, then `dmin`.
pub(super) fn q2_k(block: &[u8], i: usize) -> f32 {
    let (scale, minimum) = (block[i / 16] & 15, block[i / 16] >> 4);
    f16_at(block, 80) * f32::from(scale) * f32::from(field(&block[16..], 2, 32, i))
        - f16_at(block, 82) * f32::from(minimum)
}

/// 256 third bits, 256 pairs of bits, 16 nibbles and 16 upper pairs of bits that make a scale for
/// each 16 values, then `d`. The three bits have an offset of 4, and the scales one of 32.
pub(super) fn q3_k(block: &[u8], i: usize) -> f32 {
    let quant = field(&block[32..], 2, 32, i) | field(block, 1, 32, i) << 2;
    let scale = field(&block[96..], 4, 8, i / 16) | field(&block[104..], 2, 4, i / 16) << 4;
    f16_at(block, 108) * (f32::from(scale) - 32.0) * (f32::from(quant) - 4.0)
}

/// The 16 bytes of [`with_minimum`], then 256 nibbles.
pub(super) fn q4_k(block: &[u8], i: usize) -> f32 {
    with_minimum(block, i, field(&block[16..], 4, 32, i))
}

/// The 16 bytes of [`with_minimum`], 256 fifth bits, then 256 nibbles.
pub(super) fn q5_k(block: &[u8], i: usize) -> f32 {
    with_minimum(block, i, field(&block[48..], 4, 32, i) | field(&block[16..], 1, 32, i) << 4)
}

/// 256 nibbles, 256 upper pairs of bits, a signed scale for each 16 values, then `d`.
/// The six bits have an offset of 32.
pub(super) fn q6_k(block: &[u8], i: usize) -> f32 {
    let quant = field(block, 4, 64, i) | field(&block[128..], 2, 32, i) << 4;
    let scale = block[192 + i / 16].cast_signed();
    f16_at(block, 208) * f32::from(scale) * (f32::from(quant) - 32.0)
}

/// Scales value `i` of a block that starts with `d`, `dmin`, and 12 bytes that hold a six-bit
/// scale and a six-bit minimum for each group of 32 values.
fn with_minimum(block: &[u8], i: usize, quant: u8) -> f32 {
    let (group, column) = (i / 32, i / 32 % 4);
    let (scales, minima, nibbles) = (block[4 + column], block[8 + column], block[12 + column]);
    // The first four groups have a byte each. The rest have a nibble and the spare bits of those.
    let (scale, minimum) = if group < 4 {
        (scales & 63, minima & 63)
    } else {
        (nibbles & 15 | (scales >> 6) << 4, nibbles >> 4 | (minima >> 6) << 4)
    };
    f16_at(block, 0) * f32::from(scale) * f32::from(quant) - f16_at(block, 2) * f32::from(minimum)
}
