//! The input of a matrix product: floats for float weights, and 8-bit blocks for quantised ones.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use lodger_constants::BLOCK_VALUES;

use crate::math::ROUNDER;

/// Below this a block is taken as zero, since the reciprocal of its scale could overflow.
const TINY: f32 = 1e-30;

const _: () = assert!(size_of::<Block>() == lodger_constants::BLOCK_BYTES);

/// 32 activations within ±127, with the sums that formats with offsets or minima need.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct Block {
    pub(crate) values: [i8; BLOCK_VALUES],
    pub(crate) scale: f32,
    /// `scale * sum`.
    pub(crate) scaled_sum: f32,
    pub(crate) sum: i32,
    pub(crate) half_sums: [i16; 2],
}

impl Block {
    /// The `index`-th four values, as one word.
    #[inline(always)]
    pub(crate) fn quad(&self, index: usize) -> i32 {
        bytemuck::cast_ref::<_, [i32; 12]>(self)[index]
    }

    #[inline(always)]
    pub(crate) fn quantize(floats: &[f32; BLOCK_VALUES]) -> Self {
        // Compared as integers, a NaN is the largest value, and so reaches the result.
        let largest = f32::from_bits(floats.iter().fold(0, |top, x| top.max(x.abs().to_bits())));
        let scale = to_half_precision(largest / 127.0);
        let inverse = if largest > TINY { 127.0 / largest } else { 0.0 };
        let mut values = [0; BLOCK_VALUES];
        for (value, x) in values.iter_mut().zip(floats) {
            *value = (x * inverse + ROUNDER).to_bits() as i8;
        }
        let total = |half: &[i8]| half.iter().map(|&value| i16::from(value)).sum::<i16>();
        let half_sums = [total(&values[..16]), total(&values[16..])];
        let sum = i32::from(half_sums[0] + half_sums[1]);
        Self { values, scale, scaled_sum: scale * sum as f32, sum, half_sums }
    }
}

/// Rounds to a half float's 11 bits, and keeps the wider range. ggml stores its activations' scales
/// as half floats; with the same scales, Q4_0 and Q8_0 models stay closer to llama.cpp's logits.
#[inline(always)]
fn to_half_precision(scale: f32) -> f32 {
    let spread = scale * 8193.0;
    spread - (spread - scale)
}

/// Rows of activations in both forms, each padded to whole blocks.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    values: &'a [f32],
    blocks: &'a [Block],
    stride: usize,
}

/// One of [`Rows`].
#[derive(Clone, Copy, Default)]
pub(crate) struct Row<'a> {
    pub values: &'a [f32],
    pub blocks: &'a [Block],
}

impl<'a> Rows<'a> {
    /// The first `count` rows of `width` activations.
    pub fn new(values: &'a [f32], blocks: &'a [Block], width: usize, count: usize) -> Self {
        let stride = width.next_multiple_of(BLOCK_VALUES);
        let length = count * stride;
        Self { values: &values[..length], blocks: &blocks[..length / BLOCK_VALUES], stride }
    }

    pub(crate) fn count(&self) -> usize {
        self.values.len() / self.stride
    }

    pub(crate) fn slice(&self, rows: Range<usize>) -> Self {
        let start = rows.start * self.stride;
        let (values, blocks) = (&self.values[start..], &self.blocks[start / BLOCK_VALUES..]);
        Self::new(values, blocks, self.stride, rows.len())
    }

    #[inline(always)]
    pub(crate) fn row(&self, index: usize) -> Row<'a> {
        let blocks = self.stride / BLOCK_VALUES;
        Row {
            values: &self.values[index * self.stride..][..self.stride],
            blocks: &self.blocks[index * blocks..][..blocks],
        }
    }
}

/// Room for [`Rows`].
pub struct RowsMut<'a> {
    pub(crate) values: &'a mut [f32],
    pub(crate) blocks: &'a mut [Block],
    pub(crate) width: usize,
    pub(crate) stride: usize,
}

impl<'a> RowsMut<'a> {
    /// Room for `count` rows of `width` activations.
    pub fn new(values: &'a mut [f32], blocks: &'a mut [Block], width: usize, count: usize) -> Self {
        let stride = width.next_multiple_of(BLOCK_VALUES);
        let length = count * stride;
        let (values, blocks) = (&mut values[..length], &mut blocks[..length / BLOCK_VALUES]);
        Self { values, blocks, width, stride }
    }

    pub(crate) fn written(&self) -> Rows<'_> {
        Rows { values: self.values, blocks: self.blocks, stride: self.stride }
    }

    pub(crate) fn rows(&mut self) -> impl Iterator<Item = RowMut<'_>> + Send {
        let (width, blocks) =
            (self.width, self.blocks.chunks_exact_mut(self.stride / BLOCK_VALUES));
        let rows = self.values.chunks_exact_mut(self.stride).zip(blocks);
        rows.map(move |(values, blocks)| RowMut { values, blocks, width })
    }
}

/// One of [`RowsMut`].
pub(crate) struct RowMut<'a> {
    values: &'a mut [f32],
    blocks: &'a mut [Block],
    width: usize,
}

impl RowMut<'_> {
    #[inline(always)]
    pub fn values(&mut self) -> &mut [f32] {
        &mut self.values[..self.width]
    }

    /// Makes the blocks from the values.
    #[inline(always)]
    pub fn quantize(self) {
        self.values[self.width..].fill(0.0);
        for (block, floats) in self.blocks.iter_mut().zip(self.values.as_chunks().0) {
            *block = Block::quantize(floats);
        }
    }
}
