//! Random inputs, and the comparison that every operation goes through.

use std::num::NonZeroUsize;

use bytemuck::Zeroable;
use fastrand::Rng;
use lodger_constants::BLOCK_VALUES;
use lodger_gguf::GgmlType;
use lodger_gguf::GgmlType::*;
use lodger_gguf::blocks::{Spread, fill_random};
use lodger_kernels::{Block, Isa, Kernels, Rows, RowsMut};

pub const TYPES: [GgmlType; 21] = [
    F32, F16, BF16, Q8_0, Q4_0, Q4_1, Q5_0, Q5_1, Q2_K, Q3_K, Q4_K, Q5_K, Q6_K, MXFP4, IQ4_NL,
    IQ4_XS, IQ3_XXS, IQ3_S, IQ2_XXS, IQ2_XS, IQ2_S,
];

/// Blocks whose integer parts come from `byte`, with sane scales.
pub fn weights(
    rng: &mut Rng,
    ty: GgmlType,
    values: usize,
    byte: impl Fn(&mut Rng) -> u8,
) -> Vec<u8> {
    let mut bytes = vec![0; ty.row_bytes(values)];
    fill_random(ty, Spread::centred(0.3), &mut bytes, |bytes| bytes.fill_with(|| byte(rng)));
    bytes
}

pub fn floats(rng: &mut Rng, count: usize) -> Vec<f32> {
    (0..count).map(|_| rng.f32() - 0.5).collect()
}

pub fn bits(values: &[f32]) -> Vec<u32> {
    values.iter().map(|value| value.to_bits()).collect()
}

pub fn kernels(isa: Isa, threads: usize) -> Kernels {
    Kernels::new(NonZeroUsize::new(threads).unwrap(), isa).unwrap()
}

/// Runs `operation` on one plain thread, and then with every set on several. Returns what they agree on.
#[track_caller]
pub fn on_every_set(case: &str, operation: impl Fn(&Kernels) -> Vec<f32>) -> Vec<f32> {
    let expected = operation(&kernels(Isa::PLAIN, 1));
    for isa in Isa::available() {
        assert_eq!(bits(&operation(&kernels(isa, 3))), bits(&expected), "{case} on {isa}");
    }
    expected
}

/// Rows in both forms. They start as NaN, so that a value left unwritten shows.
pub struct Activations {
    values: Vec<f32>,
    blocks: Vec<Block>,
    width: usize,
    count: usize,
}

impl Activations {
    pub fn new(width: usize, count: usize) -> Self {
        let blocks = vec![Block::zeroed(); count * width.div_ceil(BLOCK_VALUES)];
        Self { values: vec![f32::NAN; blocks.len() * BLOCK_VALUES], blocks, width, count }
    }

    pub fn normed(kernels: &Kernels, input: &[f32], width: usize) -> Self {
        let mut normed = Self::new(width, input.len() / width);
        kernels.norm(input, &vec![1.0; width], 1e-6, normed.rows_mut());
        normed
    }

    pub fn rows(&self) -> Rows<'_> {
        Rows::new(&self.values, &self.blocks, self.width, self.count)
    }

    pub fn rows_mut(&mut self) -> RowsMut<'_> {
        RowsMut::new(&mut self.values, &mut self.blocks, self.width, self.count)
    }

    /// The floats, without their padding.
    pub fn floats(&self) -> Vec<f32> {
        let rows = self.values.chunks(self.width.next_multiple_of(BLOCK_VALUES));
        rows.flat_map(|row| &row[..self.width]).copied().collect()
    }
}
