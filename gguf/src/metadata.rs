//! A file's keys and values.

use indexmap::IndexMap;
use serde::Serialize;

use crate::{Array, Error, Strings, Value};

/// Keys and their values, in the file's order.
///
/// Each typed getter gives `None` for a key that is absent, and an error that names the key if it
/// holds something else.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(transparent)]
pub struct Metadata {
    entries: IndexMap<String, Value>,
}

impl Metadata {
    /// No keys.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets a key. One that is already there keeps its place; a new one goes last.
    pub fn insert(&mut self, key: impl Into<String>, value: impl Into<Value>) {
        self.entries.insert(key.into(), value.into());
    }

    /// Takes a key out, and gives what it held.
    pub fn remove(&mut self, key: &str) -> Option<Value> {
        self.entries.shift_remove(key)
    }

    /// Takes out every key whose value is not to be kept.
    pub fn retain(&mut self, keep: impl Fn(&Value) -> bool) {
        self.entries.retain(|_, value| keep(value));
    }

    /// What a key holds, whatever its type.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.entries.get(key)
    }

    /// The keys and values in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &Value)> {
        self.entries.iter().map(|(key, value)| (key.as_str(), value))
    }

    /// An integer of any type that is not negative.
    pub fn uint(&self, key: &str) -> Result<Option<u64>, Error> {
        self.typed(key, "an integer of 0 or more", |value| value.integer()?.try_into().ok())
    }

    /// A float of either width.
    pub fn float(&self, key: &str) -> Result<Option<f32>, Error> {
        self.typed(key, "a float", |value| match *value {
            Value::F32(x) => Some(x),
            Value::F64(x) => Some(x as f32),
            _ => None,
        })
    }

    /// A truth value.
    pub fn bool(&self, key: &str) -> Result<Option<bool>, Error> {
        self.typed(key, "true or false", |value| match *value {
            Value::Bool(flag) => Some(flag),
            _ => None,
        })
    }

    /// A string.
    pub fn string(&self, key: &str) -> Result<Option<&str>, Error> {
        self.typed(key, "a string", |value| match value {
            Value::String(text) => Some(text.as_str()),
            _ => None,
        })
    }

    /// A list of strings.
    pub fn strings(&self, key: &str) -> Result<Option<&Strings>, Error> {
        self.typed(key, "a list of strings", |value| match value {
            Value::Array(Array::String(items)) => Some(items),
            _ => None,
        })
    }

    /// A list of integers of any type.
    pub fn ints(&self, key: &str) -> Result<Option<Vec<i64>>, Error> {
        self.typed(key, "a list of integers", |value| match value {
            Value::Array(items) => items.iter().map(|n| n.integer()?.try_into().ok()).collect(),
            _ => None,
        })
    }

    /// A list of truth values.
    pub fn bools(&self, key: &str) -> Result<Option<Vec<bool>>, Error> {
        self.typed(key, "a list of true and false", |value| match value {
            Value::Array(Array::Bool(items)) => Some(items.clone()),
            _ => None,
        })
    }

    fn typed<'a, T>(
        &'a self,
        key: &str,
        expected: &'static str,
        convert: impl FnOnce(&'a Value) -> Option<T>,
    ) -> Result<Option<T>, Error> {
        let Some(value) = self.get(key) else { return Ok(None) };
        convert(value).map(Some).ok_or_else(|| {
            let found = match value.integer() {
                Some(n) => format!("the {} {n}", value.type_name()),
                None => format!("a value of type {}", value.type_name()),
            };
            Error::WrongType { key: key.to_owned(), expected, found }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holding(value: impl Into<Value>) -> Metadata {
        let mut metadata = Metadata::new();
        metadata.insert("key", value);
        metadata
    }

    #[test]
    fn numbers_are_read_whatever_their_width() {
        assert_eq!(holding(7u8).uint("key").unwrap(), Some(7));
        assert_eq!(holding(7i64).uint("key").unwrap(), Some(7));
        assert_eq!(holding(u64::MAX).uint("key").unwrap(), Some(u64::MAX));
        assert_eq!(holding(0.25f64).float("key").unwrap(), Some(0.25));
        assert_eq!(holding(vec![-1i16, 2]).ints("key").unwrap(), Some(vec![-1, 2]));
        assert_eq!(holding(7u8).uint("absent").unwrap(), None);
    }

    #[test]
    fn strings_are_indexed_and_iterated() {
        let metadata = holding(vec!["", "né", "c"]);
        let strings = metadata.strings("key").unwrap().unwrap();
        assert_eq!(strings.iter().collect::<Vec<_>>(), ["", "né", "c"]);
        assert_eq!((&strings[1], strings.get(2), strings.get(3)), ("né", Some("c"), None));
    }

    #[test]
    fn a_wrong_type_names_the_key_and_what_it_holds() {
        let message = holding(-1i32).uint("key").unwrap_err().to_string();
        assert!(message.contains("\"key\"") && message.contains("the i32 -1"), "{message}");
        let message = holding(vec![1f32; 3]).ints("key").unwrap_err().to_string();
        assert!(message.contains("[f32; 3]"), "{message}");
        assert!(holding(vec![u64::MAX]).ints("key").is_err());
        assert!(holding(1u8).bool("key").is_err());
        assert!(holding("text").strings("key").is_err());
    }

    #[test]
    fn order_survives_replacing_and_removing() {
        let mut metadata = Metadata::new();
        for key in ["d", "c", "b", "a"] {
            metadata.insert(key, 0u8);
        }
        metadata.insert("b", true);
        metadata.remove("d");
        assert_eq!(serde_json::to_string(&metadata).unwrap(), r#"{"c":0,"b":true,"a":0}"#);
    }
}
