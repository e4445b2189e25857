//! The `tojson` filter of Transformers, which is Python's `json.dumps`.
//!
//! Jinja's own escapes HTML, and serde's spaces and writes floats differently. Any of that would
//! show a model its tools in a form that it was not trained on.

use minijinja::value::{Kwargs, ValueKind};
use minijinja::{Error, ErrorKind, State, Value};

use super::digits::{Digits, float};

/// Twice what serde_json parses, and far from the end of the stack.
const MAX_DEPTH: usize = 256;

/// Writes `value` as JSON. The options are `indent`, `separators`, `sort_keys` and `ensure_ascii`.
pub fn tojson(state: &State, value: &Value, options: Kwargs) -> Result<String, Error> {
    let indent: Option<u8> = options.get("indent")?;
    let [comma, colon] = match options.get::<Option<Vec<String>>>("separators")? {
        Some(pair) => pair.try_into().map_err(|_| invalid("tojson takes two separators"))?,
        None => [if indent.is_some() { "," } else { ", " }, ": "].map(String::from),
    };
    let mut writer = Writer {
        state,
        indent: indent.map(usize::from),
        comma: &comma,
        colon: &colon,
        sort_keys: options.get::<Option<bool>>("sort_keys")?.unwrap_or(false),
        ensure_ascii: options.get::<Option<bool>>("ensure_ascii")?.unwrap_or(false),
        json: String::new(),
    };
    options.assert_all_used()?;
    writer.value(value, 0)?;
    Ok(writer.json)
}

struct Writer<'a, 'template, 'env> {
    state: &'a State<'template, 'env>,
    indent: Option<usize>,
    comma: &'a str,
    colon: &'a str,
    sort_keys: bool,
    ensure_ascii: bool,
    json: String,
}

impl Writer<'_, '_, '_> {
    fn value(&mut self, value: &Value, depth: usize) -> Result<(), Error> {
        if let Some(Digits(digits)) = value.downcast_object_ref() {
            return self.write(digits);
        }
        match value.kind() {
            ValueKind::None => self.write("null"),
            ValueKind::Bool => self.write(if value.is_true() { "true" } else { "false" }),
            ValueKind::Number if value.is_integer() => self.write(&value.to_string()),
            ValueKind::Number => self.write(&float(value.clone().try_into()?)),
            ValueKind::String => self.string(&value.to_string()),
            _ if depth == MAX_DEPTH => Err(invalid("a value is nested too deeply for tojson")),
            ValueKind::Seq | ValueKind::Iterable => {
                self.list(["[", "]"], value.try_iter()?, depth, |writer, item| {
                    writer.value(&item, depth + 1)
                })
            }
            ValueKind::Map => self.map(value, depth),
            other => Err(invalid(&format!("tojson cannot write a value that is {other}"))),
        }
    }

    fn map(&mut self, map: &Value, depth: usize) -> Result<(), Error> {
        let mut keys: Vec<Value> = map.try_iter()?.collect();
        if self.sort_keys {
            keys.sort();
        }
        self.list(["{", "}"], keys.into_iter(), depth, |writer, key| {
            writer.string(&key.to_string())?;
            writer.write(writer.colon)?;
            writer.value(&map.get_item(&key)?, depth + 1)
        })
    }

    fn list(
        &mut self,
        [open, close]: [&str; 2],
        items: impl Iterator<Item = Value>,
        depth: usize,
        write_item: impl Fn(&mut Self, Value) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.write(open)?;
        let mut is_empty = true;
        for item in items {
            if !is_empty {
                self.write(self.comma)?;
            }
            is_empty = false;
            self.new_line(depth + 1)?;
            write_item(self, item)?;
        }
        if !is_empty {
            self.new_line(depth)?;
        }
        self.write(close)
    }

    fn new_line(&mut self, depth: usize) -> Result<(), Error> {
        let Some(indent) = self.indent else { return Ok(()) };
        self.write(&format!("\n{}", " ".repeat(indent * depth)))
    }

    fn string(&mut self, text: &str) -> Result<(), Error> {
        // Escapes can make it six times as long, so pay before it is made.
        self.pay_for(6 * text.len())?;
        let quoted = serde_json::Value::from(text).to_string();
        for c in quoted.chars() {
            if self.ensure_ascii && c > '~' {
                for unit in c.encode_utf16(&mut [0; 2]) {
                    self.json += &format!("\\u{unit:04x}");
                }
            } else {
                self.json.push(c);
            }
        }
        Ok(())
    }

    fn write(&mut self, text: &str) -> Result<(), Error> {
        self.pay_for(text.len())?;
        self.json += text;
        Ok(())
    }

    /// A list can hold another many times over, so a small value can be gigabytes of JSON.
    fn pay_for(&self, bytes: usize) -> Result<(), Error> {
        self.state.consume_fuel(1 + bytes as u64 / 64)
    }
}

fn invalid(fault: &str) -> Error {
    Error::new(ErrorKind::InvalidOperation, fault.to_owned())
}
