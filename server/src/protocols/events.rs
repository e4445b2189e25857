//! Server-sent events.

use std::fmt::{Display, Write};

use serde_json::{Map, Value};

/// The events that are about to be sent.
pub struct Events {
    text: Option<String>,
    /// Fields that each further event gets beside its own.
    pub extras: Map<String, Value>,
}

impl Events {
    pub fn new() -> Self {
        Self { text: Some(String::new()), extras: Map::new() }
    }

    /// For a reply that is not streamed.
    pub fn discarded() -> Self {
        Self { text: None, extras: Map::new() }
    }

    /// An event without a name.
    pub fn data(&mut self, mut fields: Value) {
        self.add_extras(&mut fields);
        self.write(format_args!("data: {fields}\n\n"));
    }

    /// An event that has the name `kind`, and that as the `type` beside its `fields`.
    pub fn typed(&mut self, kind: &str, fields: Value) {
        self.typed_as(kind, fields, |fields| fields);
    }

    /// The same, with JSON that `write` makes of all those fields.
    pub fn typed_as<D: Display>(
        &mut self,
        kind: &str,
        mut fields: Value,
        write: impl FnOnce(Value) -> D,
    ) {
        if let Some(fields) = fields.as_object_mut() {
            fields.shift_insert(0, "type".into(), kind.into());
        }
        self.add_extras(&mut fields);
        if self.text.is_some() {
            self.write(format_args!("event: {kind}\ndata: {}\n\n", write(fields)));
        }
    }

    /// What follows the last chunk of a completion.
    pub fn done(&mut self) {
        self.write(format_args!("data: [DONE]\n\n"));
    }

    pub fn are_discarded(&self) -> bool {
        self.text.is_none()
    }

    pub fn is_empty(&self) -> bool {
        self.text.as_ref().is_none_or(String::is_empty)
    }

    pub fn into_text(self) -> String {
        self.text.unwrap_or_default()
    }

    fn add_extras(&self, fields: &mut Value) {
        if let Some(fields) = fields.as_object_mut() {
            fields.extend(self.extras.clone());
        }
    }

    fn write(&mut self, event: std::fmt::Arguments) {
        if let Some(text) = &mut self.text {
            text.write_fmt(event).expect("a string takes any text");
        }
    }
}
