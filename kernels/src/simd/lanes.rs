//! Vectors with operators, so that kernels read as arithmetic.

use std::ops::{Add, BitAnd, BitOr, BitXor, Mul, Neg, Shl, Shr};

use bytemuck::{bytes_of, cast, cast_slice, cast_slice_mut, pod_read_unaligned};

use super::Simd;

/// A 32-bit word in each lane.
#[derive(Clone, Copy)]
pub(crate) struct Ints<S: Simd>(pub S, pub S::Ints);

/// A float in each lane.
#[derive(Clone, Copy)]
pub(crate) struct Floats<S: Simd>(pub S, pub S::Floats);

/// An operator between two vectors, and between a vector and a number for every lane.
macro_rules! operator {
    ($vector:ident, $number:ty, $operator:ident::$method:ident, $operation:ident) => {
        impl<S: Simd> $operator for $vector<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0, self.0.$operation(self.1, other.1))
            }
        }

        impl<S: Simd> $operator<$number> for $vector<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, number: $number) -> Self {
                $operator::$method(self, Self::splat(self.0, number))
            }
        }
    };
}

operator!(Ints, i32, BitAnd::bitand, and);
operator!(Ints, i32, BitOr::bitor, or);
operator!(Ints, i32, BitXor::bitxor, xor);
operator!(Ints, i32, Add::add, add);
operator!(Ints, i32, Mul::mul, multiply);
operator!(Floats, f32, Add::add, add_floats);
operator!(Floats, f32, Mul::mul, multiply_floats);

impl<S: Simd> Shl<usize> for Ints<S> {
    type Output = Self;

    #[inline(always)]
    fn shl(self, count: usize) -> Self {
        Self(self.0, self.0.shift_left(self.1, count as i32))
    }
}

impl<S: Simd> Shr<usize> for Ints<S> {
    type Output = Self;

    #[inline(always)]
    fn shr(self, count: usize) -> Self {
        Self(self.0, self.0.shift_right(self.1, count as i32))
    }
}

impl<S: Simd> Neg for Floats<S> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        (Ints(self.0, cast(self.1)) ^ i32::MIN).as_floats()
    }
}

impl<S: Simd> Ints<S> {
    #[inline(always)]
    pub fn splat(simd: S, value: i32) -> Self {
        Self(simd, simd.splat(value))
    }

    /// The `count` bits of each lane that start at bit `from`.
    #[inline(always)]
    pub fn field(self, from: usize, count: usize) -> Self {
        self >> from & ((1 << count) - 1)
    }

    /// The `count` bits of each byte that start at bit `from`, moved to start at bit `to`.
    #[inline(always)]
    pub fn byte_fields(self, from: usize, count: usize, to: usize) -> Self {
        let moved = self >> from.saturating_sub(to) << to.saturating_sub(from);
        moved & i32::from_le_bytes([((1 << count) - 1) << to; 4])
    }

    /// Hands the four bits that start at bit `from` to the lane's four bytes, as their bit `to`.
    #[inline(always)]
    pub fn spread(self, from: usize, to: usize) -> Self {
        (self.field(from, 4) * (0x0020_4081 << to)) & (0x0101_0101 << to)
    }

    #[inline(always)]
    pub fn signed_byte(self, index: usize) -> Self {
        Self(self.0, self.0.shift_right_signed((self << (24 - 8 * index)).1, 24))
    }

    /// Replaces each byte, which is below 16, by its entry in `table`.
    #[inline(always)]
    pub fn look_up(self, table: [u8; 16]) -> Self {
        Self(self.0, self.0.look_up(table, self.1))
    }

    /// Replaces each lane by the entry of `table` that its low bits name.
    #[inline(always)]
    pub fn gather<const N: usize>(self, table: &[u32; N]) -> Self {
        let indices = self & const { N as i32 - 1 };
        const { assert!(N.is_power_of_two() && N < 1 << 31) };
        // SAFETY: the mask keeps every index below `N`.
        Self(self.0, unsafe { self.0.gather(table, indices.1) })
    }

    #[inline(always)]
    pub fn to_floats(self) -> Floats<S> {
        Floats(self.0, self.0.to_floats(self.1))
    }

    /// The floats that have these bits.
    #[inline(always)]
    pub fn as_floats(self) -> Floats<S> {
        Floats(self.0, cast(self.1))
    }

    /// Each lane's two half floats.
    #[inline(always)]
    pub fn halves(self) -> [Floats<S>; 2] {
        let simd = self.0;
        [Floats(simd, simd.low_halves(self.1)), Floats(simd, simd.low_halves((self >> 16).1))]
    }
}

impl<S: Simd> Floats<S> {
    #[inline(always)]
    pub fn splat(simd: S, value: f32) -> Self {
        Self(simd, simd.splat_float(value))
    }

    /// The floats that `bytes` starts with.
    #[inline(always)]
    pub fn read(simd: S, bytes: &[u8]) -> Self {
        Self(simd, pod_read_unaligned(&bytes[..size_of::<S::Floats>()]))
    }

    #[inline(always)]
    pub fn load(simd: S, values: &[f32]) -> Self {
        Self::read(simd, cast_slice(&values[..S::LANES]))
    }

    #[inline(always)]
    pub fn store(self, values: &mut [f32]) {
        cast_slice_mut(&mut values[..S::LANES]).copy_from_slice(bytes_of(&self.1));
    }

    /// `self * factor + addend`, rounded once.
    #[inline(always)]
    pub fn mul_add(self, factor: Self, addend: Self) -> Self {
        Self(self.0, self.0.multiply_add(self.1, factor.1, addend.1))
    }
}
