//! The YAML files that users write: their limits, and help with a misspelt key.

use std::cell::Cell;
use std::fmt;

use anyhow::{Result, anyhow, ensure};
use lodger_gguf::Bytes;
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess};

/// The longest built-in preset or list of cards has a tenth of this.
const LONGEST: Bytes = Bytes(256 << 10);
/// If they are nested, the parser looks at each of them for every word.
const MOST_BRACKETS: usize = 2048;
/// Aliases repeat what they name, so a short file can stand for billions of values.
const MOST_VALUES: usize = 200_000;
/// How alike two keys must be, from 0 to 1, for one to be suggested for the other.
const SIMILAR: f64 = 0.75;

/// Has `read` read `text`, if that is within the limits.
pub fn read<T, E: fmt::Display>(text: &str, read: impl FnOnce(&str) -> Result<T, E>) -> Result<T> {
    ensure!(text.len() as u64 <= LONGEST.0, "a YAML file may have at most {LONGEST}");
    let brackets = text.matches(['[', '{']).count();
    ensure!(brackets <= MOST_BRACKETS, "a YAML file may open at most {MOST_BRACKETS} brackets");
    let values = Cell::new(0);
    let counted = Counter(&values).deserialize(serde_yaml::Deserializer::from_str(text));
    ensure!(values.get() <= MOST_VALUES, "its aliases make more than {MOST_VALUES} values");
    counted.map_err(|error| anyhow!(pasting_slip(text).unwrap_or_else(|| error.to_string())))?;
    read(text).map_err(|error| anyhow!(with_suggestion(error.to_string())))
}

/// What cannot be seen in an editor, or came along from a web page, and the parser does not name.
fn pasting_slip(text: &str) -> Option<String> {
    text.lines().zip(1..).find_map(|(line, number)| {
        let slip = match line.trim_start_matches(' ') {
            rest if rest.starts_with('\t') => "is indented with a tab, where YAML takes spaces",
            rest if rest.starts_with("```") => "is a Markdown fence, which is not part of the YAML",
            rest if rest.contains(":\u{a0}") => "has a no-break space after its colon",
            _ => return None,
        };
        Some(format!("line {number} {slip}"))
    })
}

/// serde lists every key that there is, where one near miss says more.
fn with_suggestion(message: String) -> String {
    let better = || {
        let (place, rest) = message.split_once("unknown field `")?;
        let (typed, rest) = rest.split_once("`, expected ")?;
        let (known, line) = rest.rsplit_once('`')?;
        let likeness = |key: &&str| strsim::jaro_winkler(&typed.to_lowercase(), key);
        let nearest =
            known.split('`').skip(1).step_by(2).max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
        let nearest = nearest.filter(|key| likeness(key) >= SIMILAR)?;
        Some(format!("{place}unknown key `{typed}`{line} (did you mean `{nearest}`?)"))
    };
    better().unwrap_or(message)
}

/// Counts values without keeping them, and gives up after [`MOST_VALUES`].
#[derive(Clone, Copy)]
struct Counter<'a>(&'a Cell<usize>);

impl<'de> DeserializeSeed<'de> for Counter<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<(), D::Error> {
        self.0.update(|count| count + 1);
        if self.0.get() > MOST_VALUES {
            return Err(de::Error::custom("too many values"));
        }
        from.deserialize_any(self)
    }
}

macro_rules! scalars {
    ($($visit:ident($($value:ty)?)),*) => {$(
        fn $visit<E>(self $(, _: $value)?) -> Result<(), E> {
            Ok(())
        }
    )*};
}

impl<'de> de::Visitor<'de> for Counter<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("plain YAML, with no tags")
    }

    scalars!(visit_none(), visit_unit(), visit_bool(bool), visit_f64(f64));
    scalars!(visit_i64(i64), visit_u64(u64), visit_i128(i128), visit_u128(u128));

    /// An alias of a long text costs as much as one of a long list.
    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        self.0.update(|count| count + text.len() / 64);
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        while list.next_element_seed(self)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while map.next_entry_seed(self, self)?.is_some() {}
        Ok(())
    }
}
