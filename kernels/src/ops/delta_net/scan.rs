//! The delta rule, for a few rows of one head's state and every token of a pass.

use super::DeltaHeads;
use crate::Isa;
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
    /// with the query. `emit` gets the token's number and what it read.
    #[inline(always)]
    pub fn run(&self, strip: &mut [f32], mut ahead: Ahead, mut emit: impl FnMut(usize, &[f32])) {
        let (isa, width) = (self.isa, self.heads.width);
        let (rows, tokens) =
            (strip.len() / width, self.prepared.len() / self.heads.prepared_width());
        let scale = 1.0 / (width as f32).sqrt();
        // What the state gives for a token's key is read along with the query before it.
        let (mut recalled, mut results) = ([0.0; STRIP_ROWS], [0.0; STRIP_ROWS]);
        for (recalled, rows) in recalled.as_chunks_mut().0.iter_mut().zip(strip.chunks(8 * width)) {
            ahead.request(size_of_val(rows) / 2);
            *recalled = isa.dots([self.token(0, 0).key], rows);
        }
        for index in 0..tokens {
            let later = |count: usize| (index + count).min(tokens - 1);
            self.token(later(TOKENS_AHEAD), rows).request();
            let (token, next_key) = (self.token(index, rows), self.token(later(1), 0).key);
            let [&decay, &strength] = token.gates;
            let mut corrections = [0.0; STRIP_ROWS];
            for ((correction, value), recalled) in
                corrections.iter_mut().zip(token.values).zip(&recalled)
            {
                *correction = strength * (value - decay * recalled);
            }
            let outputs =
                results.as_chunks_mut::<4>().0.iter_mut().zip(recalled.as_chunks_mut::<4>().0);
            for (four, (result, recalled)) in outputs.take(rows.div_ceil(4)).enumerate() {
                let members = 4 * four..rows.min(4 * four + 4);
                let cells = &mut strip[members.start * width..members.end * width];
                if index == 0 {
                    ahead.request(size_of_val(cells) / 2);
                }
                isa.decay_and_write(cells, decay, &corrections[members], token.key);
                [*result, *recalled] = bytemuck::cast(isa.dots([token.query, next_key], cells));
            }
            results.iter_mut().for_each(|result| *result *= scale);
            emit(index, &results[..rows]);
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
            prefetch(bytemuck::cast_slice(floats));
        }
    }
}
