//! Reading a request's JSON, with errors that name the place and never quote the text.

use std::fmt::Display;
use std::ops::RangeInclusive;

use lodger_chat::Tokenizer;
use lodger_gguf::TokenId;
use serde_json::{Map, Value};

use crate::{Refusal, Result};

const LONGEST_NAME: usize = 256;

type Read<T> = Result<Option<T>>;

/// A place in a request. To be null and to be absent are the same.
#[derive(Clone)]
pub struct Field<'a> {
    pub value: &'a Value,
    path: String,
}

impl<'a> Field<'a> {
    pub fn root(value: &'a Value) -> Self {
        Self { value, path: String::new() }
    }

    pub fn get(&self, key: &str) -> Self {
        let dot = if self.path.is_empty() { "" } else { "." };
        Self { value: &self.value[key], path: format!("{}{dot}{key}", self.path) }
    }

    /// This, or else the same thing under another name.
    pub fn or(self, other: Self) -> Self {
        if self.is_absent() && !other.is_absent() { other } else { self }
    }

    /// This, with errors that name `other` in its place.
    pub fn placed_at(self, other: &Self) -> Self {
        Self { path: other.path.clone(), ..self }
    }

    pub fn is_absent(&self) -> bool {
        self.value.is_null()
    }

    /// A refusal that says "`this` {complaint}".
    pub fn refuse(&self, complaint: impl Display) -> Refusal {
        let refusal = Refusal::invalid(format!("`{}` {complaint}", self.path));
        Refusal { field: Some(self.path.clone()), ..refusal }
    }

    pub fn required(self) -> Result<Self> {
        if self.is_absent() { Err(self.refuse("is required")) } else { Ok(self) }
    }

    pub fn text(&self) -> Read<&'a str> {
        self.read("a string", Value::as_str)
    }

    pub fn required_text(self) -> Result<&'a str> {
        Ok(self.required()?.text()?.unwrap_or_default())
    }

    /// A string that is short enough to be repeated.
    pub fn name(&self) -> Read<&'a str> {
        let expected = format!("a string of up to {LONGEST_NAME} bytes");
        self.read(&expected, |value| value.as_str().filter(|name| name.len() <= LONGEST_NAME))
    }

    pub fn flag(&self) -> Read<bool> {
        self.read("true or false", Value::as_bool)
    }

    pub fn object(&self) -> Read<&'a Map<String, Value>> {
        self.read("an object", Value::as_object)
    }

    pub fn number(&self, range: RangeInclusive<f64>) -> Read<f32> {
        let expected = format!("a number from {} to {}", range.start(), range.end());
        self.read(&expected, |value| Some(value.as_f64().filter(|it| range.contains(it))? as f32))
    }

    /// Counts that are too large to matter are cut down.
    pub fn count(&self) -> Read<u32> {
        let whole = |value: &Value| value.as_f64().filter(|it| *it >= 0.0 && it.fract() == 0.0);
        self.read("a whole number, 0 or more", |value| Some(whole(value)? as u32))
    }

    /// A count, or llama-server's -1 for no limit.
    pub fn limit(&self) -> Read<u32> {
        if self.value.as_f64() == Some(-1.0) { Ok(Some(u32::MAX)) } else { self.count() }
    }

    /// The id of a token that the model has.
    pub fn token(&self, tokenizer: &Tokenizer) -> Result<TokenId> {
        self.known_token(self.value.as_u64(), tokenizer)
    }

    /// The same for an `id` that names this field.
    pub fn known_token(&self, id: Option<u64>, tokenizer: &Tokenizer) -> Result<TokenId> {
        let last = tokenizer.len() as u64 - 1;
        let token = id.filter(|&id| id <= last).map(|id| TokenId(id as u32));
        token.ok_or_else(|| {
            self.refuse(format!("is no token of this model, whose ids are 0 to {last}"))
        })
    }

    /// The bits of any integer.
    pub fn seed(&self) -> Read<u64> {
        self.read("an integer", |value| value.as_u64().or(value.as_i64().map(i64::cast_unsigned)))
    }

    /// The items of a list; none if it is absent.
    pub fn items(&self) -> Result<Vec<Self>> {
        let items = self.read("a list", Value::as_array)?.into_iter().flatten().enumerate();
        Ok(items
            .map(|(index, value)| Self { value, path: format!("{}[{index}]", self.path) })
            .collect())
    }

    /// The same for a list of objects.
    pub fn objects(&self) -> Result<Vec<Self>> {
        let items = self.items()?;
        match items.iter().find(|item| !item.value.is_object()) {
            Some(other) => Err(other.refuse("must be an object")),
            None => Ok(items),
        }
    }

    /// The same for a list that must have some.
    pub fn some_objects(self) -> Result<Vec<Self>> {
        let this = self.required()?;
        Some(this.objects()?)
            .filter(|items| !items.is_empty())
            .ok_or_else(|| this.refuse("must not be empty"))
    }

    /// The `type` of an object.
    pub fn kind(&self) -> Read<&'a str> {
        self.object()?;
        self.get("type").text()
    }

    fn read<T>(&self, expected: &str, convert: impl FnOnce(&'a Value) -> Option<T>) -> Read<T> {
        match convert(self.value) {
            None if !self.is_absent() => Err(self.refuse(format!("must be {expected}"))),
            found => Ok(found),
        }
    }
}
