//! Lets a saved plan spell its values as the command line does: `32k`, `512MiB`.

use std::fmt::{self, Display};
use std::num::NonZeroUsize;
use std::str::FromStr;

use lodger_planner::Bytes;
use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use crate::parse_threads;

/// Reads any value that can be parsed from text.
pub fn parsed<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(from: D) -> Result<T, D::Error> {
    from.deserialize_str(Parser(T::from_str))
}

/// Reads a number of threads, or null.
pub fn threads<'de, D: Deserializer<'de>>(from: D) -> Result<Option<NonZeroUsize>, D::Error> {
    #[derive(Deserialize)]
    #[serde(transparent)]
    struct Threads(#[serde(deserialize_with = "count")] NonZeroUsize);

    fn count<'de, D: Deserializer<'de>>(from: D) -> Result<NonZeroUsize, D::Error> {
        from.deserialize_str(Parser(parse_threads))
    }
    Ok(Option::deserialize(from)?.map(|Threads(count)| count))
}

/// A value that is [`parsed`], for a key that may be left out.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(transparent, bound(deserialize = "T: FromStr<Err: Display>"))]
pub struct Parsed<T>(#[serde(deserialize_with = "parsed")] pub T);

/// A memory size, for a key that may be left out.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Size(#[serde(with = "size")] pub Bytes);

/// A memory size with its unit.
pub mod size {
    use lodger_planner::Bytes;
    use lodger_planner::units::{exact_size, parse_size};
    use serde::{Deserializer, Serializer};

    pub fn serialize<S: Serializer>(size: &Bytes, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&exact_size(*size))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Bytes, D::Error> {
        from.deserialize_str(super::Parser(parse_size))
    }
}

/// Parsing inside a visitor is what gives an error the value's own line.
struct Parser<T, P>(fn(&str) -> Result<T, P>);

impl<T, P: Display> Visitor<'_> for Parser<T, P> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a single value")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        self.0(text).map_err(|error| E::custom(format!("{error}, not {text:?}")))
    }
}
