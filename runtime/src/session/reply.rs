//! What is asked of a session, and what it gives back.

use std::time::Duration;

use lodger_gguf::TokenId;
use lodger_planner::Tokens;
use serde::Serialize;

use crate::{ExpertUse, Sampling, Session, TokenMask};

/// What to generate.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// Everything that comes before the reply, earlier turns included.
    pub prompt: &'a [TokenId],
    /// The places in it where a later prompt is likely to differ, such as the starts of turns,
    /// in order.
    pub turns: &'a [Tokens],
    /// The most tokens to generate.
    pub limit: Tokens,
    /// The tokens that end the reply.
    pub stop: &'a [TokenId],
    /// How to pick them.
    pub sampling: Sampling,
}

/// Whoever a reply is for.
pub trait Listener {
    /// Takes note of a step that `session` has made.
    fn hear(&mut self, event: Event, session: &Session);

    /// The tokens that may come next; `None` for all.
    fn allowed(&mut self) -> Option<&TokenMask> {
        None
    }

    /// Asked before each pass; yes ends the reply. What has been read stays usable.
    fn has_left(&self) -> bool {
        false
    }
}

impl<F: FnMut(Event)> Listener for F {
    fn hear(&mut self, event: Event, _: &Session) {
        self(event);
    }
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
    Token {
        /// Which one.
        token: TokenId,
        /// As [`Reply::experts`], so far.
        experts: ExpertUse,
    },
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
    /// The prompt tokens that did not have to be read again.
    pub cached: Tokens,
    /// Those that were read.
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
