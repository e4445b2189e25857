//! Anthropic's `/v1/messages`.

mod request;

use lodger_chat::{Part, ToolCall};
use serde_json::{Value, json};

pub use request::read_messages;

use super::stamp::{Stamp, new_id};
use super::{Events, Family, Field, Protocol, ResponseStore, history, options};
use crate::Model;
use crate::job::{Ending, Input, Job, Usage};
use crate::refusal::Refusal;

pub struct MessageReply {
    stamp: Stamp,
    /// Whether the reasoning travels in the signature alone.
    hides_thinking: bool,
    /// The blocks that are complete.
    blocks: Vec<Value>,
    /// The reasoning or the answer of the block that is not.
    open: Option<Part>,
    ending: Option<Ending>,
    usage: Usage,
}

impl Protocol for MessageReply {
    fn read(body: &Field, model: &Model, _: &ResponseStore) -> Result<(Job, Self), Refusal> {
        let chat = read_messages(body, model)?;
        body.get("max_tokens").required()?;
        let reply = Self {
            stamp: Stamp::new("msg_", body, model)?,
            hides_thinking: body.get("thinking").get("display").text()? == Some("omitted"),
            blocks: Vec::new(),
            open: None,
            ending: None,
            usage: Usage::default(),
        };
        Ok((options::job(body, model, Input::Chat(chat.into()))?, reply))
    }

    fn start(&mut self, usage: Usage, events: &mut Events) {
        self.usage = usage;
        events.typed("message_start", json!({"message": self.message()}));
    }

    fn add(&mut self, part: Part, events: &mut Events) {
        match (&mut self.open, &part) {
            (Some(Part::Reasoning(all)), Part::Reasoning(more))
            | (Some(Part::Answer(all)), Part::Answer(more)) => {
                all.push_str(more);
            }
            _ => {
                self.close(events);
                self.begin(&part, events);
            }
        }
        match part {
            Part::Reasoning(_) if self.hides_thinking => {}
            Part::Reasoning(text) => {
                self.delta(json!({"type": "thinking_delta", "thinking": text}), events)
            }
            Part::Answer(text) => self.delta(json!({"type": "text_delta", "text": text}), events),
            Part::Call(_) => self.close(events),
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

    fn whole(self) -> Value {
        self.message()
    }
}

impl MessageReply {
    fn begin(&mut self, part: &Part, events: &mut Events) {
        let mut part = part.clone();
        let block = match &mut part {
            Part::Reasoning(_) => json!({"type": "thinking", "thinking": "", "signature": ""}),
            Part::Answer(_) => json!({"type": "text", "text": ""}),
            Part::Call(ToolCall { id, name, .. }) => {
                json!({"type": "tool_use", "id": id.insert(new_id("toolu_")), "name": name, "input": {}})
            }
        };
        events.typed(
            "content_block_start",
            json!({"index": self.blocks.len(), "content_block": block}),
        );
        self.open = Some(part);
    }

    fn delta(&self, delta: Value, events: &mut Events) {
        events.typed("content_block_delta", json!({"index": self.blocks.len(), "delta": delta}));
    }

    fn close(&mut self, events: &mut Events) {
        let block = match self.open.take() {
            None => return,
            Some(Part::Reasoning(text)) => {
                let (shown, hidden) = if self.hides_thinking { ("", &*text) } else { (&*text, "") };
                let signature = history::seal(hidden);
                self.delta(json!({"type": "signature_delta", "signature": signature}), events);
                json!({"type": "thinking", "thinking": shown, "signature": signature})
            }
            Some(Part::Answer(text)) => json!({"type": "text", "text": text}),
            Some(Part::Call(ToolCall { id, name, arguments })) => {
                let input = Value::from(arguments);
                self.delta(
                    json!({"type": "input_json_delta", "partial_json": input.to_string()}),
                    events,
                );
                json!({"type": "tool_use", "id": id, "name": name, "input": input})
            }
        };
        events.typed("content_block_stop", json!({"index": self.blocks.len()}));
        self.blocks.push(block);
    }

    fn message(&self) -> Value {
        let (reason, sequence) = self.stop();
        json!({
            "id": self.stamp.id,
            "type": "message",
            "role": "assistant",
            "model": self.stamp.model,
            "content": self.blocks,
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
