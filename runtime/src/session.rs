//! One conversation's timeline: a whole prompt goes in, and the session decides what to reuse.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use lodger_gguf::TokenId;
use lodger_planner::Tokens;
use serde::Serialize;

use crate::{Engine, Error, ExpertUse, Sampler, Sampling, TokenMask, check_prompt};

/// What to generate.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// Everything that comes before the reply, earlier turns included.
    pub prompt: &'a [TokenId],
    /// The most tokens to generate.
    pub limit: Tokens,
    /// The tokens that end the reply.
    pub stop: &'a [TokenId],
    /// The tokens that may be picked; `None` for all.
    pub allowed: Option<&'a TokenMask>,
    /// How to pick them.
    pub sampling: Sampling,
    /// Setting this, from any thread, ends the reply after the current pass.
    pub interrupt: &'a AtomicBool,
}

/// A step towards a reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// A pass over part of the prompt is about to start.
    Reading {
        /// The tokens read so far.
        done: Tokens,
        /// All that have to be.
        total: Tokens,
    },
    /// A token was picked.
    Token(TokenId),
}

/// Why a reply ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Finish {
    /// The model gave a stop token.
    Stop,
    /// It reached the request's limit.
    Limit,
    /// It filled the context.
    ContextFull,
    /// It was interrupted.
    Interrupted,
}

/// A finished reply, and what it cost.
#[derive(Clone, Debug)]
pub struct Reply {
    /// The generated tokens, with the stop token.
    pub tokens: Vec<TokenId>,
    /// Why there are no more.
    pub finish: Finish,
    /// The prompt tokens that were read; the others were in the state already.
    pub read: Tokens,
    /// The time to read them and pick the first token.
    pub prefill_time: Duration,
    /// The time for all later tokens.
    pub decode_time: Duration,
    /// The experts that later tokens used, or the prompt's if there were no later tokens.
    pub experts: ExpertUse,
}

impl Reply {
    /// Prompt tokens read a second.
    pub fn prefill_tps(&self) -> f64 {
        rate(self.read.get(), self.prefill_time)
    }

    /// Tokens a second after the first, which came from the prompt's pass; zero if there were none.
    pub fn decode_tps(&self) -> f64 {
        rate(self.tokens.len().saturating_sub(1), self.decode_time)
    }
}

fn rate(tokens: usize, time: Duration) -> f64 {
    if time.is_zero() { 0.0 } else { tokens as f64 / time.as_secs_f64() }
}

/// An engine, and the tokens that its state covers.
pub struct Session {
    engine: Engine,
    seen: Vec<TokenId>,
}

impl Session {
    /// Takes over `engine`. Whatever it has read is forgotten at the first reply.
    pub fn new(engine: Engine) -> Self {
        Self { seen: Vec::with_capacity(engine.workload().context.get()), engine }
    }

    /// The engine behind it.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// As [`Engine::take_warnings`].
    pub fn take_warnings(&mut self) -> Vec<String> {
        self.engine.take_warnings()
    }

    /// Generates a reply, and tells `emit` of each step as it happens.
    pub fn reply(&mut self, request: Request, mut emit: impl FnMut(Event)) -> Result<Reply, Error> {
        let started = Instant::now();
        let unread = self.resume(request.prompt)?;
        let mut sampler = Sampler::new(request.sampling, self.engine.vocabulary());
        let most = request.limit.min(self.engine.workload().context);
        let (mut tokens, mut experts) = (Vec::with_capacity(most.get()), ExpertUse::default());
        let mut read = Tokens(0);
        for batch in unread.chunks(self.engine.workload().batch.get()) {
            if !request.interrupt.load(Relaxed) {
                emit(Event::Reading { done: read, total: Tokens(unread.len() as u32) });
                experts += self.feed(batch)?;
                read.0 += batch.len() as u32;
            }
        }

        let mut first_token = None;
        let finish = loop {
            if read.get() < unread.len() || request.interrupt.load(Relaxed) {
                break Finish::Interrupted;
            }
            if tokens.len() == request.limit.get() {
                break Finish::Limit;
            }
            if let Some(&last) = tokens.last() {
                if self.engine.position() == self.engine.workload().context {
                    break Finish::ContextFull;
                }
                if tokens.len() == 1 {
                    experts = ExpertUse::default();
                }
                experts += self.feed(&[last])?;
            }
            let token = self.engine.pick(&mut sampler, request.allowed)?;
            first_token.get_or_insert_with(Instant::now);
            tokens.push(token);
            emit(Event::Token(token));
            if request.stop.contains(&token) {
                break Finish::Stop;
            }
        };
        let first_token = first_token.unwrap_or_else(Instant::now);
        let (prefill_time, decode_time) = (first_token - started, first_token.elapsed());
        Ok(Reply { tokens, finish, read, prefill_time, decode_time, experts })
    }

    /// Keeps as much of the state as `prompt` shares, and returns the rest of the prompt.
    fn resume<'a>(&mut self, prompt: &'a [TokenId]) -> Result<&'a [TokenId], Error> {
        check_prompt(prompt, self.engine.blueprint(), self.engine.workload())?;
        // The last token is always read, since its logits are needed.
        let earlier = &prompt[..prompt.len() - 1];
        let shared =
            self.seen.iter().zip(earlier).take_while(|(seen, given)| seen == given).count();
        let kept = self.engine.rewind(Tokens(shared as u32))?.get();
        self.seen.truncate(kept);
        Ok(&prompt[kept..])
    }

    fn feed(&mut self, tokens: &[TokenId]) -> Result<ExpertUse, Error> {
        let used = self.engine.read(tokens)?;
        self.seen.extend_from_slice(tokens);
        Ok(used)
    }
}
