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
        events.data(self.wrap(Some(choice), usage));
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
                self.wrap(None, Some(self.usage()))
            }
            false => self.wrap(Some(empty), None),
        };
        last["timings"] = timings(usage);
        events.data(last);
        events.done();
    }

    /// The `logprobs` never become a [`Value`], which would take far more RAM.
    pub fn whole<L: Serialize>(&self, choice: Value, logprobs: Option<L>) -> Whole<L> {
        let mut head = self.head(self.objects[0]);
        (head["usage"], head["timings"]) = (self.usage(), timings(self.usage));
        Whole { head, choices: [WholeChoice { head: self.choice(choice), logprobs }] }
    }

    fn wrap(&self, mut choice: Option<Value>, usage: Option<Value>) -> Value {
        if let Some(choice) = &mut choice {
            // Every choice has this key, even if it is null.
            choice["logprobs"] = choice["logprobs"].take();
        }
        let mut chunk = self.head(self.objects[1]);
        chunk["choices"] = choice.map(|it| self.choice(it)).into_iter().collect();
        if let Some(usage) = usage {
            chunk["usage"] = usage;
        }
        chunk
    }

    fn head(&self, object: &str) -> Value {
        let Stamp { id, created, model } = &self.stamp;
        json!({"id": id, "object": object, "created": created, "model": model})
    }

    fn choice(&self, mut fields: Value) -> Value {
        (fields["index"], fields["finish_reason"]) = (0.into(), self.finish_reason.into());
        fields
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
