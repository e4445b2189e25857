//! Matrix products.

use fastrand::Rng;
use half::f16;
use lodger_constants::BLOCK_VALUES;
use lodger_gguf::GgmlType::{self, MXFP4, Q4_0};
use lodger_gguf::blocks::dequantize;
use lodger_kernels::{Isa, Kernels, Matrix, Output};

use crate::support::{Activations, TYPES, bits, floats, kernels, on_every_set, weights};

struct Case {
    ty: GgmlType,
    width: usize,
    weights: Vec<u8>,
    input: Vec<f32>,
}

impl Case {
    /// Sizes fall on both sides of every tile, patch and group of tokens.
    fn random(rng: &mut Rng, ty: GgmlType) -> Self {
        let unit = if ty.block_values() == 1 && rng.bool() { 32 } else { ty.block_values() };
        let width = unit * rng.usize(1..if unit > 32 { 4 } else { 20 });
        let most_tokens = [1, 4, 9, 9, 70][rng.usize(..5)];
        let (rows, tokens) = (rng.usize(1..90), rng.usize(1..=most_tokens));
        let weights = weights(rng, ty, width * rows, |rng| rng.u8(..));
        Self { ty, width, weights, input: floats(rng, width * tokens) }
    }

    fn run(&self, kernels: &Kernels, mode: Output) -> Vec<f32> {
        let input = Activations::normed(kernels, &self.input, self.width);
        let rows = self.weights.len() / self.ty.row_bytes(self.width);
        let mut out = floats(&mut Rng::with_seed(0), self.input.len() / self.width * rows);
        let matrix = Matrix::new(self.ty, self.width, &self.weights);
        kernels.project([matrix], input.rows(), &mut out, mode);
        out
    }

    fn assert_every_set_agrees(&self, mode: Output) {
        on_every_set(&format!("{} x {}", self.ty, self.width), |kernels| self.run(kernels, mode));
    }
}

#[test]
fn every_instruction_set_gives_the_plain_bits() {
    let mut rng = Rng::with_seed(1);
    for ty in TYPES {
        for mode in [Output::Replace, Output::Add(0.3)].repeat(12) {
            Case::random(&mut rng, ty).assert_every_set_agrees(mode);
        }
    }
}

#[test]
fn extreme_integers_do_not_saturate() {
    for ty in TYPES {
        for byte in [0xff, 0x80, 0x7f, 0] {
            let weights = weights(&mut Rng::with_seed(2), ty, 256 * 32, |_| byte);
            for input in [vec![1.0; 256], vec![-1.0; 256], [[1.0; 256], [-1.0; 256]].concat()] {
                Case { ty, width: 256, weights: weights.clone(), input }
                    .assert_every_set_agrees(Output::Replace);
            }
        }
    }
}

#[test]
fn every_exponent_of_mxfp4_is_read_alike() {
    let mut rng = Rng::with_seed(6);
    let mut weights = weights(&mut rng, MXFP4, 32 * 256, |rng| rng.u8(..));
    weights
        .chunks_mut(MXFP4.block_bytes())
        .zip(0..=255)
        .for_each(|(block, exponent)| block[0] = exponent);
    Case { ty: MXFP4, width: 32, weights, input: floats(&mut rng, 32) }
        .assert_every_set_agrees(Output::Replace);
}

#[test]
fn a_token_gives_the_same_bits_alone_as_in_a_batch() {
    let (mut rng, best) = (Rng::with_seed(3), kernels(Isa::best(), 2));
    for ty in TYPES {
        let mut case = Case::random(&mut rng, ty);
        case.input = floats(&mut rng, case.width * 71);
        let together = case.run(&best, Output::Replace);
        let mut alone = Vec::new();
        for row in case.input.clone().chunks(case.width) {
            case.input = row.to_vec();
            alone.extend(case.run(&best, Output::Replace));
        }
        assert_eq!(bits(&alone), bits(&together), "{ty}");
    }
}

#[test]
fn products_match_dequantised_weights() {
    let mut rng = Rng::with_seed(4);
    for ty in TYPES.into_iter().cycle().take(5 * TYPES.len()) {
        let case = Case::random(&mut rng, ty);
        let plain = kernels(Isa::PLAIN, 1);
        let inputs = Activations::normed(&plain, &case.input, case.width).floats();
        let products = case.run(&plain, Output::Replace);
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
        assert!(case.run(&kernels(isa, 1), Output::Replace).iter().all(|value| value.is_nan()));
    }
}
