//! The inner loops of attention and DeltaNet, for heads whose width is a multiple of 32.

use std::ops::Range;

use bytemuck::{cast, cast_slice};

use super::floats::{F32, dots};
use crate::aligned::Aligned;
use crate::plain::{DeltaStep, LANES};
use crate::simd::{Floats, Simd, Trickle};

/// Compiles `$work` for any `$width`, and again for the usual ones: a head is too short to pay
/// for loops and their checks.
macro_rules! for_width {
    ($simd:ident, $width:ident in [$($usual:literal),*], $work:block) => {
        match $width {
            $($usual => $simd.enable(#[inline(always)] move || {
                let $width: usize = $usual;
                $work
            }),)*
            _ => $simd.enable(#[inline(always)] move || $work),
        }
    };
}

/// As `plain::score`, for a multiple of 8 rows.
pub(crate) fn score<S: Simd, const N: usize>(
    simd: S,
    queries: &[&[f32]],
    rows: &[f32],
    first: usize,
    scores: &mut [Aligned<N>],
    meanwhile: Trickle,
) {
    let width = queries[0].len();
    for_width!(simd, width in [64, 128, 256], {
        let mut trickle = meanwhile.over(queries.len() * rows.len() / (8 * width));
        let ((pairs, odd), (pair_scores, odd_scores)) = (queries.as_chunks(), scores.as_chunks_mut());
        for (&[a, b], [left, right]) in pairs.iter().zip(pair_scores) {
            let fours = left[first..].as_chunks_mut::<4>().0.iter_mut().zip(right[first..].as_chunks_mut().0);
            for ((left, right), rows) in fours.zip(rows.chunks_exact(4 * width)) {
                trickle.step();
                [*left, *right] = cast(dots::<S, F32, 2>(simd, [a, b], cast_slice(rows), width));
            }
        }
        if let (&[query], [scores]) = (odd, odd_scores) {
            for (scores, rows) in scores[first..].as_chunks_mut().0.iter_mut().zip(rows.chunks_exact(8 * width)) {
                trickle.step();
                *scores = dots::<S, F32, 1>(simd, [query], cast_slice(rows), width);
            }
        }
    });
}

/// As `plain::add_weighted`.
pub(crate) fn add_weighted<S: Simd, const N: usize>(
    simd: S,
    weights: &[Aligned<N>],
    positions: Range<usize>,
    rows: &[f32],
    sums: &mut [&mut [f32]],
    meanwhile: Trickle,
) {
    let width = sums[0].len();
    for_width!(simd, width in [64, 256], {
        let groups = sums.len().div_ceil(if simd.is_roomy() { 4 } else { 2 });
        let trickle = meanwhile.over(groups * width.div_ceil(4 * S::LANES));
        let mut block = Values { simd, positions, rows, width, trickle };
        // As many sums at a time as the registers hold.
        let done = if simd.is_roomy() { block.add_to::<N, 4>(weights, sums) } else { 0 };
        let done = done + block.add_to::<N, 2>(&weights[done..], &mut sums[done..]);
        block.add_to::<N, 1>(&weights[done..], &mut sums[done..]);
    });
}

struct Values<'a, S> {
    simd: S,
    positions: Range<usize>,
    rows: &'a [f32],
    width: usize,
    trickle: Trickle,
}

impl<S: Simd> Values<'_, S> {
    /// Takes the sums `SUMS` at a time, and says how many that covers.
    #[inline(always)]
    fn add_to<const N: usize, const SUMS: usize>(
        &mut self,
        weights: &[Aligned<N>],
        sums: &mut [&mut [f32]],
    ) -> usize {
        let groups = weights.as_chunks::<SUMS>().0;
        for (weights, sums) in groups.iter().zip(sums.as_chunks_mut::<SUMS>().0) {
            let whole = self.width / (4 * S::LANES);
            for span in 0..whole {
                self.add_columns::<N, SUMS, 4>(span * 4 * S::LANES, weights, sums);
            }
            if whole * 4 * S::LANES < self.width {
                self.add_columns::<N, SUMS, 2>(whole * 4 * S::LANES, weights, sums);
            }
        }
        groups.len() * SUMS
    }

    #[inline(always)]
    fn add_columns<const N: usize, const SUMS: usize, const VECTORS: usize>(
        &mut self,
        first: usize,
        weights: &[Aligned<N>; SUMS],
        sums: &mut [&mut [f32]; SUMS],
    ) {
        self.trickle.step();
        let (simd, span) = (self.simd, VECTORS * S::LANES);
        let mut totals = [[Floats::splat(simd, 0.0); VECTORS]; SUMS];
        for (totals, sums) in totals.iter_mut().zip(&*sums) {
            for (vector, total) in totals.iter_mut().enumerate() {
                *total = Floats::load(simd, &sums[first..][..span][vector * S::LANES..]);
            }
        }
        let positions = self.positions.start..self.positions.end.min(N);
        for (position, row) in positions.zip(self.rows.chunks_exact(self.width)) {
            let row = &row[first..][..span];
            for (totals, weights) in totals.iter_mut().zip(weights) {
                let weight = Floats::splat(simd, weights[position]);
                for (vector, total) in totals.iter_mut().enumerate() {
                    *total = weight.mul_add(Floats::load(simd, &row[vector * S::LANES..]), *total);
                }
            }
        }
        for (totals, sums) in totals.iter().zip(sums) {
            for (vector, total) in totals.iter().enumerate() {
                total.store(&mut sums[first..][..span][vector * S::LANES..]);
            }
        }
    }
}

/// As `plain::delta_step`, for a multiple of 4 rows.
pub(crate) fn delta_step<S: Simd, const N: usize>(
    simd: S,
    step: &DeltaStep,
    rows: &mut [f32],
    read: &mut [Aligned<N>; 2],
    meanwhile: Trickle,
) {
    let width = step.key.len();
    for_width!(simd, width in [128], {
        let ([first, second], mut trickle) = (read, meanwhile.over(rows.len() / (4 * width)));
        let outputs = first.as_chunks_mut::<4>().0.iter_mut().zip(second.as_chunks_mut().0);
        let inputs = rows.chunks_exact_mut(4 * width).zip(step.amounts.as_chunks::<4>().0);
        let (key, decay) = (&step.key[..width], Floats::splat(simd, step.decay));
        for ((rows, amounts), (first, second)) in inputs.zip(outputs) {
            trickle.step();
            for lane in (0..width / LANES * (LANES / S::LANES)).map(|part| part * S::LANES) {
                let key = Floats::load(simd, &key[lane..]);
                for (row, &amount) in amounts.iter().enumerate() {
                    let cells = &mut rows[row * width + lane..];
                    Floats::splat(simd, amount).mul_add(key, Floats::load(simd, cells) * decay).store(cells);
                }
            }
            [*first, *second] = cast(dots::<S, F32, 2>(simd, step.readers, cast_slice(rows), width));
        }
    });
}
