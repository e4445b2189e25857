//! The inner loops of attention and DeltaNet.

use std::ops::Range;

use super::dot;
use crate::aligned::Aligned;

/// Gives each query its dot products with `rows`, as its scores from `first` on.
#[inline(always)]
pub(crate) fn score<const N: usize>(
    queries: &[&[f32]],
    rows: &[f32],
    first: usize,
    scores: &mut [Aligned<N>],
) {
    for (query, scores) in queries.iter().zip(scores) {
        for (score, row) in scores[first..].iter_mut().zip(rows.chunks_exact(query.len())) {
            *score = dot(query, row);
        }
    }
}

/// Adds `rows` to each of `sums`, in order, times its weights at `positions`.
#[inline(always)]
pub(crate) fn add_weighted<const N: usize>(
    weights: &[Aligned<N>],
    positions: Range<usize>,
    rows: &[f32],
    sums: &mut [&mut [f32]],
) {
    for (weights, sums) in weights.iter().zip(sums) {
        for (weight, row) in weights[positions.clone()].iter().zip(rows.chunks_exact(sums.len())) {
            for (sum, value) in sums.iter_mut().zip(row) {
                *sum = weight.mul_add(*value, *sum);
            }
        }
    }
}

/// What one token does to some rows of a DeltaNet state.
pub(crate) struct DeltaStep<'a> {
    pub decay: f32,
    pub key: &'a [f32],
    /// How much of the key each row gains.
    pub amounts: &'a [f32],
    /// The two vectors that then read the rows.
    pub readers: [&'a [f32]; 2],
}

/// Decays `rows`, adds the key to them, and gives each reader its dot products with them.
#[inline(always)]
pub(crate) fn delta_step<const N: usize>(
    step: &DeltaStep,
    rows: &mut [f32],
    read: &mut [Aligned<N>; 2],
) {
    for (row, amount) in rows.chunks_exact_mut(step.key.len()).zip(step.amounts) {
        for (cell, key) in row.iter_mut().zip(step.key) {
            *cell = amount.mul_add(*key, *cell * step.decay);
        }
    }
    score(&step.readers, rows, 0, read);
}
