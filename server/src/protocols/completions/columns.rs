//! Logprobs as `/v1/completions` has them: four lists.

use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

use crate::protocols::logprobs::{Choice, Entry};

/// Entries, with the number of characters that came before them.
pub struct Columns<E>(pub E, pub usize);

impl<E: AsRef<[Entry]>> Serialize for Columns<E> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Lists<'a> {
            tokens: Vec<&'a str>,
            token_logprobs: Vec<f64>,
            top_logprobs: Vec<ByToken<'a>>,
            text_offset: Vec<usize>,
        }
        let entries = self.0.as_ref();
        Lists {
            tokens: entries.iter().map(|it| it.chosen.token.as_str()).collect(),
            token_logprobs: entries.iter().map(|it| it.chosen.logprob).collect(),
            top_logprobs: entries.iter().map(ByToken).collect(),
            text_offset: offsets(entries, self.1),
        }
        .serialize(serializer)
    }
}

/// For each entry, the number of the character that holds its first byte.
fn offsets(entries: &[Entry], before: usize) -> Vec<usize> {
    let bytes = Vec::from_iter(entries.iter().flat_map(|it| &it.chosen.bytes).copied());
    let lengths = bytes.utf8_chunks().flat_map(|chunk| {
        let invalid = Some(chunk.invalid().len()).filter(|&length| length > 0);
        chunk.valid().chars().map(char::len_utf8).chain(invalid)
    });
    let mut numbers =
        lengths.zip(before..).flat_map(|(length, it)| std::iter::repeat_n(it, length));
    let first = |entry: &Entry| numbers.by_ref().take(entry.chosen.bytes.len()).min();
    entries.iter().map(first).map(|number| number.unwrap_or(before)).collect()
}

/// The likeliest tokens and the sampled one. Of two that are spelt alike, the first.
struct ByToken<'a>(&'a Entry);

impl Serialize for ByToken<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = Map::new();
        for Choice { token, logprob, .. } in self.0.alternatives().chain([self.0.chosen.clone()]) {
            map.entry(token).or_insert(Value::from(logprob));
        }
        map.serialize(serializer)
    }
}
