//! IEEE rounding in all four directions, which the host's arithmetic does not offer.
//!
//! A result is first found as an f64 that is either exact or *odd*: cut short, with its last bit
//! set to stand for what was lost. Rounding that to a narrower format is as good as rounding once.

/// A direction of rounding.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rounding {
    /// To the nearest, and to even on a tie.
    Nearest,
    /// Towards zero.
    Zero,
    /// Towards minus infinity.
    Down,
    /// Towards plus infinity.
    Up,
}

impl Rounding {
    /// The rounding of a modifier such as `rn`.
    pub fn named(name: &str) -> Option<Self> {
        match name {
            "rn" => Some(Self::Nearest),
            "rz" => Some(Self::Zero),
            "rm" => Some(Self::Down),
            "rp" => Some(Self::Up),
            _ => None,
        }
    }

    /// Rounds to a whole number.
    #[inline(always)]
    pub fn to_whole(self, value: f64) -> f64 {
        match self {
            Self::Nearest => value.round_ties_even(),
            Self::Zero => value.trunc(),
            Self::Down => value.floor(),
            Self::Up => value.ceil(),
        }
    }

    /// `a + b`, exact or odd. The direction decides only the sign of a zero.
    pub fn sum(self, a: f64, b: f64) -> f64 {
        let sum = a + b;
        if sum == 0.0 && self == Self::Down {
            return -(-a - b);
        }
        let b_part = sum - a;
        let lost = (a - (sum - b_part)) + (b - b_part);
        to_odd(sum, lost)
    }
}

/// An integer as an f64, exact or odd.
pub fn integer_to_odd(value: i128) -> f64 {
    let nearest = value as f64;
    to_odd(nearest, (value - nearest as i128) as f64)
}

/// Of the two neighbours of `nearest + lost`, the odd one.
fn to_odd(nearest: f64, lost: f64) -> f64 {
    match nearest.to_bits() % 2 {
        0 if lost > 0.0 => nearest.next_up(),
        0 if lost < 0.0 => nearest.next_down(),
        _ => nearest,
    }
}

/// A binary float format of at most 32 bits.
#[derive(Clone, Copy)]
pub struct Format {
    exponent_bits: u32,
    fraction_bits: u32,
}

impl Format {
    /// Half precision.
    pub const F16: Self = Self { exponent_bits: 5, fraction_bits: 10 };
    /// Brain float.
    pub const BF16: Self = Self { exponent_bits: 8, fraction_bits: 7 };
    /// Single precision.
    pub const F32: Self = Self { exponent_bits: 8, fraction_bits: 23 };

    /// The bits of `value` in this format. A NaN becomes the GPU's: all ones but the sign.
    pub fn round(self, value: f64, rounding: Rounding) -> u32 {
        let sign_bit = 1 << (self.exponent_bits + self.fraction_bits);
        if value.is_nan() {
            return sign_bit - 1;
        }
        let sign = if value.is_sign_negative() { sign_bit } else { 0 };
        let infinity = sign_bit - (1 << self.fraction_bits);
        if value.is_infinite() {
            return sign | infinity;
        }

        // Count units in the last place. A carry out of the fraction lands in the exponent.
        let lowest_exponent = 2 - (1 << (self.exponent_bits - 1));
        let exponent = ((value.abs().to_bits() >> 52) as i64 - 1023).max(lowest_exponent);
        let scale =
            f64::from_bits(((1023 + i64::from(self.fraction_bits) - exponent) as u64) << 52);
        let units = rounding.to_whole(value * scale).abs() as i64;
        let magnitude = ((exponent - lowest_exponent) << self.fraction_bits) + units;

        let stays_finite = match rounding {
            Rounding::Nearest => false,
            Rounding::Zero => true,
            Rounding::Down => sign == 0,
            Rounding::Up => sign != 0,
        };
        sign | magnitude.min(i64::from(infinity - u32::from(stays_finite))) as u32
    }
}
