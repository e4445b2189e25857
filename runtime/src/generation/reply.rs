//! What is asked of a session, and what it gives back.

use std::time::Duration;

use lodger_gguf::TokenId;
use lodger_model::Tokens;
use serde::Serialize;

use crate::{Decoding, ExpertUse, Logprobs, Sampling, Session, TokenMask};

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
    /// The token that ends its reasoning; `None` if the prompt has ended that already.
    pub think_end: Option<TokenId>,
    /// How to sample tokens.
    pub sampling: Sampling,
    /// Finite amounts to add to these tokens' logits.
    pub bias: &'a [(TokenId, f32)],
    /// Has each token [scored](Listener::scored), beside so many of the likeliest. Diffusion has no
    /// such figures, so drafts take its place.
    pub logprobs: Option<usize>,
    /// How to find the tokens.
    pub decoding: Decoding,
}

/// Whoever a reply is for.
pub trait Listener {
    /// Takes note of a step that `session` has made.
    fn hear(&mut self, event: Event, session: &Session);

    /// The tokens that may come next; `None` for all.
    fn allowed(&mut self) -> Option<&TokenMask> {
        None
    }

    /// Whether what is allowed depends on the tokens so far. Diffusion cannot heed that, so drafts
    /// take its place.
    fn is_constrained(&self) -> bool {
        false
    }

    /// Whether the next token is in text that must be exact, where [default](crate::Defaults)
    /// penalties rest.
    fn is_exact(&self) -> bool {
        false
    }

    /// The figures of the token that it is about to hear of, if the request asks for them.
    fn scored(&mut self, _logprobs: Logprobs) {}

    /// A masked-block pass has filled these rows.
    fn filled(&mut self, _rows: &[Filled]) {}

    /// A pass has verified `draft`, and its first tokens were `accepted`.
    fn verified(&mut self, _draft: &[TokenId], _accepted: Tokens) {}

    /// Asked before each pass; yes ends the reply. What has been run stays usable.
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
    Prefill {
        /// The tokens prefilled so far.
        done: Tokens,
        /// All that have to be.
        total: Tokens,
    },
    /// A token was sampled.
    Token {
        /// Which one.
        token: TokenId,
        /// As [`Reply::experts`], so far.
        experts: ExpertUse,
    },
}

/// A row of a masked block, and the token that it has been given.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Filled {
    /// Its number.
    pub row: usize,
    /// The token.
    pub token: TokenId,
    /// The token's chance.
    pub confidence: f32,
}

/// What a reply did beside one pass for each token.
#[derive(Clone, Copy, Debug, Default)]
pub struct Speculation {
    /// Passes over a block of masked positions.
    pub masked_passes: usize,
    /// The tokens of all drafts.
    pub drafted: Tokens,
    /// Those that passed.
    pub accepted: Tokens,
    /// How much longer than plain tokens the rounds took that did not pay. Only `auto` times that.
    pub lost: Duration,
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
    /// The prompt tokens that the prompt cache had.
    pub cached: Tokens,
    /// Those that had to be run.
    pub prefilled: Tokens,
    /// How often it had to leave the engine, to make room for an earlier reply.
    pub parked: usize,
    /// The time to run them and sample the first token.
    pub prefill_time: Duration,
    /// The time for all later tokens.
    pub decode_time: Duration,
    /// The experts that later tokens used, or the prompt's if there were no later tokens.
    pub experts: ExpertUse,
    /// Its drafts and masked-block passes.
    pub speculation: Speculation,
}

impl Reply {
    /// Prompt tokens prefilled a second.
    pub fn prefill_tps(&self) -> f64 {
        rate(self.prefilled.get(), self.prefill_time)
    }

    /// Tokens a second after the first, which came from the prompt's pass; zero if there were none.
    pub fn decode_tps(&self) -> f64 {
        rate(self.tokens.len().saturating_sub(1), self.decode_time)
    }
}

fn rate(tokens: usize, time: Duration) -> f64 {
    if time.is_zero() { 0.0 } else { tokens as f64 / time.as_secs_f64() }
}
