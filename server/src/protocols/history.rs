//! The turns so far, gathered from whatever pieces a protocol has them in.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use lodger_chat::{Arguments, Message, ToolCall};
use serde_json::{Map, Value};

use super::{Field, tools};
use crate::Result;
use crate::memory::ITEM_BYTES;

/// Marks the opaque fields that this server filled.
const SEAL: &str = "lodger.";
const BILLING_HEADER: &str = "x-anthropic-billing-header:";

#[derive(Clone, Default)]
pub struct History(pub Vec<Message>);

impl History {
    pub fn system(&mut self, content: &Field) -> Result<()> {
        let parts = texts(content)?;
        let parts = parts.iter().map(|part| without_billing_header(part));
        let parts: Vec<_> = parts.filter(|part| !part.is_empty()).collect();
        self.0.extend((!parts.is_empty()).then(|| Message::system(parts.join("\n"))));
        Ok(())
    }

    pub fn user(&mut self, text: String) {
        self.0.push(Message::user(text));
    }

    /// Adds to the assistant's turn, which starts here unless it has just spoken.
    pub fn assistant(&mut self, thought: &str, said: &str, call: Option<ToolCall>) {
        if !matches!(self.0.last(), Some(Message::Assistant { .. })) {
            self.0.push(Message::assistant("", ""));
        }
        if let Some(Message::Assistant { content, reasoning, tool_calls, .. }) = self.0.last_mut() {
            for (whole, more) in [(reasoning, thought), (content, said)] {
                whole.extend((!whole.is_empty() && !more.is_empty()).then_some('\n'));
                whole.push_str(more);
            }
            tool_calls.extend(call);
        }
    }

    pub fn result(&mut self, call_id: &Field, content: String) -> Result<()> {
        let call_id = call_id.text()?.map(str::to_owned);
        self.0.push(Message::Tool { content, call_id, name: None });
        Ok(())
    }

    /// The RAM that it takes.
    pub fn bytes(&self) -> usize {
        let of_call = |ToolCall { id, name, arguments }: &ToolCall| {
            2 * ITEM_BYTES
                + id.as_ref().map_or(0, String::len)
                + name.len()
                + arguments.as_str().len()
        };
        let of_message = |message: &Message| match message {
            Message::System { content, .. } | Message::User { content, .. } => content.len(),
            Message::Tool { content, call_id, .. } => {
                content.len() + call_id.as_ref().map_or(0, String::len)
            }
            Message::Assistant { content, reasoning, tool_calls, .. } => {
                content.len() + reasoning.len() + tool_calls.iter().map(of_call).sum::<usize>()
            }
        };
        self.0.iter().map(|message| 2 * ITEM_BYTES + of_message(message)).sum()
    }

    /// A prompt has no ids, so results are put in the order of their calls.
    pub fn finish(mut self) -> Vec<Message> {
        for run in self.0.chunk_by_mut(|_, next| matches!(next, Message::Tool { .. })) {
            let [Message::Assistant { tool_calls, .. }, results @ ..] = run else { continue };
            let places: HashMap<_, _> = tool_calls.iter().map(|call| &call.id).zip(0..).collect();
            results.sort_by_cached_key(|result| match result {
                Message::Tool { call_id: id @ Some(_), .. } => {
                    places.get(id).map_or(usize::MAX, |&place| place)
                }
                _ => usize::MAX,
            });
        }
        self.0
    }
}

/// A string, or a list of parts.
pub fn text(content: &Field) -> Result<String> {
    Ok(texts(content)?.join("\n"))
}

fn texts(content: &Field) -> Result<Vec<String>> {
    match content.value {
        Value::String(text) => Ok(vec![text.clone()]),
        Value::Null | Value::Array(_) => content.items()?.iter().map(part_text).collect(),
        _ => Err(content.refuse("must be a string or a list of parts")),
    }
}

/// What is not text is named in its place. To refuse it would end an agent's conversation for good,
/// since it is sent again with every turn.
pub fn part_text(part: &Field) -> Result<String> {
    if let Some(text) = part.value.as_str() {
        return Ok(text.to_owned());
    }
    let source = part.get("source");
    let kind = part.get("type").required_text()?;
    match (kind, source.value["type"].as_str()) {
        ("text" | "input_text" | "output_text" | "summary_text" | "reasoning_text", _) => {
            part.get("text").required_text().map(str::to_owned)
        }
        ("refusal", _) => part.get("refusal").required_text().map(str::to_owned),
        ("document", Some("text")) => source.get("data").required_text().map(str::to_owned),
        ("document", Some("content")) => text(&source.get("content")),
        ("search_result", _) => text(&part.get("content")),
        _ => Ok(format!("[{kind} left out: this model reads only text]")),
    }
}

/// An earlier call, with its id under that key. Its arguments may be an object, or the JSON of one.
pub fn call(call: &Field, id: &str, arguments: &Field) -> Result<ToolCall> {
    let name = tools::full_name(call)?;
    let arguments = match arguments.value.as_str() {
        Some(json) if json.trim().is_empty() => Map::new().into(),
        // Some model wrote it, and the client cannot put it right.
        Some(json) => Arguments::parse(json)
            .unwrap_or_else(|| Map::from_iter([("arguments".into(), json.into())]).into()),
        None => arguments.object()?.cloned().unwrap_or_default().into(),
    };
    Ok(ToolCall { id: call.get(id).text()?.map(str::to_owned), name, arguments })
}

/// Reasoning, for a field that clients send back unread. It is only encoded.
pub fn seal(reasoning: &str) -> String {
    format!("{SEAL}{}", BASE64_STANDARD.encode(reasoning))
}

/// The reasoning in such a field; none if another server filled it.
pub fn unseal(field: &Field) -> Option<String> {
    let bytes = BASE64_STANDARD.decode(field.value.as_str()?.strip_prefix(SEAL)?).ok()?;
    String::from_utf8(bytes).ok().filter(|reasoning| !reasoning.is_empty())
}

/// Claude Code's header has a checksum that changes with each request, ahead of all else.
fn without_billing_header(text: &str) -> &str {
    let Some(mut rest) = text.trim_start().strip_prefix(BILLING_HEADER) else { return text };
    loop {
        rest = rest.trim_start_matches([' ', ';']);
        let (setting, after) = rest.split_at(rest.find([';', '\n', ' ']).unwrap_or(rest.len()));
        if !setting.contains('=') {
            return rest.trim_start();
        }
        rest = after;
    }
}
