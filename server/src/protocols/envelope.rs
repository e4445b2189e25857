//! What OpenAI's two kinds of completion wrap their one choice in.

use serde::Serialize;
use serde_json::{Value, json};

use super::stamp::Stamp;
use super::{Events, Field, timings};
use crate::{Ending, Result, Served, Usage};

pub struct Envelope {
    stamp: Stamp,
    /// What a whole reply is called, and what a chunk is.
    objects: [&'static str; 2],
    streams_usage: bool,
    finish_reason: Option<&'static str>,
    usage: Usage,
}

#[derive(Serialize)]
pub struct Whole<L> {
    #[serde(flatten)]
    head: Value,
    choices: [WholeChoice<L>; 1],
}

#[derive(Serialize)]
struct WholeChoice<L> {
    #[serde(flatten)]
    head: Value,
    logprobs: Option<L>,
}

impl Envelope {
    pub fn new(
        prefix: &str,
        objects: [&'static str; 2],
        body: &Field,
        model: &Served,
    ) -> Result<Self> {
        Ok(Self {
            stamp: Stamp::new(prefix, body, model)?,
            objects,
            streams_usage: body.get("stream_options").get("include_usage").flag()?.unwrap_or(false),
            finish_reason: None,
            usage: Usage::default(),
        })
    }

    pub fn chunk(&self, choice: Value, events: &mut Events) {
        let usage = self.streams_usage.then_some(Value::Null);
        events.data(self.wrap(self.objects[1], Some(choice), usage));
    }

    /// Ends a stream, with an `empty` choice to carry the reason.
    pub fn end(&mut self, empty: Value, ending: Ending, usage: Usage, events: &mut Events) {
        self.usage = usage;
        self.finish_reason = Some(match ending {
            Ending::Answered | Ending::Stopped(_) => "stop",
            Ending::Called => "tool_calls",
            Ending::Limit | Ending::ContextFull => "length",
        });
        let mut last = match self.streams_usage {
            true => {
                self.chunk(empty, events);
                self.wrap(self.objects[1], None, Some(self.usage()))
            }
            false => self.wrap(self.objects[1], Some(empty), None),
        };
        last["timings"] = timings(usage);
        events.data(last);
        events.done();
    }

    /// The `logprobs` never become a [`Value`], which would take ten times their RAM.
    pub fn whole<L: Serialize>(&self, choice: Value, logprobs: Option<L>) -> Whole<L> {
        let mut head = self.wrap(self.objects[0], Some(choice), Some(self.usage()));
        head["timings"] = timings(self.usage);
        let remove = |from: &mut Value, key| from.as_object_mut()?.shift_remove(key);
        let mut choice = remove(&mut head, "choices").unwrap_or_default()[0].take();
        remove(&mut choice, "logprobs");
        Whole { head, choices: [WholeChoice { head: choice, logprobs }] }
    }

    fn wrap(&self, object: &str, mut choice: Option<Value>, usage: Option<Value>) -> Value {
        if let Some(choice) = &mut choice {
            choice["index"] = 0.into();
            choice["logprobs"] = choice["logprobs"].take();
            choice["finish_reason"] = self.finish_reason.into();
        }
        let Stamp { id, created, model } = &self.stamp;
        let mut wrapped = json!({"id": id, "object": object, "created": created, "model": model, "choices": choice.as_slice()});
        if let Some(usage) = usage {
            wrapped["usage"] = usage;
        }
        wrapped
    }

    fn usage(&self) -> Value {
        let Usage { prompt, cached, generated, reasoning, .. } = self.usage;
        json!({
            "prompt_tokens": prompt,
            "completion_tokens": generated,
            "total_tokens": self.usage.total(),
            "prompt_tokens_details": {"cached_tokens": cached},
            "completion_tokens_details": {"reasoning_tokens": reasoning},
        })
    }
}
