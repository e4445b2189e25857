//! The form of call that Qwen3 and Hermes use: `{"name": .., "arguments": {..}}`.

use serde_json::{Map, Value};

use crate::ToolCall;

/// Finds the end of a JSON object a byte at a time, so that it is parsed only once.
#[derive(Clone, Copy, Debug, Default)]
pub struct Nesting {
    depth: usize,
    in_string: bool,
    is_escaped: bool,
}

impl Nesting {
    /// Takes the next byte, unless it is one that shows the object to have been abandoned.
    pub fn take(&mut self, byte: u8) -> bool {
        match (self.in_string, byte) {
            (true, b'\n') | (false, b'<') => return false,
            _ if self.is_escaped => self.is_escaped = false,
            (true, b'\\') => self.is_escaped = true,
            (_, b'"') => self.in_string = !self.in_string,
            (false, b'{') => self.depth += 1,
            (false, b'}') => self.depth -= 1,
            _ => {}
        }
        true
    }

    pub fn is_closed(&self) -> bool {
        self.depth == 0
    }
}

/// The call that an object describes, if it does.
pub fn call(object: &str) -> Option<ToolCall> {
    let mut fields: Map<String, Value> = serde_json::from_str(object).ok()?;
    let name = fields.remove("name")?.as_str().filter(|name| !name.is_empty())?.to_owned();
    let arguments = match fields.remove("arguments").or_else(|| fields.remove("parameters")) {
        Some(Value::Object(arguments)) => arguments,
        Some(Value::String(text)) => serde_json::from_str(&text).ok()?,
        // Any other fields would be arguments in the wrong place, and must not vanish.
        None | Some(Value::Null) if fields.is_empty() => Map::new(),
        _ => return None,
    };
    Some(ToolCall { id: None, name, arguments })
}
