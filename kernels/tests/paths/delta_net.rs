//! The convolution, scan and norm of Gated DeltaNet.

use fastrand::Rng;
use lodger_kernels::{BlendWeights, DeltaHeads, DeltaWeights, Isa, Kernels};

use crate::support::{Activations, bits, floats, kernels, on_every_set};

struct Case {
    heads: DeltaHeads,
    rows: usize,
}

impl Case {
    fn random(rng: &mut Rng) -> Self {
        let (keys, width) = (rng.usize(1..3), [10, 32, 44, 96, 128, 256][rng.usize(..6)]);
        let taps = [4, 4, 1, 2, 5][rng.usize(..5)];
        let heads = DeltaHeads {
            keys,
            values: keys * rng.usize(1..3),
            width,
            taps,
            epsilon: 1e-6,
            sigmoid_gate: width == 32,
        };
        Self { heads, rows: rng.usize(1..10) }
    }

    /// Every row's results in passes of `batch`, and then the state that they leave.
    fn run(&self, kernels: &Kernels, batch: usize) -> Vec<f32> {
        let (heads, rng) = (self.heads, &mut Rng::with_seed(0));
        let (channels, outputs) =
            ((2 * heads.keys + heads.values) * heads.width, heads.values * heads.width);
        let weights = DeltaWeights {
            convolution: &floats(rng, channels * heads.taps),
            lookahead: None,
            rates: &floats(rng, heads.values),
            rates_are_logarithms: true,
            step_biases: &floats(rng, heads.values),
        };
        let (mut history, mut state) =
            (floats(rng, channels * (heads.taps - 1)), floats(rng, outputs * heads.width));
        let (norm, width) = (floats(rng, heads.width), heads.prepared_width() + outputs);
        let mut results = Vec::new();
        for projected in floats(rng, self.rows * width).chunks(batch * width) {
            let rows = projected.len() / width;
            let mut prepared = vec![f32::NAN; rows * heads.prepared_width()];
            kernels.convolve(heads, weights, &history, projected, &mut prepared);
            kernels.remember(heads, projected, &mut history);
            let [mut tentative, mut mixed] = [(); 2].map(|()| Activations::new(outputs, rows));
            kernels.scan(heads, &prepared, &mut state, false, tentative.rows_mut());
            kernels.scan(heads, &prepared, &mut state, true, mixed.rows_mut());
            assert_eq!(bits(&tentative.floats()), bits(&mixed.floats()));
            kernels.gated_norm(heads, &norm, 1e-6, projected, mixed.rows_mut());
            results.extend(mixed.floats());
        }
        [results, state].concat()
    }

    /// The results of a masked-block pass over all rows.
    fn masked_pass(&self, kernels: &Kernels) -> Vec<f32> {
        let (heads, rng) = (self.heads, &mut Rng::with_seed(0));
        let outputs = heads.values * heads.width;
        let channels = 2 * heads.keys * heads.width + outputs;
        let [history, lookahead] = [(); 2].map(|()| floats(rng, channels * (heads.taps - 1)));
        let [rates, step_biases, scales, past_biases, past_slopes] =
            &[(); 5].map(|()| floats(rng, heads.values));
        let weights = DeltaWeights {
            convolution: &floats(rng, channels * heads.taps),
            lookahead: Some(&lookahead),
            rates,
            rates_are_logarithms: true,
            step_biases,
        };
        let projected = floats(rng, self.rows * (heads.prepared_width() + outputs));
        let mut prepared = vec![f32::NAN; self.rows * heads.prepared_width()];
        kernels.convolve(heads, weights, &history, &projected, &mut prepared);
        let weights =
            BlendWeights { scales, past_biases, past_slopes, log_width: -0.7, decays: true };
        let (state, mut mixed) =
            (floats(rng, outputs * heads.width), Activations::new(outputs, self.rows));
        kernels.blend(heads, weights, &prepared, &state, mixed.rows_mut());
        mixed.floats()
    }
}

#[test]
fn every_instruction_set_gives_a_masked_block_the_plain_bits() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..16 {
        let case = Case::random(&mut rng);
        let results =
            on_every_set(&format!("{:?}", case.heads), |kernels| case.masked_pass(kernels));
        assert!(results.iter().all(|value| value.is_finite() && *value != 0.0));
    }
}

#[test]
fn every_instruction_set_gives_the_plain_bits_at_any_batch() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..24 {
        let case = Case::random(&mut rng);
        let name = format!("{:?}", case.heads);
        let together = on_every_set(&name, |kernels| case.run(kernels, case.rows));
        assert!(together.iter().all(|value| value.is_finite()));
        assert_eq!(bits(&case.run(&kernels(Isa::best(), 2), 1)), bits(&together), "{name}");
    }
}
