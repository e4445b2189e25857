//! Counts of tokens and types of KV cache, and how people type them.

use std::fmt;
use std::str::FromStr;

use lodger_gguf::GgmlType;
use serde::{Deserialize, Serialize};

/// A number of tokens.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(transparent)]
pub struct Tokens(pub u32);

impl Tokens {
    /// The count, for sizing and indexing.
    pub const fn get(self) -> usize {
        self.0 as usize
    }
}

impl fmt::Display for Tokens {
    /// `32k` for whole multiples of 1024, as people type them.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            count if count > 0 && count % 1024 == 0 => f.pad(&format!("{}k", count / 1024)),
            count => count.fmt(f),
        }
    }
}

/// How cached keys and values are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum KvType {
    /// 32-bit floats.
    F32,
    /// IEEE half floats.
    F16,
    /// Brain floats.
    Bf16,
    /// Blocks of 32 bytes that share a scale.
    Q8_0,
    /// Blocks of 32 half bytes that share a scale. Only llama.cpp has it.
    Q4_0,
}

impl KvType {
    /// The block format of one head's key or value.
    pub const fn format(self) -> GgmlType {
        match self {
            Self::F32 => GgmlType::F32,
            Self::F16 => GgmlType::F16,
            Self::Bf16 => GgmlType::BF16,
            Self::Q8_0 => GgmlType::Q8_0,
            Self::Q4_0 => GgmlType::Q4_0,
        }
    }

    /// Whether its values come in blocks.
    pub const fn is_quantised(self) -> bool {
        self.format().is_quantised()
    }
}

/// Text that is not the kind of value asked for. The message says what would be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ParseError(pub &'static str);

impl FromStr for Tokens {
    type Err = ParseError;

    /// `4096`, `131,072` or `128k`, where k is 1024.
    fn from_str(text: &str) -> Result<Self, ParseError> {
        let count = quantity(text).and_then(|(number, unit)| match unit.as_str() {
            // "32.000" is thirty-two thousand in much of the world.
            "" if !text.contains('.') => Some(number),
            "k" => Some(number * 1024.0),
            "m" => Some(number * 1024.0 * 1024.0),
            _ => None,
        });
        count
            .filter(|count| count.fract() == 0.0 && *count <= u32::MAX.into())
            .map(|count| Self(count as u32))
            .ok_or(ParseError("expected a whole number of tokens, such as 4096 or 32k"))
    }
}

impl FromStr for KvType {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        [Self::F32, Self::F16, Self::Bf16, Self::Q8_0, Self::Q4_0]
            .into_iter()
            .find(|kv| kv.format().name().eq_ignore_ascii_case(text.trim()))
            .ok_or(ParseError("expected f32, f16, bf16, q8_0 or, for llama.cpp, q4_0"))
    }
}

/// A number, and the lower-case unit after it. Commas set thousands apart, but a lone one with
/// one or two digits after it is a decimal point.
pub fn quantity(text: &str) -> Option<(f64, String)> {
    let text = text.trim();
    let in_number = |c: char| c.is_ascii_digit() || matches!(c, '.' | ',' | '_');
    let (number, unit) = text.split_at(text.find(|c| !in_number(c)).unwrap_or(text.len()));
    let decimal_comma = number.split_once(',').filter(|(_, digits)| matches!(digits.len(), 1 | 2));
    let (whole, fraction) = number.split_once('.').or(decimal_comma).unwrap_or((number, ""));
    if fraction.contains(',') || whole.split(',').skip(1).any(|group| group.len() != 3) {
        return None;
    }
    let number = format!("{whole}.{fraction}").replace([',', '_'], "").parse().ok()?;
    Some((number, unit.trim().to_lowercase()))
}
