//! OpenAI's `/v1/chat/completions`.

use lodger_chat::{Message, Part, ToolCall};
use serde::Serialize;
use serde_json::{Value, json};

use super::envelope::Envelope;
use super::history::{self, History};
use super::stamp::new_id;
use super::{Entry, Events, Field, Protocol, ResponseStore, logprobs, options, tools, unsupported};
use crate::{Chat, Ending, Input, Job, Result, Served, Usage};

pub struct ChatCompletion {
    envelope: Envelope,
    has_begun: bool,
    reasoning: String,
    answer: String,
    calls: Vec<Value>,
    /// The id of the call that is being written, and how much of its arguments has been sent.
    open_call: Option<(String, usize)>,
    scores: Option<Scores>,
}

/// A choice's `logprobs`.
#[derive(Default, Serialize)]
struct Scores {
    content: Vec<Entry>,
    refusal: (),
    #[serde(skip_serializing_if = "Vec::is_empty")]
    reasoning_content: Vec<Entry>,
}

impl Protocol for ChatCompletion {
    fn read(body: &Field, model: &Served, _: &ResponseStore) -> Result<(Job, Self)> {
        let objects = ["chat.completion", "chat.completion.chunk"];
        let logprobs = logprobs::of_chat(body)?;
        let reply = Self {
            envelope: Envelope::new("chatcmpl-", objects, body, model)?,
            has_begun: false,
            reasoning: String::new(),
            answer: String::new(),
            calls: Vec::new(),
            open_call: None,
            scores: logprobs.map(|_| Scores::default()),
        };
        Ok((
            options::job(body, model, Input::Chat(read_chat(body, model)?.into()), logprobs)?,
            reply,
        ))
    }

    fn start(&mut self, _: Usage, events: &mut Events) {
        self.keep_alive(events);
    }

    fn add(&mut self, part: Part, entries: Vec<Entry>, events: &mut Events) {
        let mut more = Scores::default();
        let delta = match part {
            Part::Reasoning(text) => {
                self.reasoning += &text;
                more.reasoning_content = entries;
                json!({"reasoning_content": text})
            }
            Part::Answer(text) => {
                self.answer += &text;
                more.content = entries;
                json!({"content": text})
            }
            Part::Arguments { name, json } => self.call_delta(&name, &json),
            Part::Call(ToolCall { name, arguments, .. }) => {
                let sent = self.open_call.as_ref().map_or(0, |(_, sent)| *sent);
                let delta = self.call_delta(&name, &arguments.as_str()[sent..]);
                let id = self.open_call.take().map(|(id, _)| id);
                let function = json!({"name": name, "arguments": arguments.as_str()});
                self.calls.push(json!({"id": id, "type": "function", "function": function}));
                delta
            }
            Part::BrokenCall => return,
        };
        let logprobs = self.scores.as_ref().and(Some(&more));
        self.envelope.chunk(json!({"delta": delta, "logprobs": logprobs}), events);
        if let Some(all) = self.scores.as_mut().filter(|_| events.are_discarded()) {
            all.content.append(&mut more.content);
            all.reasoning_content.append(&mut more.reasoning_content);
        }
    }

    fn end(&mut self, ending: Ending, usage: Usage, events: &mut Events) {
        self.envelope.end(json!({"delta": {}}), ending, usage, events);
    }

    fn keep_alive(&mut self, events: &mut Events) {
        let is_first = !std::mem::replace(&mut self.has_begun, true);
        let delta = if is_first { json!({"role": "assistant", "content": ""}) } else { json!({}) };
        self.envelope.chunk(json!({"delta": delta}), events);
    }

    fn whole(self) -> impl Serialize {
        let content =
            Some(self.answer).filter(|answer| !answer.is_empty() || self.calls.is_empty());
        let mut message = json!({"role": "assistant", "content": content, "refusal": null});
        if !self.reasoning.is_empty() {
            message["reasoning_content"] = self.reasoning.into();
        }
        if !self.calls.is_empty() {
            message["tool_calls"] = self.calls.into();
        }
        self.envelope.whole(json!({"message": message}), self.scores)
    }
}

impl ChatCompletion {
    /// Only the first delta of a call has its id and name, as clients join all that they get.
    fn call_delta(&mut self, name: &str, arguments: &str) -> Value {
        let mut call = json!({"index": self.calls.len(), "function": {"arguments": arguments}});
        let (id, sent) = self.open_call.get_or_insert_with(|| (new_id("call_"), 0));
        if *sent == 0 {
            (call["id"], call["type"]) = (id.as_str().into(), "function".into());
            call["function"]["name"] = name.into();
        }
        *sent += arguments.len();
        json!({"tool_calls": [call]})
    }
}

fn read_chat(body: &Field, model: &Served) -> Result<Chat> {
    let mut history = History::default();
    for message in body.get("messages").some_objects()? {
        let (role, content) = (message.get("role"), message.get("content"));
        let place = history.0.len();
        match role.clone().required_text()? {
            "system" | "developer" => history.system(&content)?,
            "user" => history.user(history::text(&content.required()?)?),
            "assistant" => history.0.push(read_assistant(&message)?),
            "tool" | "function" => {
                history.result(&message.get("tool_call_id"), history::text(&content)?)?
            }
            _ => return Err(role.refuse("must be system, developer, user, assistant or tool")),
        }
        if let Some(added) = history.0.get_mut(place) {
            added.set_name(message.get("name").name()?.filter(|name| !name.is_empty()));
        }
    }
    let define = |tool: &Field| {
        let function = tool.get("function").required()?;
        let name = tools::name(function.get("name"))?;
        tools::definition(name, &function, &function.get("parameters"))
    };
    let mut tools = body.get("tools").objects()?.iter().map(define).collect::<Result<_, _>>()?;
    let usually_thinks = model.prompter.thinking;
    let mut chat = Chat {
        tool_choice: tools::choice(&body.get("tool_choice"), &mut tools)?,
        parallel_calls: body.get("parallel_tool_calls").flag()?.unwrap_or(true),
        schema: options::schema(body, body.get("response_format"))?,
        conversation: options::conversation(body, usually_thinks, history.finish(), tools)?,
        ..Chat::default()
    };
    if is_continued(body, &chat)? {
        options::continue_last_message(body, &mut chat)?;
    }
    Ok(chat)
}

/// Whether the last message is to be continued. Unasked it is a finished turn, as at OpenAI.
fn is_continued(body: &Field, chat: &Chat) -> Result<bool> {
    let (asked, new_turn) = (body.get("continue_final_message"), body.get("add_generation_prompt"));
    let (is_open, has_answer) = match chat.conversation.messages.last() {
        Some(Message::Assistant { content, tool_calls, .. }) => {
            (tool_calls.is_empty(), !content.is_empty())
        }
        _ => (false, false),
    };
    let is_asked = match asked.value.as_str() {
        Some("content") => true,
        Some("reasoning_content") if !has_answer => true,
        Some(_) => return Err(asked.refuse("must name the part that the last message ends in")),
        None => asked.flag()? == Some(true),
    };
    let is_continued = is_asked || is_open && new_turn.flag()? == Some(false);
    if is_asked && !is_open {
        Err(asked.refuse("needs a last message from the assistant, without tool calls"))
    } else if is_asked && new_turn.flag()? == Some(true) {
        Err(asked.refuse("contradicts `add_generation_prompt`; leave that out"))
    } else if is_continued && body.get("echo").flag()? == Some(true) {
        Err(unsupported::refuse(&body.get("echo"), "the reply has only what is new"))
    } else {
        Ok(is_continued)
    }
}

fn read_assistant(message: &Field) -> Result<Message> {
    let listed = message.get("tool_calls").objects()?;
    let listed =
        listed.iter().map(|call| history::call(call, "id", &call.get("function").get("arguments")));
    let legacy = Some(message.get("function_call")).filter(|call| !call.is_absent());
    let legacy = legacy.iter().map(|call| history::call(call, "id", &call.get("arguments")));
    let calls = listed.chain(legacy).collect::<Result<_>>()?;
    let reasoning = message.get("reasoning_content").or(message.get("reasoning")).text()?;
    let content = history::text(&message.get("content").or(message.get("refusal")))?;
    Ok(Message::assistant_calling(content, reasoning.unwrap_or_default(), calls))
}
