//! The types whose values come from [`codebooks`].

use super::fields::{f16_at, field};
use crate::codebooks;

/// A power of two, then 32 nibbles.
pub(super) fn mxfp4(block: &[u8], i: usize) -> f32 {
    codebooks::mxfp4_scale(block[0]) * look_up(codebooks::MXFP4, &block[1..], i)
}

/// `d`, then 32 nibbles.
pub(super) fn iq4_nl(block: &[u8], i: usize) -> f32 {
    f16_at(block, 0) * look_up(codebooks::IQ4, &block[2..], i)
}

/// `d`, 8 upper pairs of bits and 8 nibbles that make a scale for each 32 values, with an offset
/// of 32, then 256 nibbles.
pub(super) fn iq4_xs(block: &[u8], i: usize) -> f32 {
    let scale = field(&block[4..], 4, 1, i / 32) | field(&block[2..], 2, 1, i / 32) << 4;
    f16_at(block, 0) * (f32::from(scale) - 32.0) * look_up(codebooks::IQ4, &block[8..], i)
}

/// `d`, 64 points, then a word of [`signs_and_scale`] for each 32 values.
pub(super) fn iq3_xxs(block: &[u8], i: usize) -> f32 {
    let (sign, scale) = signs_and_scale(&block[66 + i / 32 * 4..], i % 32);
    let magnitude = codebooks::IQ3_XXS[usize::from(block[2 + i / 4])][i % 4];
    f16_at(block, 0) * scale / 4.0 * signed(magnitude, sign)
}

/// `d`, the low bytes of 64 points, their ninth bits, 256 signs, then a scale for each 32 values.
pub(super) fn iq3_s(block: &[u8], i: usize) -> f32 {
    let point = u16::from_le_bytes([block[2 + i / 4], field(&block[66..], 1, 1, i / 4)]);
    let magnitude = codebooks::IQ3_S[usize::from(point)][i % 4];
    let scale = odd(field(&block[106..], 4, 1, i / 32));
    f16_at(block, 0) * scale * signed(magnitude, field(&block[74..], 1, 1, i))
}

/// `d`, then for each 32 values four points and a word of [`signs_and_scale`].
pub(super) fn iq2_xxs(block: &[u8], i: usize) -> f32 {
    let group = &block[2 + i / 32 * 8..];
    let (sign, scale) = signs_and_scale(&group[4..], i % 32);
    let magnitude = codebooks::IQ2_XXS[usize::from(group[i % 32 / 8])][i % 8];
    f16_at(block, 0) * scale / 8.0 * signed(magnitude, sign)
}

/// `d`, 32 points of nine bits with seven signs above each, then a scale for each 16 values.
pub(super) fn iq2_xs(block: &[u8], i: usize) -> f32 {
    let (low, high) = (block[2 + i / 8 * 2], block[3 + i / 8 * 2]);
    let magnitude = codebooks::IQ2_XS[usize::from(u16::from_le_bytes([low, high & 1]))][i % 8];
    let scale = odd(field(&block[66..], 4, 1, i / 16));
    f16_at(block, 0) * scale / 8.0 * signed(magnitude, sign_of_eight(high >> 1, i % 8))
}

/// `d`, the low bytes of 32 points, 256 signs, the points' upper pairs of bits, then a scale for
/// each 16 values.
pub(super) fn iq2_s(block: &[u8], i: usize) -> f32 {
    let point = u16::from_le_bytes([block[2 + i / 8], field(&block[66..], 2, 1, i / 8)]);
    let magnitude = codebooks::IQ2_S[usize::from(point)][i % 8];
    let scale = odd(field(&block[74..], 4, 1, i / 16));
    f16_at(block, 0) * scale / 8.0 * signed(magnitude, field(&block[34..], 1, 1, i))
}

fn look_up(codebook: [i8; 16], nibbles: &[u8], i: usize) -> f32 {
    f32::from(codebook[usize::from(field(nibbles, 4, 16, i))])
}

/// The sign of value `i` and the scale, from a word of four times seven signs and a nibble.
fn signs_and_scale(bytes: &[u8], i: usize) -> (u8, f32) {
    let word = u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]);
    (sign_of_eight((word >> (i / 8 * 7)) as u8 & 127, i % 8), odd(bytes[3] >> 4))
}

/// The eighth sign is not stored: an even number of the values are negative.
fn sign_of_eight(seven: u8, i: usize) -> u8 {
    if i < 7 { seven >> i & 1 } else { seven.count_ones() as u8 % 2 }
}

fn signed(magnitude: u8, sign: u8) -> f32 {
    if sign == 0 { f32::from(magnitude) } else { -f32::from(magnitude) }
}

/// A grid type's scales are the odd numbers.
fn odd(nibble: u8) -> f32 {
    f32::from(2 * nibble + 1)
}
