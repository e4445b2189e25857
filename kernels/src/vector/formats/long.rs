//! Formats with blocks of 256 values, in eight parts that have small scales of their own.

use super::block_format;
use super::short::iq4_values;
use crate::simd::{Column, Floats, Ints, Simd};
use crate::vector::panel::{Centred, Factored, FactoredOffset, Offset, Quads};

block_format!(Q2K: Q2_K -> FactoredOffset<S>, |column, sink| {
    let (packed, [scale, minimum]) = (column.quads(0), column.word(80).halves());
    for side in 0..2 {
        let bytes = column.eight_quads(16 + 32 * side);
        for quarter in 0..4 {
            let word = packed[2 * side + quarter / 2] >> (quarter % 2 * 16);
            sink.take(FactoredOffset {
                quads: eight!(quad => bytes[quad].byte_fields(2 * quarter, 2, 0)),
                scale,
                factors: [word.field(0, 4).to_floats(), word.field(8, 4).to_floats()],
                offset: -minimum,
                minima: [word.field(4, 4).to_floats(), word.field(12, 4).to_floats()],
            });
        }
    }
});

block_format!(Q3K: Q3_K -> Factored<S, 3>, |column, sink| {
    let (thirds, [_, first, second, tops]) = (column.eight_quads(0), column.quads(92));
    let scale = column.word(106).halves()[1];
    for side in 0..2 {
        let bytes = column.eight_quads(32 + 32 * side);
        for quarter in 0..4 {
            let part = 4 * side + quarter;
            let low = if quarter < 2 { first } else { second }.byte_fields(4 * side, 4, 0);
            let word = (low | tops.byte_fields(part / 2 * 2, 2, 4)) >> (quarter % 2 * 16);
            sink.take(Factored {
                quads: eight!(quad =>
                    bytes[quad].byte_fields(2 * quarter, 2, 0) | thirds[quad].byte_fields(part, 1, 2)
                ),
                scale,
                factors: [(word.field(0, 6) + -32).to_floats(), (word.field(8, 6) + -32).to_floats()],
            });
        }
    }
});

block_format!(Q4K: Q4_K -> Offset<S, 4>, |column, sink| {
    let mut scales = PackedScales::read(column);
    for pair in 0..4 {
        let bytes = column.eight_quads(16 + 32 * pair);
        sink.take(scales.next(eight!(quad => bytes[quad].byte_fields(0, 4, 0))));
        sink.take(scales.next(eight!(quad => bytes[quad].byte_fields(4, 4, 0))));
    }
});

block_format!(Q5K: Q5_K -> Offset<S, 5>, |column, sink| {
    let (mut scales, fifths) = (PackedScales::read(column), column.eight_quads(16));
    for pair in 0..4 {
        let bytes = column.eight_quads(48 + 32 * pair);
        let fifths = eight!(quad => fifths[quad] >> (2 * pair));
        for half in 0..2 {
            sink.take(scales.next(eight!(quad =>
                bytes[quad].byte_fields(4 * half, 4, 0) | fifths[quad].byte_fields(half, 1, 4)
            )));
        }
    }
});

block_format!(Q6K: Q6_K -> Factored<S, 6>, |column, sink| {
    let (factors, scale) = (column.quads(192), column.word(206).halves()[1]);
    for side in 0..2 {
        let tops = column.eight_quads(128 + 32 * side);
        let (even, odd) = (column.eight_quads(64 * side), column.eight_quads(64 * side + 32));
        let (first, second) = (factors[2 * side], factors[2 * side + 1]);
        sink.take(q6_k_quarter(0, &even, &tops, first, scale));
        sink.take(q6_k_quarter(1, &odd, &tops, first, scale));
        sink.take(q6_k_quarter(2, &even, &tops, second, scale));
        sink.take(q6_k_quarter(3, &odd, &tops, second, scale));
    }
});

#[inline(always)]
fn q6_k_quarter<S: Simd>(
    quarter: usize,
    nibbles: &Quads<S>,
    tops: &Quads<S>,
    factors: Ints<S>,
    scale: Floats<S>,
) -> Factored<S, 6> {
    let byte = quarter % 2 * 2;
    Factored {
        quads: eight!(quad =>
            nibbles[quad].byte_fields(quarter / 2 * 4, 4, 0) | tops[quad].byte_fields(2 * quarter, 2, 4)
        ),
        scale,
        factors: [factors.signed_byte(byte).to_floats(), factors.signed_byte(byte + 1).to_floats()],
    }
}

block_format!(Iq4Xs: IQ4_XS -> Centred<S, 8>, |column, sink| {
    let [head, nibbles, ..] = column.quads(0);
    let scale = head.halves()[0];
    for part in 0..8 {
        let factor = (nibbles.field(4 * part, 4) | head.field(16 + 2 * part, 2) << 4) + -32;
        let quads = iq4_values(column.quads(8 + 16 * part));
        sink.take(Centred { quads, scale: scale * factor.to_floats() });
    }
});

/// The six-bit scales and minima of Q4_K and Q5_K, as two queues of eight bytes a row.
struct PackedScales<S: Simd> {
    scales: [Ints<S>; 2],
    minima: [Ints<S>; 2],
    scale: Floats<S>,
    offset: Floats<S>,
}

impl<S: Simd> PackedScales<S> {
    #[inline(always)]
    fn read(column: Column<S>) -> Self {
        let [head, scales, minima, shared] = column.quads(0);
        let [scale, minimum] = head.halves();
        let later_scales = shared.byte_fields(0, 4, 0) | scales.byte_fields(6, 2, 4);
        let later_minima = shared.byte_fields(4, 4, 0) | minima.byte_fields(6, 2, 4);
        Self {
            scales: [scales.byte_fields(0, 6, 0), later_scales],
            minima: [minima.byte_fields(0, 6, 0), later_minima],
            scale,
            offset: -minimum,
        }
    }

    #[inline(always)]
    fn next<const BITS: u32>(&mut self, quads: Quads<S>) -> Offset<S, BITS> {
        Offset {
            quads,
            scale: self.scale * Self::pop(&mut self.scales),
            offset: self.offset * Self::pop(&mut self.minima),
        }
    }

    #[inline(always)]
    fn pop(queue: &mut [Ints<S>; 2]) -> Floats<S> {
        let [low, high] = *queue;
        *queue = [low >> 8 | high << 24, high >> 8];
        low.field(0, 8).to_floats()
    }
}
