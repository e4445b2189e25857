//! What every protocol's request comes down to, and what comes back.

use std::time::Duration;

use lodger_chat::{Conversation, Part, ToolChoice};
use lodger_gguf::TokenId;
use lodger_planner::Tokens;
use lodger_runtime::{Logprobs, Sampling};
use serde_json::Value;

use crate::Refusal;

pub struct Job {
    pub input: Input,
    /// The most tokens to generate.
    pub limit: Tokens,
    pub bounds: Bounds,
    pub sampling: Sampling,
    pub bias: Bias,
    pub reports: Reports,
    /// Texts that end the answer.
    pub stops: Vec<String>,
    pub streamed: bool,
}

/// What else a request says of its reply's length.
#[derive(Clone, Copy)]
pub struct Bounds {
    /// The most tokens of reasoning.
    pub reasoning: Option<Tokens>,
    /// Whether the model is kept from ending the reply.
    pub ignores_end: bool,
}

/// What a request does to single tokens.
#[derive(Debug, Default, PartialEq)]
pub struct Bias {
    /// Added to their logits.
    pub amounts: Vec<(TokenId, f32)>,
    pub banned: Vec<TokenId>,
}

/// What a client is told beside the text.
#[derive(Clone, Copy, Default)]
pub struct Reports {
    /// Each token's probability, and those of so many of the likeliest.
    pub logprobs: Option<usize>,
    /// The timings so far, with every token.
    pub timings: bool,
    /// How far prefill has come.
    pub progress: bool,
}

pub enum Input {
    Chat(Box<Chat>),
    /// Continued as it is. What spells a control token here is that token.
    Text(String),
    Tokens(Vec<TokenId>),
}

#[derive(Default)]
pub struct Chat {
    pub conversation: Conversation,
    /// Further tools that may be called, which the messages themselves describe.
    pub unlisted_tools: Vec<Value>,
    /// The names of the tools whose calls must fit their schemas.
    pub strict_tools: Vec<String>,
    pub tool_choice: ToolChoice,
    pub parallel_calls: bool,
    /// What the answer must be, as a JSON schema.
    pub schema: Option<Value>,
    /// The start of the answer, if the client has written that itself.
    pub opening: String,
    /// The reasoning before that. With no `opening`, it is continued.
    pub opening_reasoning: String,
}

/// A step of a reply. The first is `Started` and the last `Ended`, unless it fails.
#[derive(Debug)]
pub enum Update {
    Started(Usage),
    /// So much of the prompt is cached or prefilled. Only [`Reports::progress`] asks for it.
    Prefilled(Tokens, Usage),
    /// A token, ahead of any parts that it completes. Only the other [`Reports`] ask for it.
    Token(Option<Logprobs>, Usage),
    Part(Part),
    Ended(Ending, Usage),
    Failed(Refusal),
}

impl Update {
    /// The RAM that is free again once it has been received. Its text is kept.
    pub fn bytes_in_transit(&self) -> usize {
        let Self::Token(Some(logprobs), _) = self else { return size_of::<Self>() };
        size_of::<Self>() + size_of_val(&logprobs.top[..])
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Ending {
    Answered,
    /// The model waits for the results of its calls.
    Called,
    /// The answer came to this stop sequence.
    Stopped(String),
    /// The job's limit was reached.
    Limit,
    ContextFull,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Usage {
    pub prompt: Tokens,
    /// The part of the prompt that the prompt cache had.
    pub cached: Tokens,
    pub generated: Tokens,
    /// The part of what was generated that came before the answer.
    pub reasoning: Tokens,
    /// The tokens of all drafts, and those that passed.
    pub drafted: Tokens,
    pub accepted: Tokens,
    /// From the request's turn to its first token, and from there to its last.
    pub prefill_time: Duration,
    pub decode_time: Duration,
}

impl Usage {
    pub fn total(self) -> Tokens {
        Tokens(self.prompt.0 + self.generated.0)
    }
}
