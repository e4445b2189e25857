//! Sizes and rates, as people type them.

use std::str::FromStr;

use lodger_model::units::{ParseError, quantity};

use crate::Bytes;

/// Each letter is 1024 times the one before, whether it is followed by `B`, `iB` or nothing.
const SIZE_PREFIXES: [&str; 5] = ["", "k", "m", "g", "t"];
/// A bare number is GiB, but one above this was surely meant as MiB or bytes.
const GREATEST_BARE_SIZE: f64 = 2048.0;
/// The bytes that one DDR channel carries in a transfer.
const CHANNEL_BYTES: f64 = 8.0;

/// A rate in GB/s: decimal, as makers state it.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, derive_more::Display)]
#[display("{_0:.0} GB/s")]
pub struct Bandwidth(pub f64);

impl Bandwidth {
    /// The peak of `channels` channels of DDR memory at `megatransfers` a second.
    pub const fn of_ddr(megatransfers: f64, channels: f64) -> Self {
        Self(megatransfers * CHANNEL_BYTES * channels / 1000.0)
    }

    /// The same in bytes.
    pub fn bytes_per_second(self) -> f64 {
        self.0 * 1e9
    }
}

impl FromStr for Bandwidth {
    type Err = ParseError;

    /// `80GB/s`, or `DDR5-6000x2`. Two channels are assumed where none are given.
    fn from_str(text: &str) -> Result<Self, ParseError> {
        let text = text.trim().to_lowercase().replace('×', "x");
        let rate = match text.strip_prefix("ddr") {
            Some(module) => ddr_rate(module),
            None => quantity(&text)
                .filter(|(_, unit)| ["", "gb/s", "gbs"].contains(&unit.as_str()))
                .map(|(rate, _)| Self(rate)),
        };
        // The upper bound catches a bare transfer rate, such as 6000.
        rate.filter(|rate| (1.0..2000.0).contains(&rate.0))
            .ok_or(ParseError("expected modules such as DDR5-6000x2, or a rate such as 80GB/s"))
    }
}

/// `module` is what follows "ddr", such as `5-6000x2`.
fn ddr_rate(module: &str) -> Option<Bandwidth> {
    let (_generation, rest) = module.split_once(['-', ' '])?;
    let (transfers, channels) = rest.split_once('x').unwrap_or((rest, "2"));
    let whole = |text: &str| text.trim().parse::<u16>().ok().map(f64::from);
    Some(Bandwidth::of_ddr(whole(transfers)?, whole(channels)?))
}

/// Reads a memory size. `16`, `16G`, `16 GB` and `16GiB` are all GiB, as memory is sold.
pub fn parse_size(text: &str) -> Result<Bytes, ParseError> {
    const EXPECTED: ParseError = ParseError("expected a size such as 16GiB, 15.5G or 800MiB");
    let (number, unit) = quantity(text).ok_or(EXPECTED)?;
    if is_list(text) {
        return Err(ParseError("expected one size; write a fraction with a point, as in 15.6GiB"));
    }
    let prefix = match unit.as_str() {
        "" if number > GREATEST_BARE_SIZE => {
            return Err(ParseError("a bare number means GiB; add a unit, as in 16384MiB"));
        }
        "" => "g",
        unit => unit.strip_suffix("ib").or(unit.strip_suffix('b')).unwrap_or(unit),
    };
    let power = SIZE_PREFIXES.iter().position(|&known| known == prefix).ok_or(EXPECTED)?;
    if text.contains(',') && prefix == "g" && number > GREATEST_BARE_SIZE {
        return Err(ParseError("expected one size, such as 64GiB"));
    }
    let bytes = (number * 1024f64.powi(power as i32)).round();
    if bytes < u64::MAX as f64 { Ok(Bytes(bytes as u64)) } else { Err(EXPECTED) }
}

/// `15,5` and `7,75` have a decimal comma, but `32,64` and `12,8` may well be two sizes.
fn is_list(text: &str) -> bool {
    let after = text.split_once(',').map_or("", |(_, after)| after);
    let digits = after.split(|c: char| !c.is_ascii_digit()).next().unwrap_or_default();
    let fractions = ["0", "1", "3", "5", "7", "9", "00", "25", "50", "75"];
    matches!(digits.len(), 1 | 2) && !fractions.contains(&digits)
}

/// `size` in the largest unit that keeps it whole, so that [`parse_size`] gives it back.
pub fn exact_size(size: Bytes) -> String {
    if size == Bytes::ZERO {
        return "0".to_owned();
    }
    let power = (size.0.trailing_zeros() / 10).min(3);
    format!("{}{}", size.0 >> (10 * power), ["B", "KiB", "MiB", "GiB"][power as usize])
}
