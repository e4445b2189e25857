//! Attention over a cache.

use std::ops::Range;

use fastrand::Rng;
use lodger_constants::ATTENTION_SPLIT;
use lodger_gguf::GgmlType::{BF16, F16, F32, Q8_0};
use lodger_kernels::{AttentionHeads, AttentionInputs, Isa, Kernels, Rotation};

use crate::support::{Activations, bits, floats, kernels, on_every_set};

/// For each head and split: the weighted values, the highest score and the total weight.
fn partials_per_row(heads: AttentionHeads, positions: usize) -> usize {
    heads.queries * positions.div_ceil(ATTENTION_SPLIT) * (heads.width + 2)
}

struct Case {
    heads: AttentionHeads,
    position: usize,
    rows: usize,
    queries: Vec<f32>,
    /// Every position's keys, then its values, in numbers that each type of cache holds exactly.
    entries: Vec<f32>,
    context: usize,
}

impl Case {
    /// Most passes cross the end of a split.
    fn random(rng: &mut Rng) -> Self {
        let width = [24, 32, 64, 96, 128, 256, 512][rng.usize(..7)];
        let cache = [F32, F16, BF16, Q8_0][rng.usize(..if width % 32 == 0 { 4 } else { 3 })];
        let keys = rng.usize(1..4);
        let heads = AttentionHeads {
            queries: keys * [1, 2, 3, 8, if width < 96 { 35 } else { 1 }][rng.usize(..5)],
            keys,
            width,
            gated: false,
            rotated: 2,
            adjacent_pairs: false,
            score_scale: 0.5,
            cache,
        };
        let rows = rng.usize(1..12);
        let position = (rng.usize(..3) * ATTENTION_SPLIT).saturating_sub(rng.usize(..rows + 2));
        let queries = floats(rng, rows * heads.queries * width);
        let step = |index| if index % 32 == 0 { 127 } else { rng.i8(-127..) };
        let entries = (0..(position + rows) * 2 * keys * width).map(step);
        let entries = entries.map(|steps| f32::from(steps) / 128.0).collect();
        Self {
            heads,
            position,
            rows,
            queries,
            entries,
            context: position + rows + rng.usize(..ATTENTION_SPLIT),
        }
    }

    /// Written in passes of 100 rows, with no rotation.
    fn cache(&self, kernels: &Kernels) -> Vec<u8> {
        let AttentionHeads { queries, keys, width, .. } = self.heads;
        let (mut cache, entry) =
            (vec![0xff; self.context * self.heads.entry_bytes()], 2 * keys * width);
        for (pass, entries) in self.entries.chunks(100 * entry).enumerate() {
            let rows: Vec<_> = entries
                .chunks(entry)
                .map(|entry| [&vec![0.0; queries * width], entry].concat())
                .collect();
            let rotation = Rotation { norm: None, angles: &[1.0, 0.0].repeat(rows.len()) };
            kernels.cache(self.heads, rotation, &rows.concat(), 100 * pass, &mut cache);
        }
        cache
    }

    /// Some of the rows, with scratch for the partial sums of `room` of them.
    fn run(&self, kernels: &Kernels, rows: Range<usize>, room: usize) -> Vec<f32> {
        let width = self.heads.queries * self.heads.width;
        let inputs = AttentionInputs {
            position: self.position + rows.start,
            looks_ahead: false,
            queries: &self.queries[rows.start * width..],
            projected: &[],
            cache: &self.cache(kernels),
        };
        let mut partials =
            vec![f32::NAN; room * partials_per_row(self.heads, self.position + rows.end)];
        let mut out = Activations::new(width, rows.len());
        kernels.attend(self.heads, inputs, &mut partials, out.rows_mut());
        out.floats()
    }

    /// The softmax-weighted means, in double precision and in no special order.
    fn exact(&self) -> Vec<f64> {
        let AttentionHeads { queries, keys, width, score_scale, .. } = self.heads;
        let mut results = Vec::new();
        for (index, query) in self.queries.chunks(width).enumerate() {
            let (key, mut sums, mut total) =
                (index % queries / (queries / keys), vec![0.0; width], 0.0);
            for entry in
                self.entries.chunks(2 * keys * width).take(self.position + index / queries + 1)
            {
                let terms = query.iter().zip(&entry[key * width..]).map(|(q, k)| f64::from(q * k));
                let weight = (terms.sum::<f64>() * f64::from(score_scale)).exp();
                total += weight;
                for (sum, &value) in sums.iter_mut().zip(&entry[(keys + key) * width..]) {
                    *sum += weight * f64::from(value);
                }
            }
            results.extend(sums.iter().map(|sum| sum / total));
        }
        results
    }
}

#[test]
fn every_instruction_set_gives_the_plain_bits_and_those_are_right() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..24 {
        let (case, room) = (Case::random(&mut rng), rng.usize(1..9));
        let name = format!("{:?}", case.heads);
        let results = on_every_set(&name, |kernels| case.run(kernels, 0..case.rows, room));
        for (&result, exact) in results.iter().zip(case.exact()) {
            assert!((f64::from(result) - exact).abs() < 1e-5, "{name}: {result} for {exact}");
        }
    }
}

#[test]
fn a_row_gives_the_same_bits_alone_as_in_a_batch() {
    let (mut rng, best) = (Rng::with_seed(2), kernels(Isa::best(), 2));
    for _ in 0..24 {
        let case = Case::random(&mut rng);
        let alone: Vec<_> =
            (0..case.rows).flat_map(|row| case.run(&best, row..row + 1, 1)).collect();
        assert_eq!(bits(&alone), bits(&case.run(&best, 0..case.rows, 8)), "{:?}", case.heads);
    }
}

#[test]
fn norms_rotations_and_gates_give_the_plain_bits() {
    let mut rng = Rng::with_seed(3);
    for _ in 0..24 {
        let Case { heads, rows, .. } = Case::random(&mut rng);
        let (rotated, adjacent_pairs) = (2 * rng.usize(1..=heads.width / 2), rng.bool());
        let heads = AttentionHeads { gated: true, rotated, adjacent_pairs, ..heads };
        let projected = &floats(&mut rng, rows * 2 * (heads.queries + heads.keys) * heads.width);
        let (norm, angles) = (floats(&mut rng, heads.width), &floats(&mut rng, rows * rotated));
        let rotation = Rotation { norm: Some((&norm, 1e-6)), angles };
        let results = on_every_set(&format!("{heads:?}"), |kernels| {
            let queries = &mut vec![f32::NAN; rows * heads.queries * heads.width];
            let cache = &mut vec![0xff; rows * heads.entry_bytes()];
            kernels.rotate_queries(heads, rotation, projected, queries);
            kernels.cache(heads, rotation, projected, 0, cache);
            let inputs =
                AttentionInputs { position: 0, looks_ahead: false, queries, projected, cache };
            let mut out = Activations::new(heads.queries * heads.width, rows);
            kernels.attend(
                heads,
                inputs,
                &mut vec![f32::NAN; partials_per_row(heads, rows)],
                out.rows_mut(),
            );
            out.floats()
        });
        assert!(results.iter().all(|value| value.is_finite()));
    }
}
