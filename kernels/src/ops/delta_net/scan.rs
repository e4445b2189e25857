//! The delta rule, for a few rows of one head's state and every token of a pass.

use super::DeltaHeads;
use crate::Isa;
use crate::aligned::Aligned;
use crate::plain::DeltaStep;
use crate::simd::{Ahead, prefetch};

/// The rows of a state matrix that are scanned together; they stay in the L1 cache for a whole pass.
pub(super) const STRIP_ROWS: usize = 32;
/// How many tokens ahead their inputs are requested.
const TOKENS_AHEAD: usize = 3;

pub(super) struct Scan<'a> {
    pub isa: Isa,
    pub heads: DeltaHeads,
    pub prepared: &'a [f32],
    /// The value head.
    pub head: usize,
    /// The value channel of the strip's first row.
    pub first: usize,
}

/// One token's inputs to the strip.
struct Token<'a> {
    query: &'a [f32],
    key: &'a [f32],
    values: &'a [f32],
    /// The decay and the write strength, which lie apart.
    gates: [&'a f32; 2],
}

impl<'a> Scan<'a> {
    /// Each token decays `strip`, corrects it towards mapping the key to the values, and reads it
    /// with the query. `emit` gets the token's number and what it read. Meanwhile as much is
    /// requested of what comes `after` the strip.
    #[inline(always)]
    pub fn run(&self, strip: &mut [f32], after: Ahead, mut emit: impl FnMut(usize, &[f32])) {
        let (isa, width) = (self.isa, self.heads.width);
        let (rows, tokens) =
            (strip.len() / width, self.prepared.len() / self.heads.prepared_width());
        let scale = 1.0 / (width as f32).sqrt();
        // What the state gives for a token's key is read along with the query before it.
        let mut read = [Aligned::<STRIP_ROWS>::ZERO; 2];
        let (mut ahead, bytes) = (after, size_of_val(strip));
        isa.score(&[self.token(0, 0).key], strip, 0, &mut read[1..], ahead.take(bytes / 4));
        for index in 0..tokens {
            let later = |count: usize| (index + count).min(tokens - 1);
            self.token(later(TOKENS_AHEAD), rows).request();
            let Token { query, key, values, gates: [&decay, &strength] } = self.token(index, rows);
            let mut amounts = [0.0; STRIP_ROWS];
            for ((amount, value), recalled) in amounts.iter_mut().zip(values).zip(&*read[1]) {
                *amount = strength * (value - decay * recalled);
            }
            let readers = [query, self.token(later(1), 0).key];
            let step = DeltaStep { decay, key, amounts: &amounts, readers };
            isa.delta_step(&step, strip, &mut read, ahead.take((bytes - bytes / 4) / tokens));
            read[0].iter_mut().for_each(|result| *result *= scale);
            emit(index, &read[0][..rows]);
        }
    }

    /// The `index`-th token, with the values of so many `rows`.
    #[inline(always)]
    fn token(&self, index: usize, rows: usize) -> Token<'a> {
        let DeltaHeads { keys, values, width, .. } = self.heads;
        let row = &self.prepared[index * self.heads.prepared_width()..];
        let (key_head, decay) = (self.head % keys, self.heads.channels() + self.head);
        Token {
            query: &row[key_head * width..][..width],
            key: &row[(keys + key_head) * width..][..width],
            values: &row[2 * keys * width + self.first..][..rows],
            gates: [&row[decay], &row[decay + values]],
        }
    }
}

impl Token<'_> {
    #[inline(always)]
    fn request(&self) {
        let [decay, strength] = self.gates.map(std::slice::from_ref);
        for floats in [self.query, self.key, self.values, decay, strength] {
            prefetch(floats);
        }
    }
}
