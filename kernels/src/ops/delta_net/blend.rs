//! What stands in for the delta rule in a masked block: a softmax over the block, and one more term for
//! the past.

use lodger_constants::{MAX_BLOCK_ROWS, MAX_DELTA_HEAD};

use super::DeltaHeads;
use crate::scattered::Scattered;
use crate::{Kernels, RowsMut, math};

/// How a layer weighs the block and the past, with a value for each value head.
#[derive(Clone, Copy)]
pub struct BlendWeights<'a> {
    /// The factor on a query's dot product with a key.
    pub scales: &'a [f32],
    /// The score of the past in a block of the usual width.
    pub past_biases: &'a [f32],
    /// What that gains for each unit of `log_width`.
    pub past_slopes: &'a [f32],
    /// The logarithm of this block's width over the usual one.
    pub log_width: f32,
    /// Whether each row decays what it reads from the state.
    pub decays: bool,
}

impl Kernels {
    /// Writes the floats of `out` for `prepared`'s rows, each of which sees all of them and `state`.
    pub fn blend(
        &self,
        heads: DeltaHeads,
        weights: BlendWeights,
        prepared: &[f32],
        state: &[f32],
        out: RowsMut,
    ) {
        let (width, rows) = (heads.width, prepared.chunks_exact(heads.prepared_width()));
        let (stride, out) = (out.stride, Scattered::new(out.values));
        self.for_each(
            state.chunks_exact(width * width).enumerate(),
            #[inline(always)]
            |isa, (head, matrix)| {
                let [query, key, value] =
                    [head % heads.keys, heads.keys + head % heads.keys, 2 * heads.keys + head]
                        .map(|place| place * width..(place + 1) * width);
                let shares = &mut [0.0; MAX_BLOCK_ROWS + 1][..=rows.len()];
                let result = &mut [0.0; MAX_DELTA_HEAD][..width];
                for (number, row) in rows.clone().enumerate() {
                    let query = &row[query.clone()];
                    for (share, other) in shares.iter_mut().zip(rows.clone()) {
                        *share = weights.scales[head] * isa.dot(query, &other[key.clone()]);
                    }
                    shares[rows.len()] = weights.past_slopes[head]
                        .mul_add(weights.log_width, weights.past_biases[head]);
                    let total = exponentiate(shares);

                    let decay = if weights.decays { row[heads.channels() + head] } else { 1.0 };
                    let past = shares[rows.len()] * decay / (width as f32).sqrt();
                    for (sum, cells) in result.iter_mut().zip(matrix.chunks_exact(width)) {
                        *sum = past * isa.dot(cells, query);
                    }
                    for (share, other) in shares.iter().zip(rows.clone()) {
                        for (sum, value) in result.iter_mut().zip(&other[value.clone()]) {
                            *sum = share.mul_add(*value, *sum);
                        }
                    }
                    result.iter_mut().for_each(|sum| *sum /= total);
                    out.write(isa, number * stride + head * width, result);
                }
            },
        );
    }
}

/// Replaces each score by `exp(score - highest)`, and gives their total.
#[inline(always)]
fn exponentiate(scores: &mut [f32]) -> f32 {
    let highest = scores.iter().fold(f32::NEG_INFINITY, |top, &score| top.max(score));
    scores.iter_mut().for_each(|score| *score = math::exp(*score - highest));
    scores.iter().fold(0.0, |total, share| total + share)
}
