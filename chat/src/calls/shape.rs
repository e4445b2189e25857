//! The types that a parameter's schema admits, which tell `2` from `"2"`.

use std::collections::BTreeSet;

use serde_json::Value;

use super::kinds::Kinds;
use super::resolve;

/// Bound the work on a schema that refers to itself many times over.
const MAX_STEPS: usize = 10_000;
const MAX_DEPTH: usize = 64;

/// What a value may be, on the outside.
#[derive(Debug)]
pub struct Shape<'a> {
    pub kinds: Kinds,
    /// The only strings that it may be; `None` if it may be any.
    pub strings: Option<BTreeSet<&'a str>>,
}

impl Default for Shape<'_> {
    fn default() -> Self {
        Self::from(Kinds::ALL)
    }
}

impl From<Kinds> for Shape<'_> {
    fn from(kinds: Kinds) -> Self {
        Self { kinds, strings: (!kinds.has(Kinds::STRING)).then(BTreeSet::new) }
    }
}

impl<'a> Shape<'a> {
    /// The shape of `schema`, whose references point into `root`.
    pub fn of(schema: &'a Value, root: &'a Value) -> Self {
        Walk { root, path: Vec::new(), steps: 0 }.shape(schema)
    }

    /// The value that `text` stands for. What fits no other type is a string, and so is not lost.
    pub fn read(&self, text: &str) -> Value {
        let is_listed = self.strings.as_ref().is_some_and(|strings| strings.contains(text));
        let is_untyped = self.kinds == Kinds::ALL;
        let json = match text.trim_ascii() {
            _ if is_listed || self.kinds == Kinds::STRING => None,
            "null" if is_untyped => None,
            "True" if !is_untyped => Some(true.into()),
            "False" if !is_untyped => Some(false.into()),
            "None" if !is_untyped => Some(Value::Null),
            json => serde_json::from_str(json).ok(),
        };
        let is_rounded = |json: &Value| json.is_f64() && !text.contains(['.', 'e', 'E']);
        json.filter(|json| !json.is_string() && self.kinds.has(Kinds::of(json)))
            .filter(|json| !(is_rounded(json) && self.kinds.has(Kinds::STRING)))
            .unwrap_or_else(|| text.into())
    }

    fn exactly(value: &'a Value) -> Self {
        Self { kinds: Kinds::of(value), strings: Some(value.as_str().into_iter().collect()) }
    }

    fn any_of(shapes: impl Iterator<Item = Self>) -> Self {
        shapes.fold(Kinds::NONE.into(), Self::or)
    }

    fn or(self, other: Self) -> Self {
        let strings = self.strings.zip(other.strings).map(|(mut these, those)| {
            these.extend(those);
            these
        });
        Self { kinds: self.kinds | other.kinds, strings }
    }

    fn and(self, other: Self) -> Self {
        let strings = match (self.strings, other.strings) {
            (Some(these), Some(those)) => Some(&these & &those),
            (these, those) => these.or(those),
        };
        Self { kinds: self.kinds & other.kinds, strings }
    }
}

struct Walk<'a> {
    root: &'a Value,
    path: Vec<&'a Value>,
    steps: usize,
}

impl<'a> Walk<'a> {
    fn shape(&mut self, schema: &'a Value) -> Shape<'a> {
        // Coming back to a schema admits nothing that it did not already.
        if schema == false || self.path.iter().any(|&outer| std::ptr::eq(outer, schema)) {
            return Kinds::NONE.into();
        }
        if self.steps > MAX_STEPS || self.path.len() == MAX_DEPTH {
            return Shape::default();
        }
        self.path.push(schema);
        let keywords = schema.as_object().into_iter().flatten();
        let shape = keywords.fold(Shape::default(), |shape, (keyword, value)| {
            shape.and(self.keyword(keyword, value))
        });
        self.path.pop();
        if schema["nullable"] == true { shape.or(Kinds::NULL.into()) } else { shape }
    }

    fn keyword(&mut self, keyword: &str, value: &'a Value) -> Shape<'a> {
        self.steps += value.as_array().map_or(1, Vec::len);
        match (keyword, value) {
            _ if self.steps > MAX_STEPS => Shape::default(),
            ("type", Value::Array(names)) => {
                Shape::any_of(names.iter().map(|name| Kinds::named(name).into()))
            }
            ("type", name) => Kinds::named(name).into(),
            ("const", _) => Shape::exactly(value),
            ("enum", Value::Array(values)) => Shape::any_of(values.iter().map(Shape::exactly)),
            ("anyOf" | "oneOf", Value::Array(schemas)) => {
                Shape::any_of(schemas.iter().map(|schema| self.shape(schema)))
            }
            ("allOf", Value::Array(schemas)) => {
                schemas.iter().map(|schema| self.shape(schema)).fold(Shape::default(), Shape::and)
            }
            ("$ref", Value::String(reference)) => {
                resolve(reference, self.root).map(|schema| self.shape(schema)).unwrap_or_default()
            }
            _ => Shape::default(),
        }
    }
}
