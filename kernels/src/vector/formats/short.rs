//! Formats with blocks of 32 values.

use lodger_gguf::codebooks;

use super::{Sink, block_format};
use crate::simd::{Ints, Simd};
use crate::vector::panel::{Centred, Offset, Quads, byte_flip};

block_format!(Q8_0: Q8_0 -> Centred<S, 8>, |column, sink| {
    let (bytes, flip) = (column.eight_quads(2), i32::from_le_bytes([byte_flip::<S>(); 4]));
    sink.take(Centred { quads: eight!(quad => bytes[quad] ^ flip), scale: column.word(0).halves()[0] });
});

block_format!(Q4_0: Q4_0 -> Centred<S, 4>, |column, sink| {
    sink.take(Centred { quads: nibbles(column.quads(2)), scale: column.word(0).halves()[0] });
});

// Fetching each scale by itself costs as much as the nibbles, so long rows are read as whole words.
block_format!(Q4_0x8: Q4_0 x 8 -> Centred<S, 4>, |column, sink| {
    let ([a, b, c, d, e, f, g, h], [i, j, k, l]) = (column.eight_quads(0), column.quads(32));
    q4_0_pair([a, b, c, d, e, f, g, h, i], sink);
    let [a, b, c, d, e, f, g, h] = column.eight_quads(48);
    q4_0_pair([j, k, l, a, b, c, d, e, f], sink);
    let [i, j, k, l, m, n, o, p] = column.eight_quads(80);
    q4_0_pair([g, h, i, j, k, l, m, n, o], sink);
    let [a, b, c, d, e, f, g, h] = column.eight_quads(112);
    q4_0_pair([p, a, b, c, d, e, f, g, h], sink);
});

/// Two blocks, in nine words. The first one's nibbles straddle them.
#[inline(always)]
fn q4_0_pair<S: Simd>(
    [a, b, c, d, e, second @ ..]: [Ints<S>; 9],
    sink: &mut impl Sink<Centred<S, 4>>,
) {
    let first = [
        (a >> 16) | (b << 16),
        (b >> 16) | (c << 16),
        (c >> 16) | (d << 16),
        (d >> 16) | (e << 16),
    ];
    sink.take(Centred { quads: nibbles(first), scale: a.halves()[0] });
    sink.take(Centred { quads: nibbles(second), scale: e.halves()[1] });
}

block_format!(Q4_1: Q4_1 -> Offset<S, 4>, |column, sink| {
    let [scale, offset] = column.word(0).halves();
    sink.take(Offset { quads: nibbles(column.quads(4)), scale, offset });
});

block_format!(Q5_0: Q5_0 -> Centred<S, 5>, |column, sink| {
    let quads = with_fifth_bits(nibbles(column.quads(6)), column.word(2));
    sink.take(Centred { quads, scale: column.word(0).halves()[0] });
});

block_format!(Q5_1: Q5_1 -> Offset<S, 5>, |column, sink| {
    let [scale, offset] = column.word(0).halves();
    let quads = with_fifth_bits(nibbles(column.quads(8)), column.word(4));
    sink.take(Offset { quads, scale, offset });
});

block_format!(Iq4Nl: IQ4_NL -> Centred<S, 8>, |column, sink| {
    sink.take(Centred { quads: iq4_values(column.quads(2)), scale: column.word(0).halves()[0] });
});

block_format!(Mxfp4: MXFP4 -> Centred<S, 5>, |column, sink| {
    let (codes, values) = (nibbles(column.quads(1)), const { shifted(codebooks::MXFP4, 16) });
    // The scale is 2^(exponent - 128). As a product of two powers it may be subnormal.
    let exponent = column.word(0).field(0, 8);
    let (low, high) = (exponent >> 1, (exponent + 1) >> 1);
    let scale = ((low + 63) << 23).as_floats() * ((high + 63) << 23).as_floats();
    sink.take(Centred { quads: eight!(quad => codes[quad].look_up(values)), scale });
});

/// The low nibbles of 16 bytes, then the high ones.
#[inline(always)]
fn nibbles<S: Simd>(bytes: [Ints<S>; 4]) -> Quads<S> {
    eight!(quad => bytes[quad % 4].byte_fields(quad / 4 * 4, 4, 0))
}

#[inline(always)]
fn with_fifth_bits<S: Simd>(nibbles: Quads<S>, bits: Ints<S>) -> Quads<S> {
    eight!(quad => nibbles[quad] | bits.spread(4 * quad, 4))
}

#[inline(always)]
pub(super) fn iq4_values<S: Simd>(bytes: [Ints<S>; 4]) -> Quads<S> {
    let (codes, values) = (nibbles(bytes), const { shifted(codebooks::IQ4, byte_flip::<S>()) });
    eight!(quad => codes[quad].look_up(values))
}

const fn shifted(values: [i8; 16], centre: u8) -> [u8; 16] {
    let (mut bytes, mut code) = ([0; 16], 0);
    while code < 16 {
        bytes[code] = centre.wrapping_add_signed(values[code]);
        code += 1;
    }
    bytes
}
