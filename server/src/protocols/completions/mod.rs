//! OpenAI's `/v1/completions`: a text is continued, with no template.

mod columns;

use lodger_chat::{Part, Tokenizer};
use lodger_planner::Tokens;
use serde::Serialize;
use serde_json::json;

use super::envelope::Envelope;
use super::{Entry, Events, Field, Protocol, ResponseStore, logprobs, options, unsupported};
use crate::{Ending, Input, Job, Result, Served, Usage};
use columns::Columns;

/// The protocol's own default.
const USUAL_LIMIT: Tokens = Tokens(16);

pub struct Completion {
    envelope: Envelope,
    /// It starts as the prompt, if that is to be echoed.
    text: String,
    /// The logprobs so far, unless they were streamed, and the characters that they cover.
    scores: Option<(Vec<Entry>, usize)>,
}

impl Protocol for Completion {
    fn read(body: &Field, model: &Served, _: &ResponseStore) -> Result<(Job, Self)> {
        if options::schema(body, body.get("response_format"))?.is_some() {
            let field = body.get("json_schema").or(body.get("response_format"));
            return Err(unsupported::refuse(&field, "only the chat routes take a schema"));
        }
        let input = read_prompt(&body.get("prompt").required()?, &model.prompter.tokenizer)?;
        let text = match (&input, body.get("echo").flag()?) {
            (Input::Text(text), Some(true)) => text.clone(),
            (Input::Tokens(tokens), Some(true)) => {
                let bytes = tokens.iter().flat_map(|&token| model.prompter.tokenizer.bytes(token));
                String::from_utf8_lossy(&Vec::from_iter(bytes.copied())).into_owned()
            }
            _ => String::new(),
        };
        let logprobs = logprobs::of_completion(body)?;
        let mut job = options::job(body, model, input, logprobs)?;
        if options::limit(body)?.is_none() {
            job.limit = job.limit.min(USUAL_LIMIT);
        }
        let envelope = Envelope::new("cmpl-", ["text_completion"; 2], body, model)?;
        Ok((job, Self { envelope, text, scores: logprobs.map(|_| Default::default()) }))
    }

    fn bytes(&self) -> usize {
        self.text.len()
    }

    fn start(&mut self, _: Usage, events: &mut Events) {
        self.envelope.chunk(json!({"text": self.text}), events);
    }

    fn add(&mut self, part: Part, entries: Vec<Entry>, events: &mut Events) {
        if let Part::Answer(text) = part {
            self.text += &text;
            let logprobs = self.scores.as_ref().map(|(_, before)| Columns(&entries, *before));
            self.envelope.chunk(json!({"text": text, "logprobs": logprobs}), events);
            if let Some((all, characters)) = &mut self.scores {
                all.extend(entries.into_iter().filter(|_| events.are_discarded()));
                *characters += text.chars().count();
            }
        }
    }

    fn end(&mut self, ending: Ending, usage: Usage, events: &mut Events) {
        self.envelope.end(json!({"text": ""}), ending, usage, events);
    }

    fn keep_alive(&mut self, events: &mut Events) {
        self.envelope.chunk(json!({"text": ""}), events);
    }

    fn whole(self) -> impl Serialize {
        let logprobs = self.scores.map(|(all, _)| Columns(all, 0));
        self.envelope.whole(json!({"text": self.text}), logprobs)
    }
}

fn read_prompt(prompt: &Field, tokenizer: &Tokenizer) -> Result<Input> {
    if let Some(text) = prompt.value.as_str() {
        return Ok(Input::Text(text.to_owned()));
    }
    let items =
        prompt.items().map_err(|_| prompt.refuse("must be a string or a list of token ids"))?;
    let is_prompt = |item: &Field| item.value.is_string() || item.value.is_array();
    match items.as_slice() {
        [only] if is_prompt(only) => read_prompt(only, tokenizer),
        [first, ..] if is_prompt(first) => {
            Err(prompt.refuse("holds several prompts; send one at a time"))
        }
        _ => items.iter().map(|it| it.token(tokenizer)).collect::<Result<_>>().map(Input::Tokens),
    }
}
