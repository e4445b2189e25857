//! Every instruction set against the plain one, and the plain one against dequantised weights.

use std::num::NonZeroUsize;

use bytemuck::Zeroable;
use fastrand::Rng;
use half::f16;
use lodger_gguf::GgmlType::{self, *};
use lodger_gguf::blocks::{Spread, dequantize, fill_random};
use lodger_kernels::{BLOCK_VALUES, Block, Isa, Kernels, Matrix, Output, Rows, RowsMut};

const TYPES: [GgmlType; 21] = [
    F32, F16, BF16, Q8_0, Q4_0, Q4_1, Q5_0, Q5_1, Q2_K, Q3_K, Q4_K, Q5_K, Q6_K, MXFP4, IQ4_NL,
    IQ4_XS, IQ3_XXS, IQ3_S, IQ2_XXS, IQ2_XS, IQ2_S,
];

/// Blocks whose integer parts come from `byte`, with sane scales.
fn weights(rng: &mut Rng, ty: GgmlType, values: usize, byte: fn(&mut Rng) -> u8) -> Vec<u8> {
    let mut bytes = vec![0; ty.row_bytes(values)];
    fill_random(ty, Spread::centred(0.3), &mut bytes, |bytes| bytes.fill_with(|| byte(rng)));
    bytes
}

struct Case {
    ty: GgmlType,
    width: usize,
    weights: Vec<u8>,
    input: Vec<f32>,
}

impl Case {
    fn random(rng: &mut Rng, ty: GgmlType) -> Self {
        let unit = if ty.block_values() == 1 && rng.bool() { 32 } else { ty.block_values() };
        let (width, rows, tokens) = (unit * rng.usize(1..6), rng.usize(1..80), rng.usize(1..40));
        let weights = weights(rng, ty, width * rows, |rng| rng.u8(..));
        Self { ty, width, weights, input: (0..width * tokens).map(|_| rng.f32() - 0.5).collect() }
    }

    /// The normed input, unpadded, and its product with the weights.
    fn run(&self, isa: Isa, threads: usize) -> (Vec<f32>, Vec<f32>) {
        let kernels = Kernels::new(NonZeroUsize::new(threads).unwrap(), isa).unwrap();
        let (width, tokens) = (self.width, self.input.len() / self.width);
        let stride = width.next_multiple_of(BLOCK_VALUES);
        let mut values = vec![f32::NAN; tokens * stride];
        let mut blocks = vec![Block::zeroed(); values.len() / BLOCK_VALUES];
        let normed = RowsMut::new(&mut values, &mut blocks, width, tokens);
        kernels.norm(&self.input, &vec![1.0; width], 1e-6, normed);
        let mut out = vec![f32::NAN; tokens * self.weights.len() / self.ty.row_bytes(width)];
        let matrix = Matrix::new(self.ty, width, &self.weights);
        kernels.project(
            [matrix],
            Rows::new(&values, &blocks, width, tokens),
            &mut out,
            Output::Replace,
        );
        (values.chunks(stride).flat_map(|row| &row[..width]).copied().collect(), out)
    }

    fn assert_every_set_agrees(&self) {
        let expected = bits(&self.run(Isa::PLAIN, 1).1);
        for isa in Isa::available() {
            assert_eq!(
                bits(&self.run(isa, 3).1),
                expected,
                "{} x {} on {isa}",
                self.ty,
                self.width
            );
        }
    }
}

fn bits(values: &[f32]) -> Vec<u32> {
    values.iter().map(|value| value.to_bits()).collect()
}

#[test]
fn every_instruction_set_gives_the_plain_bits() {
    if Isa::best() == Isa::PLAIN {
        eprintln!("SKIPPED: this CPU lacks AVX2, so only the plain kernels ran");
    }
    let mut rng = Rng::with_seed(1);
    for ty in TYPES {
        (0..25).for_each(|_| Case::random(&mut rng, ty).assert_every_set_agrees());
    }
}

#[test]
fn extreme_integers_do_not_saturate() {
    let bytes: [fn(&mut Rng) -> u8; 4] = [|_| 0xff, |_| 0x80, |_| 0x7f, |_| 0];
    for ty in TYPES {
        for (byte, sign) in bytes.into_iter().flat_map(|byte| [(byte, 1.0), (byte, -1.0)]) {
            let weights = weights(&mut Rng::with_seed(2), ty, 256 * 8, byte);
            for tokens in [1, 2] {
                let input = vec![sign; 256 * tokens];
                Case { ty, width: 256, weights: weights.clone(), input }.assert_every_set_agrees();
            }
        }
    }
}

#[test]
fn a_token_gives_the_same_bits_alone_as_in_a_batch() {
    let mut rng = Rng::with_seed(3);
    for ty in TYPES {
        let mut case = Case::random(&mut rng, ty);
        let together = case.run(Isa::best(), 2).1;
        let mut alone = Vec::new();
        for row in case.input.clone().chunks(case.width) {
            case.input = row.to_vec();
            alone.extend(case.run(Isa::best(), 1).1);
        }
        assert_eq!(bits(&alone), bits(&together), "{ty}");
    }
}

#[test]
fn products_match_dequantised_weights() {
    let mut rng = Rng::with_seed(4);
    for ty in TYPES.into_iter().cycle().take(5 * TYPES.len()) {
        let case = Case::random(&mut rng, ty);
        let (inputs, products) = case.run(Isa::PLAIN, 1);
        let mut floats = vec![0.0; case.weights.len() / ty.block_bytes() * ty.block_values()];
        dequantize(ty, &case.weights, &mut floats).unwrap();
        let mut products = products.into_iter();
        for input in inputs.chunks(case.width) {
            let input = if ty.is_quantised() { rounded_to_8_bits(input) } else { input.to_vec() };
            for row in floats.chunks(case.width) {
                let terms = || row.iter().zip(&input).map(|(&w, &x)| f64::from(w) * f64::from(x));
                let error = (f64::from(products.next().unwrap()) - terms().sum::<f64>()).abs();
                assert!(
                    error <= 1e-6 * terms().map(f64::abs).sum::<f64>(),
                    "{ty} is off by {error}"
                );
            }
        }
    }
}

fn rounded_to_8_bits(input: &[f32]) -> Vec<f32> {
    let round = |block: &[f32]| {
        let top = block.iter().fold(0.0_f32, |top, x| top.max(x.abs()));
        block
            .iter()
            .map(|x| (x * (127.0 / top)).round_ties_even() * f16::from_f32(top / 127.0).to_f32())
            .collect::<Vec<_>>()
    };
    input.chunks(BLOCK_VALUES).flat_map(round).collect()
}

#[test]
fn a_nan_input_is_not_lost_in_quantising() {
    let mut case = Case::random(&mut Rng::with_seed(5), Q4_0);
    case.input.truncate(case.width);
    case.input[3] = f32::NAN;
    for isa in Isa::available() {
        assert!(case.run(isa, 1).1.iter().all(|value| value.is_nan()));
    }
}
