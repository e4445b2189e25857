//! Attention within one split, for a bundle of queries that share each reading of a key or value.

use std::ops::Range;

use arrayvec::ArrayVec;

use super::{AttentionHeads, SPLIT};
use crate::aligned::Aligned;
use crate::ops::ranges;
use crate::plain::{LANES, sum_lanes};
use crate::simd::prefetch;
use crate::{Isa, math};

/// The most queries in a bundle.
pub(super) const BUNDLE: usize = 32;
/// The floats of keys or values that are widened at a time; they stay in the L1 cache.
const WIDENED: usize = 4096;
/// The most positions that those may cover, which is also how far ahead the cache is requested.
const BLOCK_POSITIONS: usize = 32;

/// One head of one row.
#[derive(Clone, Copy)]
pub(super) struct Query<'a> {
    pub values: &'a [f32],
    /// The key and value head that it reads.
    pub key: usize,
    /// How many of the split's positions it sees.
    pub visible: usize,
}

/// A query's score for each position, and then its weight.
type Scores = Aligned<SPLIT>;

pub(super) struct Split<'a> {
    pub isa: Isa,
    pub heads: &'a AttentionHeads,
    /// The cache, from the split's first position on.
    pub entries: &'a [u8],
}

impl Split<'_> {
    /// Fills each query's partial sums. Those of a query that sees nothing here mean nothing.
    #[inline(always)]
    pub fn attend(&self, queries: ArrayVec<Query, BUNDLE>, partials: &mut [f32]) {
        let (width, partial_width) = (self.heads.width, self.heads.partial_width());
        let positions = queries.iter().map(|query| query.visible).max().unwrap_or(0);
        let step = (WIDENED / width / 8 * 8).min(BLOCK_POSITIONS);
        let (mut runs, mut scores) = (ArrayVec::<_, BUNDLE>::new(), ArrayVec::<_, BUNDLE>::new());
        for run in queries.chunk_by(|a, b| a.key == b.key) {
            runs.push((run[0].key, scores.len()..scores.len() + run.len()));
            scores.extend(run.iter().map(|_| Scores::ZERO));
        }
        let mut rows = Aligned::<WIDENED>::ZERO;
        let rows = &mut rows[..];

        for block in ranges(positions, step) {
            for (key, run) in runs.iter().cloned() {
                let last = block.end == positions;
                let next = if last { (self.heads.keys + key, 0) } else { (key, block.end) };
                self.widen(key, block.clone(), next, rows);
                self.score(&queries[run.clone()], rows, block.clone(), &mut scores[run]);
            }
        }
        let sums = partials.chunks_exact_mut(partial_width);
        for ((query, scores), partial) in queries.iter().zip(&mut scores).zip(sums) {
            // Hidden positions get weights of zero, which leave the sums as they are.
            let scores = &mut scores[..positions.next_multiple_of(LANES)];
            partial[..width].fill(0.0);
            partial[width..].copy_from_slice(&self.exponentiate(scores, query.visible));
        }
        for block in ranges(positions, step) {
            for (key, run) in runs.iter().cloned() {
                let value = self.heads.keys + key;
                self.widen(value, block.clone(), (value, block.end), rows);
                let partials = &mut partials[run.start * partial_width..run.end * partial_width];
                self.add_values(&scores[run], rows, block.clone(), partials);
            }
        }
    }

    /// Reads one of the entries' heads at `positions`, and requests as much of the `next` head from
    /// its position on: one head's rows lie too far apart for the hardware to foresee.
    #[inline(always)]
    fn widen(&self, head: usize, positions: Range<usize>, next: (usize, usize), rows: &mut [f32]) {
        let (head_bytes, entry_bytes) = (self.heads.head_bytes(), self.heads.entry_bytes());
        let mut now = positions.start * entry_bytes + head * head_bytes;
        let mut later = next.1 * entry_bytes + next.0 * head_bytes;
        for row in rows.chunks_exact_mut(self.heads.width).take(positions.len()) {
            prefetch(self.entries.get(later..later + head_bytes).unwrap_or_default());
            self.isa.widen(self.heads.cache, &self.entries[now..][..head_bytes], row);
            (now, later) = (now + entry_bytes, later + entry_bytes);
        }
    }

    /// The dot products of `queries` with the `keys` at `positions`, and with a few stale ones after.
    #[inline(always)]
    fn score(
        &self,
        queries: &[Query],
        keys: &[f32],
        positions: Range<usize>,
        scores: &mut [Scores],
    ) {
        let (width, positions) =
            (self.heads.width, positions.start..positions.end.next_multiple_of(8));
        let ((pairs, odd), (pair_scores, odd_scores)) =
            (queries.as_chunks(), scores.as_chunks_mut());
        for ([a, b], [first, second]) in pairs.iter().zip(pair_scores) {
            let first = first[positions.clone()].as_chunks_mut::<4>().0;
            let second = second[positions.clone()].as_chunks_mut::<4>().0;
            for (index, (first, second)) in first.iter_mut().zip(second).enumerate() {
                let keys = &keys[index * 4 * width..][..4 * width];
                [*first, *second] = bytemuck::cast(self.isa.dots([a.values, b.values], keys));
            }
        }
        if let ([query], [scores]) = (odd, odd_scores) {
            for (index, scores) in scores[positions].as_chunks_mut().0.iter_mut().enumerate() {
                *scores = self.isa.dots([query.values], &keys[index * 8 * width..]);
            }
        }
    }

    /// Replaces each dot product by `exp(score - highest)`, and returns the highest and their total.
    #[inline(always)]
    fn exponentiate(&self, dots: &mut [f32], visible: usize) -> [f32; 2] {
        dots.iter_mut().for_each(|dot| *dot *= self.heads.score_scale);
        dots[visible..].fill(f32::NEG_INFINITY);
        let (scores, mut lanes) = (dots.as_chunks_mut::<LANES>().0, [f32::NEG_INFINITY; LANES]);
        let higher = |top: f32, score: f32| if score > top { score } else { top };
        for run in &*scores {
            lanes.iter_mut().zip(run).for_each(|(top, &score)| *top = higher(*top, score));
        }
        for half in [16, 8, 4, 2, 1] {
            (0..half).for_each(|lane| lanes[lane] = higher(lanes[lane], lanes[lane + half]));
        }
        let (highest, mut totals) = (lanes[0], [0.0; LANES]);
        for run in scores {
            for (score, total) in run.iter_mut().zip(&mut totals) {
                *score = math::exp(*score - highest);
                *total += *score;
            }
        }
        [highest, sum_lanes(totals)]
    }

    /// Adds the `values` at `positions`, weighted, to each query's partial sums.
    #[inline(always)]
    fn add_values(
        &self,
        weights: &[Scores],
        values: &[f32],
        positions: Range<usize>,
        partials: &mut [f32],
    ) {
        let (isa, width) = (self.isa, self.heads.width);
        let mut sums = partials.chunks_exact_mut(self.heads.partial_width());
        let (mut left, mut weights) = (weights.len(), weights.iter());
        // Takes the next few queries.
        macro_rules! add {
            ($($query:ident)*) => {{
                $(let $query = weights.next().zip(sums.next()).expect("each query has sums");)*
                left -= [$(stringify!($query)),*].len();
                isa.add_weighted([$(&$query.0[positions.clone()]),*], values, [$(&mut $query.1[..width]),*]);
            }};
        }
        while left > 0 {
            match left {
                4.. if isa.is_roomy() => add!(a b c d),
                2.. => add!(a b),
                _ => add!(a),
            }
        }
    }
}
