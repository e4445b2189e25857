//! Getting the numbers of an earlier call into a prompt as they were written.
//!
//! A JSON value has no room for `3.10` or for twenty digits. Such a number travels as an object
//! with one reserved key, and reaches the template as a value that prints those digits.

use std::fmt;
use std::sync::{Arc, LazyLock};

use minijinja::value::{Object, ObjectRepr, Serde};
use regex_automata::meta::Regex;
use serde_json::{Map, Value, json};

use crate::Arguments;

const KEY: &str = "\0";

#[derive(Debug)]
pub struct Digits(pub String);

impl Object for Digits {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// `arguments`, with each number wrapped that a template would otherwise write differently.
pub fn wrap_digits(arguments: &Arguments) -> serde_json::Result<Value> {
    static SCALAR: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""(?:[^"\\]|\\.)*"|-?[0-9][-+.0-9eE]*"#).expect("the pattern is valid")
    });
    let (text, mut wrapped, mut done) = (arguments.as_str(), String::new(), 0);
    for found in SCALAR.find_iter(text) {
        let scalar = &text[found.range()];
        if !scalar.starts_with('"') && !survives(scalar) {
            wrapped += &format!("{}{}", &text[done..found.start()], json!({KEY: scalar}));
            done = found.end();
        }
    }
    serde_json::from_str(&(wrapped + &text[done..]))
}

fn survives(number: &str) -> bool {
    serde_json::from_str::<serde_json::Number>(number).is_ok_and(|read| match read.as_f64() {
        Some(x) if read.is_f64() => float(x) == number,
        _ => read.to_string() == number,
    })
}

/// An object as a template takes it.
pub fn unwrap(fields: &Map<String, Value>) -> minijinja::Value {
    match fields.get(KEY) {
        Some(Value::String(digits)) if fields.len() == 1 => {
            minijinja::Value::from_object(Digits(digits.clone()))
        }
        _ => minijinja::Value::from_pairs(fields.iter().map(|(key, it)| (key, convert(it)))),
    }
}

fn convert(value: &Value) -> minijinja::Value {
    match value {
        Value::Object(fields) => unwrap(fields),
        Value::Array(items) => items.iter().map(convert).collect(),
        _ => Serde(value).into(),
    }
}

/// Python turns to exponents where Rust's `Debug` does, but gives them a sign and two digits.
pub fn float(x: f64) -> String {
    let text = format!("{x:?}");
    let Some((digits, exponent)) = text.split_once('e') else {
        return text.replace("inf", "Infinity");
    };
    match exponent.strip_prefix('-') {
        Some(exponent) => format!("{digits}e-{exponent:0>2}"),
        None => format!("{digits}e+{exponent}"),
    }
}
