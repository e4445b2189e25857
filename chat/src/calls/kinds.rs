//! Sets of JSON types.

use std::ops::{BitAnd, BitOr};

use serde_json::Value;

/// Up to here, a float that is a whole number is exactly the one that was written.
const MAX_EXACT_INTEGER: f64 = (1_u64 << 53) as f64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kinds(u8);

impl Kinds {
    pub const NONE: Self = Self(0);
    pub const NULL: Self = Self(1);
    pub const STRING: Self = Self(2);
    const BOOLEAN: Self = Self(4);
    const ARRAY: Self = Self(8);
    const OBJECT: Self = Self(16);
    const INTEGER: Self = Self(32);
    const FRACTION: Self = Self(64);
    pub const ALL: Self = Self(127);

    const NAMES: [(&str, Self); 7] = [
        ("null", Self::NULL),
        ("string", Self::STRING),
        ("boolean", Self::BOOLEAN),
        ("array", Self::ARRAY),
        ("object", Self::OBJECT),
        ("integer", Self::INTEGER),
        ("number", Self(Self::INTEGER.0 | Self::FRACTION.0)),
    ];

    /// What a schema's `type` admits. A name that is not known rules out nothing.
    pub fn named(name: &Value) -> Self {
        let is_it = |known| name.as_str().is_some_and(|name| name.eq_ignore_ascii_case(known));
        Self::NAMES.iter().find(|(known, _)| is_it(known)).map_or(Self::ALL, |&(_, kinds)| kinds)
    }

    pub fn of(value: &Value) -> Self {
        let is_whole = |x: f64| x.fract() == 0.0 && x.abs() < MAX_EXACT_INTEGER;
        match value {
            Value::Null => Self::NULL,
            Value::String(_) => Self::STRING,
            Value::Bool(_) => Self::BOOLEAN,
            Value::Array(_) => Self::ARRAY,
            Value::Object(_) => Self::OBJECT,
            Value::Number(n) if !n.is_f64() || n.as_f64().is_some_and(is_whole) => Self::INTEGER,
            Value::Number(_) => Self::FRACTION,
        }
    }

    pub fn has(self, other: Self) -> bool {
        self & other == other
    }

    /// The names of the types in the set, but for `null` and `string`.
    pub fn other_names(self) -> Vec<&'static str> {
        let others =
            Self::NAMES.iter().filter(|(_, kinds)| !(Self::NULL | Self::STRING).has(*kinds));
        others.filter(|(_, kinds)| self & *kinds != Self::NONE).map(|&(name, _)| name).collect()
    }
}

impl BitAnd for Kinds {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for Kinds {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}
