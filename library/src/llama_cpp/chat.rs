//! A llama-server that answers this process alone.

use std::io::{BufRead, BufReader};
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use lodger_chat::Conversation;
use lodger_files::sha256;
use lodger_gguf::TokenId;
use lodger_planner::Tokens;
use lodger_runtime::{Finish, Reply};
use serde_json::{Value, json};

use super::client::{self, TICK};
use super::options::ReplyDefaults;
use super::planned::PlannedServer;
use super::server::Server;
use crate::reply::statistics;
use crate::{Answer, Error, Input, Result, Task, Update};

/// A model that is loaded in a server on the loopback address, behind a key that nobody else has.
pub struct Chat {
    server: Server,
    address: SocketAddr,
    key: String,
}

/// A whole reply of llama-server's.
#[derive(Clone, Debug)]
pub struct ChatAnswer {
    /// What it said. The tokens are there only if it was not streamed.
    pub answer: Answer,
    /// How many tokens it generated.
    pub generated: usize,
}

impl Chat {
    /// Converts the model if need be, and loads it.
    pub fn start(planned: &PlannedServer, replies: &ReplyDefaults) -> Result<Self> {
        let (line, mut secret) = (planned.prepare(replies)?, [0; 32]);
        getrandom::fill(&mut secret).map_err(|why| failed(format!("can get no key: {why}")))?;
        // A port that was chosen beforehand could be taken by another user's server meanwhile.
        let (key, any_port) = (sha256::of([secret]), (Ipv4Addr::LOCALHOST, 0).into());
        let mut server = Server::spawn(planned, line, (any_port, Some(&key)), false)?;
        let address = planned.listener.during(Task::StartingLlamaServer, || server.ready())?;
        Ok(Self { server, address, key })
    }

    /// Continues `input`, until the reply ends or `stop` is set. With someone to `hear` each step,
    /// the reply is streamed. Only without does llama-server give its tokens. A conversation's
    /// tools are not offered.
    pub fn generate(
        &mut self,
        input: Input,
        stop: &'static AtomicBool,
        mut hear: Option<&mut dyn FnMut(Update)>,
    ) -> Result<ChatAnswer> {
        let (route, body) = request(input, hear.is_some());
        let (mut said, mut refusal) = (ChatAnswer::empty(), None);
        let mut exchange = || -> Result<(), ureq::Error> {
            let post = client::agent(stop).post(format!("http://{}{route}", self.address));
            let post = post.header("Authorization", format!("Bearer {}", self.key));
            let reply = post.content_type("application/json").send(body.to_string())?;
            // A reply that is not streamed is one line.
            for line in BufReader::new(reply.into_body().into_reader()).lines() {
                let line = line?;
                match serde_json::from_str::<Value>(line.strip_prefix("data:").unwrap_or(&line)) {
                    Ok(event) if event["error"].is_object() => {
                        refusal = Some(refused(&event["error"]))
                    }
                    Ok(event) => {
                        said.add(&event, &mut |it| hear.iter_mut().for_each(|hear| hear(it)))
                    }
                    Err(_) => {}
                }
            }
            Ok(())
        };
        let outcome = exchange();
        match refusal {
            Some(error) => Err(error),
            None if said.answer.reply.finish != Finish::Interrupted || stop.load(Relaxed) => {
                Ok(said)
            }
            None => Err(self.broken_off(outcome.err())),
        }
    }

    fn broken_off(&mut self, why: Option<ureq::Error>) -> Error {
        // Its sockets close a moment before it has ended.
        for _ in 0..100 {
            if self.server.has_ended() {
                return self.server.failure("in mid-reply");
            }
            thread::sleep(TICK);
        }
        failed(format!(
            "broke its reply off{}",
            why.map(|it| format!(": {it}")).unwrap_or_default()
        ))
    }
}

fn request(input: Input, stream: bool) -> (&'static str, Value) {
    let (route, mut body) = match input {
        Input::Text(text) => ("/completion", json!({"prompt": text})),
        Input::Tokens(tokens) => ("/completion", json!({"prompt": tokens})),
        Input::Conversation(Conversation { messages, tools: _, thinking, template_options }) => {
            let mut options = template_options.clone();
            options.entry("enable_thinking").or_insert(json!(thinking));
            ("/v1/chat/completions", json!({"messages": messages, "chat_template_kwargs": options}))
        }
    };
    for field in ["stream", "return_progress", "timings_per_token"] {
        body[field] = stream.into();
    }
    // A chat's tokens, and why it was cut short, are only in `__verbose`.
    for field in ["verbose", "return_tokens"] {
        body[field] = true.into();
    }
    (route, body)
}

fn failed(what: String) -> Error {
    Error::LlamaServer { message: format!("llama-server {what}"), exit_code: None }
}

fn refused(error: &Value) -> Error {
    match (error["n_prompt_tokens"].as_u64(), error["n_ctx"].as_u64()) {
        (Some(needed), Some(context)) => {
            let (needed, context) = (needed as usize, Tokens(context as u32));
            lodger_runtime::Error::ContextFull { needed, context }.into()
        }
        _ => failed(format!("gave no reply: {}", error["message"].as_str().unwrap_or("no reason"))),
    }
}

impl ChatAnswer {
    /// Its speeds and counts, in a line.
    pub fn statistics(&self) -> String {
        statistics::counts(&self.answer.reply, self.generated)
    }

    /// It counts as interrupted until llama-server has said why it ended.
    fn empty() -> Self {
        let (tokens, cached, prefilled, prefill_time, decode_time, experts, speculation) =
            Default::default();
        let finish = Finish::Interrupted;
        let reply = Reply {
            tokens,
            finish,
            cached,
            prefilled,
            parked: 0,
            prefill_time,
            decode_time,
            experts,
            speculation,
        };
        Self {
            answer: Answer { text: String::new(), reasoning: String::new(), reply },
            generated: 0,
        }
    }

    /// Takes in one event of a stream, or a whole reply, from either route.
    fn add(&mut self, event: &Value, hear: &mut dyn FnMut(Update)) {
        let Answer { text, reasoning, reply } = &mut self.answer;
        let count = |value: &Value| Tokens(value.as_u64().unwrap_or_default() as u32);
        if let Some(progress) = event.get("prompt_progress") {
            let fresh =
                |key| Tokens(count(&progress[key]).0.saturating_sub(count(&progress["cache"]).0));
            hear(Update::Prefill { done: fresh("processed"), total: fresh("total") });
        }
        let choice = &event["choices"][0];
        let message = choice.get("delta").or(choice.get("message")).unwrap_or(event);
        let part = |key| message[key].as_str().filter(|more| !more.is_empty());
        if let Some(more) = part("reasoning_content") {
            reasoning.push_str(more);
            hear(Update::Reasoning(more));
        }
        if let Some(more) = part("content") {
            text.push_str(more);
            hear(Update::Answer(more));
        }
        if let Some(timings) = event.get("timings") {
            let seconds = |key| timings[key].as_f64().unwrap_or_default() / 1e3;
            let time = |key| Duration::try_from_secs_f64(seconds(key)).unwrap_or_default();
            (reply.cached, reply.prefilled) =
                (count(&timings["cache_n"]), count(&timings["prompt_n"]));
            (reply.prefill_time, reply.decode_time) = (time("prompt_ms"), time("predicted_ms"));
            reply.speculation.drafted = count(&timings["draft_n"]);
            reply.speculation.accepted = count(&timings["draft_n_accepted"]);
            self.generated = count(&timings["predicted_n"]).get();
        }
        let last = event.get("__verbose").unwrap_or(event);
        if last["stop"] == true {
            let ids = last["tokens"].as_array().into_iter().flatten();
            reply.tokens = ids.map(|id| TokenId(count(id).0)).collect();
            reply.finish = match last["stop_type"].as_str() {
                Some("limit") if last["truncated"] == true => Finish::ContextFull,
                Some("limit") => Finish::Limit,
                _ => Finish::Stop,
            };
        }
    }
}
