//! Reading as many rows of weights as a vector has lanes, side by side.

use super::{Ints, Simd, opaque};

/// One row of weights for each lane.
#[derive(Clone, Copy)]
pub(crate) struct Tile<'a, S> {
    simd: S,
    /// Exactly `S::LANES` rows.
    bytes: &'a [u8],
    stride: usize,
}

impl<'a, S: Simd> Tile<'a, S> {
    /// The rows of `stride` bytes that `bytes` starts with.
    #[inline(always)]
    pub fn new(simd: S, bytes: &'a [u8], stride: usize) -> Self {
        Self { simd, bytes: &bytes[..stride.saturating_mul(S::LANES)], stride }
    }

    /// The block of `length` bytes that is each row's `index`-th.
    #[inline(always)]
    pub fn column(self, index: usize, length: usize) -> Column<'a, S> {
        let start = index * length;
        assert!(length <= self.stride && start <= self.stride - length);
        let mut fours = [self.bytes.as_ptr().wrapping_add(start); 4];
        for four in 0..S::LANES / 4 {
            // Left to itself, the compiler keeps a pointer for every row, and runs out of registers.
            fours[four] = opaque(if four == 0 {
                fours[0]
            } else {
                fours[four - 1].wrapping_add(4 * self.stride)
            });
        }
        Column { tile: self, fours, length }
    }
}

/// The blocks at one place in a tile's rows.
#[derive(Clone, Copy)]
pub(crate) struct Column<'a, S> {
    tile: Tile<'a, S>,
    /// The blocks of rows 0, 4, 8 and 12, where there are so many.
    fours: [*const u8; 4],
    length: usize,
}

impl<S: Simd> Column<'_, S> {
    /// Sixteen bytes of each block: lane `r` of vector `q` is row `r`'s `q`-th four.
    #[inline(always)]
    pub fn quads(self, offset: usize) -> [Ints<S>; 4] {
        assert!(self.length >= 16 && offset <= self.length - 16);
        let Tile { simd, stride, .. } = self.tile;
        let row =
            |row: usize| self.fours[row / 4].wrapping_add(row % 4 * stride).wrapping_add(offset);
        // SAFETY: the bytes lie within the block, the block within a row, and every row in the tile.
        let [a, b, c, d] = unsafe { simd.quads(row) };
        [Ints(simd, a), Ints(simd, b), Ints(simd, c), Ints(simd, d)]
    }

    /// As [`Self::quads`], for 32 bytes.
    #[inline(always)]
    pub fn eight_quads(self, offset: usize) -> [Ints<S>; 8] {
        let ([a, b, c, d], [e, f, g, h]) = (self.quads(offset), self.quads(offset + 16));
        [a, b, c, d, e, f, g, h]
    }

    /// Four bytes of each block. A transposing load that drops the rest is faster than a gather.
    #[inline(always)]
    pub fn word(self, offset: usize) -> Ints<S> {
        match offset.checked_sub(12) {
            Some(start) => self.quads(start)[3],
            None => self.quads(offset % 4)[offset / 4],
        }
    }
}
