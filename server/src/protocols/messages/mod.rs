//! Anthropic's `/v1/messages`.

mod inputs;
mod request;

use std::collections::BTreeMap;

use lodger_chat::{Part, ToolCall};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use super::stamp::{Stamp, new_id};
use super::{Entry, Events, Family, Field, Protocol, ResponseStore, history, logprobs, options};
use crate::{Ending, Input, Job, Refusal, Result, Served, Usage};

pub use inputs::keep_inputs_as_written;
pub use request::read_messages;

/// A block that is being written, with its text so far.
enum Open {
    Thinking(String),
    Text(String),
    Call { id: String, name: String, json: String },
}

/// An object whose last field is JSON as it was written, since a [`Value`] would round its numbers.
#[derive(Serialize)]
struct Verbatim<T> {
    #[serde(flatten)]
    head: Value,
    #[serde(flatten)]
    last: BTreeMap<&'static str, T>,
}

pub struct MessageReply {
    stamp: Stamp,
    /// Whether the reasoning travels in the signature alone.
    hides_thinking: bool,
    /// The blocks that are complete.
    blocks: Vec<Box<RawValue>>,
    open: Option<Open>,
    ending: Option<Ending>,
    usage: Usage,
}

impl Protocol for MessageReply {
    fn read(body: &Field, model: &Served, _: &ResponseStore) -> Result<(Job, Self)> {
        let chat = read_messages(body, model)?;
        body.get("max_tokens").required()?;
        logprobs::refuse(body)?;
        let reply = Self {
            stamp: Stamp::new("msg_", body, model)?,
            hides_thinking: body.get("thinking").get("display").text()? == Some("omitted"),
            blocks: Vec::new(),
            open: None,
            ending: None,
            usage: Usage::default(),
        };
        Ok((options::job(body, model, Input::Chat(chat.into()), None)?, reply))
    }

    fn start(&mut self, usage: Usage, events: &mut Events) {
        self.usage = usage;
        events.typed("message_start", json!({"message": self.message()}));
    }

    fn add(&mut self, part: Part, _: Vec<Entry>, events: &mut Events) {
        if !matches!(
            (&self.open, &part),
            (Some(Open::Thinking(_)), Part::Reasoning(_))
                | (Some(Open::Text(_)), Part::Answer(_))
                | (Some(Open::Call { .. }), Part::Arguments { .. } | Part::Call(_))
        ) {
            self.close(events);
            self.begin(&part, events);
        }
        let Some(Open::Thinking(all) | Open::Text(all) | Open::Call { json: all, .. }) =
            &mut self.open
        else {
            return;
        };
        let (kind, field, more) = match &part {
            Part::Reasoning(text) => ("thinking_delta", "thinking", text.as_str()),
            Part::Answer(text) => ("text_delta", "text", text.as_str()),
            Part::Arguments { json, .. } => ("input_json_delta", "partial_json", json.as_str()),
            Part::Call(call) => {
                ("input_json_delta", "partial_json", &call.arguments.as_str()[all.len()..])
            }
            Part::BrokenCall => return,
        };
        all.push_str(more);
        if !(self.hides_thinking && matches!(part, Part::Reasoning(_))) {
            self.delta(json!({"type": kind, field: more}), events);
        }
        if let Part::Call(_) = part {
            self.close(events);
        }
    }

    fn end(&mut self, ending: Ending, usage: Usage, events: &mut Events) {
        self.close(events);
        (self.ending, self.usage) = (Some(ending), usage);
        let (reason, sequence) = self.stop();
        let delta = json!({"stop_reason": reason, "stop_sequence": sequence});
        events.typed("message_delta", json!({"delta": delta, "usage": self.usage()}));
        events.typed("message_stop", json!({}));
    }

    fn fail(&mut self, refusal: &Refusal, events: &mut Events) {
        events.typed("error", Family::Anthropic.error(refusal));
    }

    fn keep_alive(&mut self, events: &mut Events) {
        events.typed("ping", json!({}));
    }

    fn whole(self) -> impl Serialize {
        let mut head = self.message();
        head.as_object_mut().and_then(|fields| fields.shift_remove("content"));
        Verbatim { head, last: [("content", self.blocks)].into() }
    }
}

impl MessageReply {
    fn begin(&mut self, part: &Part, events: &mut Events) {
        let (open, block) = match part {
            Part::Reasoning(_) => (
                Open::Thinking(String::new()),
                json!({"type": "thinking", "thinking": "", "signature": ""}),
            ),
            Part::Answer(_) => (Open::Text(String::new()), json!({"type": "text", "text": ""})),
            Part::Arguments { name, .. } | Part::Call(ToolCall { name, .. }) => {
                let id = new_id("toolu_");
                let block = json!({"type": "tool_use", "id": id, "name": name, "input": {}});
                (Open::Call { id, name: name.clone(), json: String::new() }, block)
            }
            Part::BrokenCall => return,
        };
        let index = self.blocks.len();
        events.typed("content_block_start", json!({"index": index, "content_block": block}));
        self.open = Some(open);
    }

    fn delta(&self, delta: Value, events: &mut Events) {
        events.typed("content_block_delta", json!({"index": self.blocks.len(), "delta": delta}));
    }

    fn close(&mut self, events: &mut Events) {
        let block = match self.open.take() {
            None => return,
            Some(Open::Thinking(text)) => {
                let (shown, hidden) = if self.hides_thinking { ("", &*text) } else { (&*text, "") };
                let signature = history::seal(hidden);
                self.delta(json!({"type": "signature_delta", "signature": signature}), events);
                to_raw_value(
                    &json!({"type": "thinking", "thinking": shown, "signature": signature}),
                )
            }
            Some(Open::Text(text)) => to_raw_value(&json!({"type": "text", "text": text})),
            Some(Open::Call { id, name, json }) => RawValue::from_string(json).and_then(|input| {
                let head = json!({"type": "tool_use", "id": id, "name": name});
                to_raw_value(&Verbatim { head, last: [("input", input)].into() })
            }),
        };
        events.typed("content_block_stop", json!({"index": self.blocks.len()}));
        // A call that the limit cut short has no JSON, and is only ever the last of a stream.
        self.blocks.extend(block);
    }

    fn message(&self) -> Value {
        let (reason, sequence) = self.stop();
        json!({
            "id": self.stamp.id,
            "type": "message",
            "role": "assistant",
            "model": self.stamp.model,
            "content": [],
            "stop_reason": reason,
            "stop_sequence": sequence,
            "usage": self.usage(),
        })
    }

    fn stop(&self) -> (Option<&str>, Option<&str>) {
        match &self.ending {
            None => (None, None),
            Some(Ending::Answered) => (Some("end_turn"), None),
            Some(Ending::Called) => (Some("tool_use"), None),
            Some(Ending::Stopped(sequence)) => (Some("stop_sequence"), Some(sequence)),
            Some(Ending::Limit) => (Some("max_tokens"), None),
            Some(Ending::ContextFull) => (Some("model_context_window_exceeded"), None),
        }
    }

    /// Unlike OpenAI's, these input tokens leave out the cached ones.
    fn usage(&self) -> Value {
        let Usage { prompt, cached, generated, .. } = self.usage;
        json!({
            "input_tokens": prompt.0 - cached.0,
            "cache_creation_input_tokens": 0,
            "cache_read_input_tokens": cached,
            "output_tokens": generated,
        })
    }
}
