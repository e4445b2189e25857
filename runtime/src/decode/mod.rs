//! From logits to the next token.

mod histogram;
mod mask;
mod ranking;
mod sampler;
mod settings;

pub use mask::TokenMask;
pub use sampler::Sampler;
pub use settings::Sampling;
