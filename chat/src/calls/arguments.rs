//! The arguments of a call, as JSON: whole, or while they are being written.

use std::collections::HashMap;

use serde_json::{Map, Value};

use super::kinds::Kinds;
use super::notation::{Notation, push_escaped};
use super::shape::Shape;

/// What may yet prove to be something else is streamed only once it is this long.
pub const PATIENCE_BYTES: usize = 256;

/// A JSON object, kept as compact text so that its numbers keep their digits.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Arguments(pub(super) String);

impl Arguments {
    /// The object that `text` spells, if it does and repeats no key.
    pub fn parse(text: &str) -> Option<Self> {
        Notation::read(text).filter(|json| json.starts_with('{')).map(Self)
    }

    /// The JSON.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<Map<String, Value>> for Arguments {
    fn from(arguments: Map<String, Value>) -> Self {
        Self(Value::from(arguments).to_string())
    }
}

/// How the value that is being written gets into the JSON.
#[derive(Debug, Default)]
enum Flow {
    /// Once it is whole.
    #[default]
    Held,
    /// As a string.
    Text,
    /// It is some other type so far, and `may_be_text` if that fails.
    Typed { notation: Box<Notation>, kinds: Kinds, may_be_text: bool },
}

/// Builds the JSON from bare values, each as far as its type is certain.
#[derive(Debug, Default)]
pub struct Builder {
    /// All but the last brace, so that it is never valid before the call is.
    json: String,
    given: HashMap<String, String>,
    /// Where the latest value starts in `json`, and how much of its text has been taken.
    start: usize,
    taken: usize,
    flow: Flow,
    /// Whether a value has turned out not to be what it began as.
    has_retracted: bool,
}

impl Builder {
    pub fn has(&self, key: &str) -> bool {
        self.given.contains_key(key)
    }

    /// The start of the JSON, unless an earlier start has proved wrong.
    pub fn so_far(&self) -> Option<&str> {
        (!self.has_retracted).then_some(&self.json)
    }

    pub fn begin(&mut self, key: &str, shape: &Shape) {
        if self.has(key) {
            return;
        }
        self.json +=
            &format!("{}{}:", if self.json.is_empty() { '{' } else { ',' }, Value::from(key));
        (self.start, self.taken) = (self.json.len(), 0);
        let (kinds, may_be_text) = (shape.kinds, shape.strings.is_none());
        self.flow = match kinds == Kinds::STRING && may_be_text {
            true => Flow::Text,
            false => Flow::Typed { notation: Box::default(), kinds, may_be_text },
        };
    }

    /// Takes all of the value that is certain so far.
    pub fn extend(&mut self, text: &str) {
        let Some(new) = text.get(self.taken..).filter(|new| !new.is_empty()) else { return };
        self.taken = text.len();
        match &mut self.flow {
            Flow::Held => {}
            Flow::Text => {
                self.json.extend((self.json.len() == self.start).then_some('"'));
                push_escaped(&mut self.json, new);
            }
            Flow::Typed { notation, kinds, may_be_text } => {
                if new.chars().try_for_each(|c| notation.push(c)).is_none() {
                    self.flow = if *may_be_text { Flow::Text } else { Flow::Held };
                    self.taken = 0;
                    self.extend(text);
                } else if !*may_be_text
                    && text.len() > PATIENCE_BYTES
                    && notation.json.starts_with(['[', '{'])
                    && kinds.contains(Kinds::written(&notation.json))
                {
                    self.json += &notation.json[self.json.len() - self.start..];
                }
            }
        }
    }

    /// Takes the whole value, and says whether that agrees with any that its key had before.
    pub fn end(&mut self, key: &str, json: String) -> bool {
        self.flow = Flow::Held;
        if let Some(earlier) = self.given.get(key) {
            return *earlier == json;
        }
        self.has_retracted |= !json.starts_with(&self.json[self.start..]);
        self.json.replace_range(self.start.., &json);
        self.given.insert(key.to_owned(), json);
        true
    }

    pub fn finish(&self) -> Arguments {
        Arguments(format!("{}}}", if self.json.is_empty() { "{" } else { &self.json }))
    }
}
