//! How each of OpenAI's routes asks for logprobs, and the entries that it gets.

use std::fmt::Write;
use std::sync::Arc;

use lodger_chat::Tokenizer;
use lodger_runtime::Logprob;
use serde::{Serialize, Serializer};

use super::{Field, unsupported};
use crate::Result;

const MOST_ALTERNATIVES: u32 = 20;
const INCLUDED: &str = "message.output_text.logprobs";

/// A token at one place in a reply.
#[derive(Clone, Serialize)]
pub struct Choice {
    pub token: String,
    pub logprob: f64,
    pub bytes: Vec<u8>,
}

/// The token that was sampled there, and the likeliest, which are spelt only as they are written.
pub struct Entry {
    pub chosen: Choice,
    pub top: Vec<Logprob>,
    pub tokenizer: Arc<Tokenizer>,
}

impl Entry {
    pub fn alternatives(&self) -> impl Iterator<Item = Choice> {
        self.top.iter().map(|it| Choice::new(self.tokenizer.bytes(it.token).to_vec(), it.logprob))
    }

    /// Its RAM in a list, which takes up to twice its length.
    pub fn bytes(&self) -> usize {
        let Choice { token, bytes, .. } = &self.chosen;
        2 * size_of::<Self>() + token.capacity() + bytes.capacity() + size_of_val(&self.top[..])
    }
}

impl Serialize for Entry {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Spelt<'a> {
            #[serde(flatten)]
            chosen: &'a Choice,
            top_logprobs: Vec<Choice>,
        }
        Spelt { chosen: &self.chosen, top_logprobs: self.alternatives().collect() }
            .serialize(serializer)
    }
}

impl Choice {
    pub fn new(bytes: Vec<u8>, logprob: f32) -> Self {
        let token = str::from_utf8(&bytes).map(str::to_owned).unwrap_or_else(|_| {
            let mut spelt = String::from("bytes:");
            bytes.iter().for_each(|byte| _ = write!(spelt, "\\x{byte:02x}"));
            spelt
        });
        Self { token, logprob: logprob.into(), bytes }
    }
}

/// How many alternatives a chat completion wants, if it wants logprobs at all.
pub fn of_chat(body: &Field) -> Result<Option<usize>> {
    refuse_included(body, "set `logprobs` to true")?;
    let (switch, top) = (body.get("logprobs"), body.get("top_logprobs"));
    let (is_on, count) = (*switch.value != 0 && switch.flag()? == Some(true), alternatives(&top)?);
    if !is_on && count > Some(0) {
        return Err(top.refuse("needs `logprobs` to be true"));
    }
    Ok(is_on.then(|| count.unwrap_or(0)))
}

/// The same for a completion of a text.
pub fn of_completion(body: &Field) -> Result<Option<usize>> {
    let remedy = "give the number of alternatives as `logprobs`";
    refuse_included(body, remedy)?;
    unsupported::refuse_unless_blank(&body.get("top_logprobs"), remedy)?;
    let count = body.get("logprobs");
    let count = if *count.value == false { None } else { alternatives(&count)? };
    if count.is_some() && body.get("echo").flag()? == Some(true) {
        let remedy = "the prompt's tokens have no logprobs, so leave out `echo` or `logprobs`";
        return Err(unsupported::refuse(&body.get("echo"), remedy));
    }
    Ok(count)
}

/// The same for a response.
pub fn of_response(body: &Field) -> Result<Option<usize>> {
    unsupported::refuse_unless_blank(&body.get("logprobs"), &format!("`include` {INCLUDED}"))?;
    let count = alternatives(&body.get("top_logprobs"))?.unwrap_or(0);
    Ok((is_included(body)? || count > 0).then_some(count))
}

/// For a protocol that has no place for them.
pub fn refuse(body: &Field) -> Result<()> {
    let remedy = "only OpenAI's routes give logprobs";
    refuse_included(body, remedy)?;
    let refuse = |name| unsupported::refuse_unless_blank(&body.get(name), remedy);
    refuse("logprobs").and(refuse("top_logprobs"))
}

fn alternatives(field: &Field) -> Result<Option<usize>> {
    match field.count() {
        Ok(count) if count <= Some(MOST_ALTERNATIVES) => Ok(count.map(|count| count as usize)),
        _ => Err(field.refuse(format!("must be a whole number from 0 to {MOST_ALTERNATIVES}"))),
    }
}

fn is_included(body: &Field) -> Result<bool> {
    Ok(body.get("include").items()?.iter().any(|extra| extra.value == INCLUDED))
}

fn refuse_included(body: &Field, remedy: &str) -> Result<()> {
    if is_included(body)? { Err(unsupported::refuse(&body.get("include"), remedy)) } else { Ok(()) }
}
