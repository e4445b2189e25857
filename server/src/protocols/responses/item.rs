//! One item of a response's output, and the events that build it up.

use serde_json::{Value, json};

use super::request::{Alias, FREE_TEXT};
use crate::protocols::history;
use crate::protocols::stamp::new_id;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Answer,
    Reasoning,
    /// The same, for a client that shows only summaries.
    Summary,
    FunctionCall,
    FreeTextCall,
}

/// An event's type and fields.
pub type Event = (String, Value);

pub struct Item {
    pub kind: Kind,
    pub id: String,
    /// The fields that are known from the start.
    fixed: Value,
    /// What is streamed: the words, or a call's arguments.
    text: String,
    /// The arguments of a call so far, and how much of them is in that text.
    json: String,
    taken: usize,
    /// Whether it carries its text in `encrypted_content` too.
    is_sealed: bool,
}

impl Item {
    pub fn words(kind: Kind, is_sealed: bool) -> Self {
        let (prefix, fixed) = match kind {
            Kind::Answer => {
                ("msg_", json!({"type": "message", "role": "assistant", "content": []}))
            }
            _ => ("rs_", json!({"type": "reasoning", "summary": []})),
        };
        let (text, json, taken) = Default::default();
        let is_sealed = is_sealed && kind != Kind::Answer;
        Self { kind, id: new_id(prefix), fixed, text, json, taken, is_sealed }
    }

    pub fn call(name: &str, alias: Option<&Alias>) -> Self {
        let Alias { namespace, name, takes_free_text } =
            alias.cloned().unwrap_or(Alias { name: name.into(), ..Alias::default() });
        let (kind, prefix, what) = match takes_free_text {
            true => (Kind::FreeTextCall, "ctc_", "custom_tool_call"),
            false => (Kind::FunctionCall, "fc_", "function_call"),
        };
        let mut fixed = json!({"type": what, "call_id": new_id("call_"), "name": name});
        if let Some(namespace) = namespace {
            fixed["namespace"] = namespace.into();
        }
        Self { id: new_id(prefix), fixed, ..Self::words(kind, false) }
    }

    /// Takes more of a call's arguments. Free text is streamed without the JSON around it.
    pub fn add_arguments(&mut self, json: String) -> Option<Event> {
        if self.kind == Kind::FunctionCall {
            return Some(self.add(json));
        }
        self.json += &json;
        let escaped = self.json.strip_prefix(&format!(r#"{{"{FREE_TEXT}":""#))?;
        let text: String = serde_json::from_str(&format!("\"{}\"", &escaped[self.taken..])).ok()?;
        self.taken = escaped.len();
        Some(self.add(text))
    }

    /// Takes all of them, and gives what has not been sent.
    pub fn end_arguments(&mut self, json: &str) -> Event {
        let arguments = (self.kind == Kind::FreeTextCall).then(|| serde_json::from_str(json).ok());
        let arguments: Value = arguments.flatten().unwrap_or_default();
        let text = arguments[FREE_TEXT].as_str().unwrap_or(json);
        self.add(text.get(self.text.len()..).unwrap_or_default().to_owned())
    }

    pub fn opening(&self) -> Vec<Event> {
        let added = ("output_item.added".into(), json!({"item": self.value("in_progress")}));
        [added].into_iter().chain(self.part_event("added")).collect()
    }

    pub fn add(&mut self, text: String) -> Event {
        self.text += &text;
        self.text_event("delta", "delta", &text)
    }

    pub fn closing(&self, status: &str) -> Vec<Event> {
        let text = self.text_event("done", self.text_field(), &self.text);
        let done = ("output_item.done".into(), json!({"item": self.value(status)}));
        match self.kind {
            Kind::FunctionCall if status != "completed" => vec![done],
            // Clients run any that is done, and half of a text is as valid as the whole.
            Kind::FreeTextCall if status != "completed" => Vec::new(),
            _ => [text].into_iter().chain(self.part_event("done")).chain([done]).collect(),
        }
    }

    pub fn value(&self, status: &str) -> Value {
        let mut item = self.fixed.clone();
        (item["id"], item["status"]) = (self.id.clone().into(), status.into());
        let parts = || Value::from_iter(self.part().filter(|_| !self.text.is_empty()));
        match self.kind {
            Kind::Answer | Kind::Reasoning => item["content"] = parts(),
            Kind::Summary => item["summary"] = parts(),
            Kind::FunctionCall | Kind::FreeTextCall => {
                item[self.text_field()] = self.text.clone().into()
            }
        }
        if self.is_sealed {
            item["encrypted_content"] = history::seal(&self.text).into();
        }
        item
    }

    fn text_field(&self) -> &'static str {
        match self.kind {
            Kind::Answer | Kind::Reasoning | Kind::Summary => "text",
            Kind::FunctionCall => "arguments",
            Kind::FreeTextCall => "input",
        }
    }

    fn part(&self) -> Option<Value> {
        match self.kind {
            Kind::Answer => {
                Some(json!({"type": "output_text", "text": self.text, "annotations": []}))
            }
            Kind::Reasoning => Some(json!({"type": "reasoning_text", "text": self.text})),
            Kind::Summary => Some(json!({"type": "summary_text", "text": self.text})),
            Kind::FunctionCall | Kind::FreeTextCall => None,
        }
    }

    fn part_event(&self, step: &str) -> Option<Event> {
        let name =
            if self.kind == Kind::Summary { "reasoning_summary_part" } else { "content_part" };
        Some((format!("{name}.{step}"), self.placed("part", self.part()?)))
    }

    fn text_event(&self, step: &str, field: &str, text: &str) -> Event {
        let name = match self.kind {
            Kind::Answer => "output_text",
            Kind::Reasoning => "reasoning_text",
            Kind::Summary => "reasoning_summary_text",
            Kind::FunctionCall => "function_call_arguments",
            Kind::FreeTextCall => "custom_tool_call_input",
        };
        let mut fields = self.placed(field, text.into());
        if self.kind == Kind::Answer {
            fields["logprobs"] = json!([]);
        }
        (format!("{name}.{step}"), fields)
    }

    /// An event's `field`, beside those that say which part it is about.
    fn placed(&self, field: &str, value: Value) -> Value {
        match self.kind {
            Kind::Answer | Kind::Reasoning => {
                json!({"item_id": self.id, "content_index": 0, field: value})
            }
            Kind::Summary => json!({"item_id": self.id, "summary_index": 0, field: value}),
            Kind::FunctionCall | Kind::FreeTextCall => json!({"item_id": self.id, field: value}),
        }
    }
}
