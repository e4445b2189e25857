//! Formats that take four or eight magnitudes at a time from a codebook, and their signs from bits.

use lodger_gguf::codebooks;

use super::block_format;
use crate::simd::{Floats, Ints, Simd};
use crate::vector::panel::{Centred, Factored, Quads};

static IQ2_XXS: Codebook<256> = Codebook::new(&codebooks::IQ2_XXS, 64);
static IQ2_XS: Codebook<512> = Codebook::new(&codebooks::IQ2_XS, 64);
static IQ2_S: Codebook<1024> = Codebook::new(&codebooks::IQ2_S, 64);
static IQ3_XXS: Codebook<256> = Codebook::new(&codebooks::IQ3_XXS, 64);
static IQ3_S: Codebook<512> = Codebook::new(&codebooks::IQ3_S, 16);

block_format!(Iq2Xxs: IQ2_XXS -> Centred<S, 7>, |column, sink| {
    let scale = column.word(0).halves()[0] * 0.125;
    for part in 0..8 {
        let (indices, rest) = two_words(column.quads(2 + part / 2 * 16), part);
        let quads = IQ2_XXS.eights([indices, indices >> 8, indices >> 16, indices >> 24], signs(rest));
        sink.take(Centred { quads, scale: scale * odd_factor(rest, 28) });
    }
});

block_format!(Iq2Xs: IQ2_XS -> Factored<S, 7>, |column, sink| {
    let (scale, [.., first, second]) = (column.word(0).halves()[0] * 0.125, column.quads(58));
    for part in 0..8 {
        let (low, high) = two_words(column.quads(2 + part / 2 * 16), part);
        let sevens = low.field(9, 7) | (low >> 25) << 7 | high.field(9, 7) << 14 | (high >> 25) << 21;
        let quads = IQ2_XS.eights([low, low >> 16, high, high >> 16], signs(sevens));
        let nibbles = byte([first, second], part);
        sink.take(Factored { quads, scale, factors: [odd_factor(nibbles, 0), odd_factor(nibbles, 4)] });
    }
});

block_format!(Iq2S: IQ2_S -> Factored<S, 7>, |column, sink| {
    let (indices, signs) = (column.eight_quads(2), column.eight_quads(34));
    let (scale, [a, b, c, d]) = (column.word(0).halves()[0] * 0.125, column.quads(66));
    for part in 0..8 {
        let (tops, nibbles) = (byte([a, b], part), byte([c, d], part));
        let [i, j, k, l, ..] = eight!(run =>
            indices[part].field(run % 4 * 8, 8) | tops.field(2 * run, 2) << 8
        );
        let quads = IQ2_S.eights([i, j, k, l], signs[part]);
        sink.take(Factored { quads, scale, factors: [odd_factor(nibbles, 0), odd_factor(nibbles, 4)] });
    }
});

block_format!(Iq3Xxs: IQ3_XXS -> Centred<S, 7>, |column, sink| {
    let scale = column.word(0).halves()[0] * 0.25;
    for (part, rest) in column.eight_quads(66).into_iter().enumerate() {
        let (low, high) = two_words(column.quads(2 + part / 2 * 16), part);
        let quads = IQ3_XXS.fours(eight!(quad => byte([low, high], quad)), signs(rest));
        sink.take(Centred { quads, scale: scale * odd_factor(rest, 28) });
    }
});

block_format!(Iq3S: IQ3_S -> Centred<S, 5>, |column, sink| {
    let (scale, nibbles, [first, second, ..]) =
        (column.word(0).halves()[0], column.word(106), column.quads(66));
    for (part, signs) in column.eight_quads(74).into_iter().enumerate() {
        let (low, high) = two_words(column.quads(2 + part / 2 * 16), part);
        let tops = byte([first, second], part);
        let indices = eight!(quad => byte([low, high], quad) | tops.field(quad, 1) << 8);
        let scale = scale * odd_factor(nibbles, 4 * part);
        sink.take(Centred { quads: IQ3_S.fours(indices, signs), scale });
    }
});

/// A part's eight bytes, out of the sixteen that it shares with its neighbour.
#[inline(always)]
fn two_words<S: Simd>([a, b, c, d]: [Ints<S>; 4], part: usize) -> (Ints<S>, Ints<S>) {
    if part.is_multiple_of(2) { (a, b) } else { (c, d) }
}

#[inline(always)]
fn byte<S: Simd>([low, high]: [Ints<S>; 2], index: usize) -> Ints<S> {
    if index < 4 { low } else { high }.field(index % 4 * 8, 8)
}

/// `2n + 1` for the nibble at bit `from`.
#[inline(always)]
fn odd_factor<S: Simd>(word: Ints<S>, from: usize) -> Floats<S> {
    (word.field(from, 4) << 1 | 1).to_floats()
}

/// 32 sign bits from four runs of seven: the eighth of a run makes its minus signs even in number.
#[inline(always)]
fn signs<S: Simd>(sevens: Ints<S>) -> Ints<S> {
    let bytes =
        sevens & 0x7f | sevens << 1 & 0x7f00 | sevens << 2 & 0x7f_0000 | sevens << 3 & 0x7f00_0000;
    let fours = bytes ^ bytes >> 4;
    let twos = fours ^ fours >> 2;
    bytes | (twos ^ twos >> 1).byte_fields(0, 1, 7)
}

/// A codebook in a form that one gather and one table look-up decode.
struct Codebook<const N: usize> {
    /// Three-bit codes: an entry's first four in the low nibbles, and any others in the high ones.
    entries: [u32; N],
    /// The centred integer for each code, then for its negative.
    values: [u8; 16],
}

impl<const N: usize> Codebook<N> {
    const fn new<const WIDTH: usize>(magnitudes: &[[u8; WIDTH]; N], centre: u8) -> Self {
        let mut book = Self { entries: [0; N], values: [0; 16] };
        let mut index = 0;
        while index < N * WIDTH {
            let (entry, place) = (index / WIDTH, index % WIDTH);
            let (magnitude, mut code) = (magnitudes[entry][place], 0);
            while book.values[code] != 0 && book.values[code] != centre + magnitude {
                code += 1;
            }
            book.values[code] = centre + magnitude;
            book.values[code + 8] = centre - magnitude;
            book.entries[entry] |= (code as u32) << (place % 4 * 8 + place / 4 * 4);
            index += 1;
        }
        book
    }

    /// Four entries of eight values. An index's bits beyond the book's size are ignored.
    #[inline(always)]
    fn eights<S: Simd>(&self, [a, b, c, d]: [Ints<S>; 4], signs: Ints<S>) -> Quads<S> {
        let table = &self.entries;
        let entries = [a.gather(table), b.gather(table), c.gather(table), d.gather(table)];
        self.signed(eight!(quad => entries[quad / 2].byte_fields(quad % 2 * 4, 3, 0)), signs)
    }

    /// Eight entries of four values.
    #[inline(always)]
    fn fours<S: Simd>(&self, indices: [Ints<S>; 8], signs: Ints<S>) -> Quads<S> {
        self.signed(eight!(quad => indices[quad].gather(&self.entries)), signs)
    }

    #[inline(always)]
    fn signed<S: Simd>(&self, codes: Quads<S>, signs: Ints<S>) -> Quads<S> {
        eight!(quad => (codes[quad] | signs.spread(4 * quad, 3)).look_up(self.values))
    }
}
