//! How tokens are sampled, and each model's own preference.

use lodger_gguf::Metadata;
use lodger_model::{Penalties, Tokens, architectures};
use lodger_planner::Decode;

use super::chances::Leniency;
use crate::Result;

/// How the tokens of a reply are found. The width of a pass is the plan's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Decoding {
    /// The way.
    pub method: Decode,
    /// Diffusion fills every row whose token has a greater chance than this.
    pub threshold: f32,
    /// The lossy rule for drafts, in place of the exact one.
    pub leniency: Option<Leniency>,
    /// Whether masked-block passes decay the recurrent state, as the model's first code did and its training did not.
    pub history_decay: bool,
}

impl Decoding {
    /// `method` with its usual settings.
    pub const fn by(method: Decode) -> Self {
        Self { method, threshold: 0.95, leniency: None, history_decay: false }
    }
}

/// A bias that grows with the length of a reply.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ramp {
    /// What it grows to.
    pub bias: f32,
    /// The length up to which it is zero.
    pub start: Tokens,
    /// The tokens that it takes to grow.
    pub window: Tokens,
}

impl Ramp {
    /// This one, with whatever is given in place of its own.
    pub fn with(self, bias: Option<f32>, start: Option<Tokens>, window: Option<Tokens>) -> Self {
        let (start, window) = (start.unwrap_or(self.start), window.unwrap_or(self.window));
        Self { bias: bias.unwrap_or(self.bias), start, window }
    }

    /// For the token at `position` in the reply, which counts from 1.
    pub(super) fn at(self, position: usize) -> f32 {
        let beyond = position.saturating_sub(self.start.get());
        self.bias * (beyond as f32 / self.window.0.max(1) as f32).min(1.0)
    }
}

/// Which penalties and ramps are only the model's defaults. These rest in text that must be exact,
/// such as a tool call or code. What a user or a request names holds everywhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Defaults {
    /// The presence penalty.
    pub presence: bool,
    /// The repeat penalty.
    pub repeat: bool,
    /// The ramp of the stop tokens.
    pub length_ramp: bool,
    /// That of the end of reasoning.
    pub think_ramp: bool,
}

impl Defaults {
    const NONE: Self = Self::all(false);

    const fn all(are: bool) -> Self {
        Self { presence: are, repeat: are, length_ramp: are, think_ramp: are }
    }
}

/// After any bias, penalties apply to tokens that the reply has used. Then come the ramps, the
/// temperature, top-k, top-p and min-p, in that order.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sampling {
    /// Divides the logits. Zero always takes the best token.
    pub temperature: f32,
    /// Keeps only this many of the best tokens; zero keeps all.
    pub top_k: usize,
    /// Keeps the fewest best tokens whose probabilities reach this.
    pub top_p: f32,
    /// Drops tokens less likely than this share of the best one.
    pub min_p: f32,
    /// Subtracted from a logit for each use of its token.
    pub frequency_penalty: f32,
    /// Subtracted once from the logit of a used token.
    pub presence_penalty: f32,
    /// Divides a used token's logit, or multiplies it if it is negative.
    pub repeat_penalty: f32,
    /// Added to the logit of each stop token.
    pub length_ramp: Ramp,
    /// Added to that of the token that ends the reasoning, until it has come.
    pub think_ramp: Ramp,
    /// Makes the draws repeatable; `None` takes a fresh seed.
    pub seed: Option<u64>,
    /// Which of these nobody has named.
    pub defaults: Defaults,
}

impl Sampling {
    /// The best token every time, with no penalties.
    pub const GREEDY: Self = Self {
        temperature: 0.0,
        top_k: 0,
        top_p: 1.0,
        min_p: 0.0,
        frequency_penalty: 0.0,
        presence_penalty: 0.0,
        repeat_penalty: 1.0,
        length_ramp: Ramp { bias: 0.0, start: Tokens(8192), window: Tokens(8192) },
        think_ramp: Ramp { bias: 0.0, start: Tokens(4096), window: Tokens(4096) },
        seed: None,
        defaults: Defaults::NONE,
    };

    /// What the model's authors recommend. Where its file does not say, that is [`Self::GREEDY`].
    pub fn recommended(metadata: &Metadata) -> Result<Self> {
        if let Some(Penalties { presence, repeat, ramp: bias }) =
            architectures::of(metadata).penalties
        {
            let [length_ramp, think_ramp] = [Self::GREEDY.length_ramp, Self::GREEDY.think_ramp]
                .map(|ramp| Ramp { bias, ..ramp });
            return Ok(Self {
                presence_penalty: presence,
                repeat_penalty: repeat,
                length_ramp,
                think_ramp,
                defaults: Defaults::all(true),
                ..Self::GREEDY
            });
        }
        let float = |key: &str, default: f32| -> Result<f32> {
            let value = metadata.float(&format!("general.sampling.{key}"))?;
            Ok(value.filter(|value| value.is_finite() && *value > 0.0).unwrap_or(default))
        };
        let repeat_penalty = float("penalty_repeat", 1.0)?;
        Ok(Self {
            temperature: float("temp", 0.0)?,
            // Some files switch it off with a negative number.
            top_k: metadata.uint("general.sampling.top_k").ok().flatten().unwrap_or(0) as usize,
            top_p: float("top_p", 1.0)?,
            min_p: float("min_p", 0.0)?,
            repeat_penalty,
            defaults: Defaults { repeat: repeat_penalty != 1.0, ..Defaults::NONE },
            ..Self::GREEDY
        })
    }

    /// What holds in text that must be exact.
    pub(super) fn without_defaults(self) -> Self {
        let (Self { defaults, .. }, off) = (self, Self::GREEDY);
        Self {
            presence_penalty: if defaults.presence { off } else { self }.presence_penalty,
            repeat_penalty: if defaults.repeat { off } else { self }.repeat_penalty,
            length_ramp: if defaults.length_ramp { off } else { self }.length_ramp,
            think_ramp: if defaults.think_ramp { off } else { self }.think_ramp,
            ..self
        }
    }

    /// Whether a token's earlier uses count against it.
    pub fn penalises(&self) -> bool {
        (self.frequency_penalty, self.presence_penalty, self.repeat_penalty) != (0.0, 0.0, 1.0)
    }
}
