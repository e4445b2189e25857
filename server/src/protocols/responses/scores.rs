//! The logprobs of a response's messages. As [`Value`]s they would take far more RAM, so they
//! are kept apart, and join the JSON as it is written.

use std::collections::HashMap;

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::protocols::Entry;

/// By the id of their item.
pub type Scores = HashMap<String, Vec<Entry>>;

/// A response or an event, in which each whole text gets its logprobs.
pub struct WithScores<'a> {
    value: &'a Value,
    scores: &'a Scores,
    /// Those of the item that this is in.
    entries: Option<&'a Vec<Entry>>,
}

impl<'a> WithScores<'a> {
    pub fn new(value: &'a Value, scores: &'a Scores) -> Self {
        Self { value, scores, entries: None }
    }
}

impl Serialize for WithScores<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { value, scores, entries } = *self;
        let id = value["id"].as_str().or(value["item_id"].as_str());
        let entries = id.and_then(|id| scores.get(id)).or(entries);
        let within = |value| Self { value, scores, entries };
        match value {
            Value::Array(items) => serializer.collect_seq(items.iter().map(within)),
            Value::Object(fields) => {
                let kind = value["type"].as_str();
                let is_text = matches!(kind, Some("output_text" | "response.output_text.done"));
                let own = entries.filter(|_| is_text);
                let mut map = serializer.serialize_map(None)?;
                for (key, value) in
                    fields.iter().filter(|(key, _)| own.is_none() || *key != "logprobs")
                {
                    map.serialize_entry(key, &within(value))?;
                }
                own.map_or(Ok(()), |own| map.serialize_entry("logprobs", own))?;
                map.end()
            }
            other => other.serialize(serializer),
        }
    }
}

/// The response as a whole.
pub struct Whole(pub Value, pub Scores);

impl Serialize for Whole {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        WithScores::new(&self.0, &self.1).serialize(serializer)
    }
}
