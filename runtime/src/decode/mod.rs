//! From logits to the next token, and guesses at the ones after it.

mod chances;
mod histogram;
mod logprobs;
mod lookup;
mod mask;
mod penalties;
mod ranking;
mod sampler;
mod scheduler;
mod settings;

pub(crate) use chances::Chances;
pub use chances::Leniency;
pub(crate) use logprobs::Scorer;
pub use logprobs::{Logprob, Logprobs};
pub(crate) use lookup::Match;
pub use mask::TokenMask;
pub use penalties::{BlockRow, Endings};
pub use sampler::Sampler;
pub(crate) use scheduler::{Draft, DraftScheduler};
pub use settings::{Decoding, Defaults, Ramp, Sampling};
