//! OpenAI's `/v1/responses`.

mod item;
mod request;
mod scores;
mod store;

use std::collections::HashMap;

use lodger_chat::{Part, ToolCall};
use serde::Serialize;
use serde_json::{Value, json};

use super::history::History;
use super::stamp::Stamp;
use super::{Entry, Events, Field, Protocol, logprobs, options, timings};
use crate::memory::size_of_json;
use crate::{Ending, Input, Job, Refusal, Result, Served, Usage};
use item::{Event, Item, Kind};
use request::{Alias, Asked};
use scores::{Scores, Whole, WithScores};

pub use store::ResponseStore;

pub struct ResponseReply {
    /// The response so far, but for the item that is open.
    response: Value,
    open: Option<Item>,
    aliases: HashMap<String, Alias>,
    reasoning: Kind,
    seals_reasoning: bool,
    /// Where to keep it once it has ended, with what came before it.
    keeping: Option<(ResponseStore, History)>,
    scores: Scores,
    sent: usize,
}

impl Protocol for ResponseReply {
    fn read(body: &Field, model: &Served, store: &ResponseStore) -> Result<(Job, Self)> {
        let Asked { chat, history, aliases } = request::read(body, model, store)?;
        let reasoning = body.get("reasoning");
        let summary = reasoning.get("summary").or(reasoning.get("generate_summary"));
        let summary = summary.text()?.filter(|&kind| kind != "none");
        let included = body.get("include").items()?;
        let reply = Self {
            response: blank_response(Stamp::new("resp_", body, model)?, body),
            open: None,
            aliases,
            reasoning: if summary.is_some() { Kind::Summary } else { Kind::Reasoning },
            seals_reasoning: included.iter().any(|it| it.value == "reasoning.encrypted_content"),
            keeping: body.get("store").flag()?.unwrap_or(true).then(|| (store.clone(), history)),
            scores: Scores::new(),
            sent: 0,
        };
        Ok((
            options::job(body, model, Input::Chat(chat.into()), logprobs::of_response(body)?)?,
            reply,
        ))
    }

    fn bytes(&self) -> usize {
        // Once as it is, and once as the text of an event.
        let history = self.keeping.as_ref().map_or(0, |(_, history)| history.bytes());
        2 * size_of_json(&self.response) + history
    }

    fn logprob_copies(part: &Part, streamed: bool) -> usize {
        match part {
            // Four events repeat them, and each is written apart before it joins the others.
            Part::Answer(_) if streamed => 5,
            Part::Answer(_) => 1,
            _ => 0,
        }
    }

    fn start(&mut self, _: Usage, events: &mut Events) {
        self.keep_alive(events);
    }

    fn add(&mut self, part: Part, entries: Vec<Entry>, events: &mut Events) {
        let new = match &part {
            Part::Reasoning(_) => Item::words(self.reasoning, self.seals_reasoning),
            Part::Answer(_) => Item::words(Kind::Answer, false),
            Part::Arguments { name, .. } | Part::Call(ToolCall { name, .. }) => {
                Item::call(name, self.aliases.get(name))
            }
            Part::BrokenCall => return,
        };
        if self.open.as_ref().is_none_or(|open| open.kind != new.kind) {
            self.close("completed", events);
            self.send_for_item(new.opening(), events);
        }
        let (item, is_last) = (self.open.get_or_insert(new), matches!(part, Part::Call(_)));
        let delta = match part {
            Part::Answer(text) if !entries.is_empty() => {
                let (step, mut fields) = item.add(text);
                fields["logprobs"] = json!(entries);
                self.scores.entry(item.id.clone()).or_default().extend(entries);
                Some((step, fields))
            }
            Part::Reasoning(text) | Part::Answer(text) => Some(item.add(text)),
            Part::Arguments { json, .. } => item.add_arguments(json),
            Part::Call(call) => Some(item.end_arguments(call.arguments.as_str())),
            Part::BrokenCall => None,
        };
        self.send_for_item(delta, events);
        if is_last {
            self.close("completed", events);
        }
    }

    fn end(&mut self, ending: Ending, usage: Usage, events: &mut Events) {
        let is_cut = matches!(ending, Ending::Limit | Ending::ContextFull);
        let status = if is_cut { "incomplete" } else { "completed" };
        self.close(status, events);
        self.response["status"] = status.into();
        self.response["incomplete_details"] =
            is_cut.then(|| json!({"reason": "max_output_tokens"})).into();
        self.response["usage"] = json!({
            "input_tokens": usage.prompt,
            "input_tokens_details": {"cached_tokens": usage.cached, "cache_write_tokens": 0},
            "output_tokens": usage.generated,
            "output_tokens_details": {"reasoning_tokens": usage.reasoning},
            "total_tokens": usage.total(),
        });
        self.keep();
        let fields = json!({"response": self.response, "timings": timings(usage)});
        self.send((status.into(), fields), events);
    }

    fn fail(&mut self, refusal: &Refusal, events: &mut Events) {
        self.response["status"] = "failed".into();
        let code = refusal.code.unwrap_or("server_error");
        self.response["error"] = json!({"code": code, "message": refusal.message});
        self.send_response("failed", events);
    }

    fn keep_alive(&mut self, events: &mut Events) {
        if self.sent == 0 {
            self.send_response("created", events);
        }
        self.send_response("in_progress", events);
    }

    fn whole(self) -> impl Serialize {
        Whole(self.response, self.scores)
    }
}

impl ResponseReply {
    fn close(&mut self, status: &str, events: &mut Events) {
        let Some(item) = self.open.take() else { return };
        self.send_for_item(item.closing(status), events);
        if let Some(output) = self.response["output"].as_array_mut() {
            output.push(item.value(status));
        }
    }

    fn keep(&mut self) {
        let Some((store, mut history)) = self.keeping.take() else { return };
        let items = Field::root(&self.response["output"]).items().unwrap_or_default();
        if items.iter().try_for_each(|item| request::read_item(item, &mut history)).is_ok() {
            store.keep(history, &self.response);
        }
    }

    fn send_response(&mut self, step: &str, events: &mut Events) {
        self.send((step.into(), json!({"response": self.response})), events);
    }

    fn send_for_item(&mut self, steps: impl IntoIterator<Item = Event>, events: &mut Events) {
        for (step, mut fields) in steps {
            fields["output_index"] = self.response["output"].as_array().map_or(0, Vec::len).into();
            self.send((step, fields), events);
        }
    }

    fn send(&mut self, (step, mut fields): Event, events: &mut Events) {
        fields["sequence_number"] = self.sent.into();
        self.sent += 1;
        events.typed_as(&format!("response.{step}"), fields, |fields| {
            serde_json::to_string(&WithScores::new(&fields, &self.scores)).unwrap_or_default()
        });
    }
}

/// A response repeats the settings of its request.
fn blank_response(Stamp { id, created, model }: Stamp, body: &Field) -> Value {
    let given = |name: &str, usual: Value| {
        Some(body.value[name].clone()).filter(|it| !it.is_null()).unwrap_or(usual)
    };
    json!({
        "id": id,
        "object": "response",
        "created_at": created,
        "model": model,
        "status": "in_progress",
        "error": null,
        "incomplete_details": null,
        "output": [],
        "usage": null,
        "instructions": body.value["instructions"],
        "max_output_tokens": body.value["max_output_tokens"],
        "metadata": given("metadata", json!({})),
        "parallel_tool_calls": given("parallel_tool_calls", json!(true)),
        "previous_response_id": body.value["previous_response_id"],
        "reasoning": body.value["reasoning"],
        "store": given("store", json!(true)),
        "temperature": body.value["temperature"],
        "text": given("text", json!({"format": {"type": "text"}})),
        "tool_choice": given("tool_choice", json!("auto")),
        "tools": given("tools", json!([])),
        "top_p": body.value["top_p"],
    })
}
