//! The types that a parameter's schema admits, which tell `2` from `"2"`.

use std::collections::BTreeSet;

use serde::de::IgnoredAny;
use serde_json::Value;

use super::kinds::Kinds;
use super::notation::Notation;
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
        Self::from(Kinds::all())
    }
}

impl From<Kinds> for Shape<'_> {
    fn from(kinds: Kinds) -> Self {
        Self { kinds, strings: (!kinds.contains(Kinds::STRING)).then(BTreeSet::new) }
    }
}

impl<'a> Shape<'a> {
    /// The shape of `schema`, whose references point into `root`.
    pub fn of(schema: &'a Value, root: &'a Value) -> Self {
        Walk { root, path: Vec::new(), steps: 0 }.shape(schema)
    }

    /// The JSON that `text` stands for. What fits no other type is a string, and so is not lost.
    pub fn read(&self, text: &str) -> String {
        self.typed(text).unwrap_or_else(|| Value::from(text).to_string())
    }

    fn typed(&self, text: &str) -> Option<String> {
        match &self.strings {
            Some(strings) if strings.contains(text) => return Some(Value::from(text).to_string()),
            None if self.kinds == Kinds::STRING => return None,
            _ => {}
        }
        let json = Notation::read(text)?;
        let (kind, text) = (Kinds::written(&json), text.trim_ascii());
        let fits = match self.strings {
            // The quotes cannot be part of the value, so they are around it.
            Some(_) if kind == Kinds::STRING => {
                return self.typed(&serde_json::from_str::<String>(&json).ok()?);
            }
            Some(_) => true,
            None if kind == Kinds::STRING => false,
            // Most clients would turn `3.10` into `3.1`, and round twenty digits.
            None if Kinds::NUMBER.contains(kind) => is_usual_spelling(text),
            None if self.kinds == Kinds::all() => {
                kind != Kinds::NULL && serde_json::from_str::<IgnoredAny>(text).is_ok()
            }
            None => true,
        };
        (fits && self.kinds.contains(kind)).then_some(json)
    }

    fn exactly(value: &'a Value) -> Self {
        Self { kinds: Kinds::of(value), strings: Some(value.as_str().into_iter().collect()) }
    }

    fn any_of(shapes: impl Iterator<Item = Self>) -> Self {
        shapes.fold(Kinds::empty().into(), Self::or)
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

/// Whether a program that reads `number` would write it the same way again.
fn is_usual_spelling(number: &str) -> bool {
    let is_float =
        |x: f64| format!("{x:?}") == number || x.fract() != 0.0 && x.to_string() == number;
    number.parse().is_ok_and(|n: i64| n.to_string() == number) || number.parse().is_ok_and(is_float)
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
            return Kinds::empty().into();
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
