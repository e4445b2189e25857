//! Server-sent events.

use std::fmt::{Display, Write};

use serde_json::Value;

/// The events that are about to be sent.
pub struct Events(Option<String>);

impl Events {
    pub fn new() -> Self {
        Self(Some(String::new()))
    }

    /// For a reply that is not streamed.
    pub fn discarded() -> Self {
        Self(None)
    }

    /// An event without a name. `data` is one line.
    pub fn data(&mut self, data: impl Display) {
        self.write(format_args!("data: {data}\n\n"));
    }

    /// An event that has the name `kind`, and that as the `type` beside its `fields`.
    pub fn typed(&mut self, kind: &str, mut fields: Value) {
        if let Some(fields) = fields.as_object_mut() {
            fields.shift_insert(0, "type".into(), kind.into());
        }
        self.write(format_args!("event: {kind}\ndata: {fields}\n\n"));
    }

    pub fn is_empty(&self) -> bool {
        self.0.as_ref().is_none_or(String::is_empty)
    }

    pub fn into_text(self) -> String {
        self.0.unwrap_or_default()
    }

    fn write(&mut self, event: std::fmt::Arguments) {
        if let Some(text) = &mut self.0 {
            text.write_fmt(event).expect("a string takes any text");
        }
    }
}
