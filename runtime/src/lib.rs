//! Runs a model under a plan. An [`Engine`] turns the tokens of a [`Sequence`] into logits. A
//! [`Session`] adds a prompt cache, and on it a [`Generation`] turns a prompt into a reply.

mod allocation;
mod cpu;
mod cuda;
mod decode;
mod engine;
mod error;
mod features;
mod generation;
mod load;
mod loading;
mod model;
mod offload;
mod prompt_cache;
mod ram;
pub mod self_check;
mod sequence;
mod session;
pub mod synthetic;
mod timing;

pub use cuda::{CardId, CardInfo, CardRates, NoCard, cards, cuda_version, kernels_hash};
pub use decode::{
    BlockRow, Decoding, Defaults, Endings, Leniency, Ramp, Sampler, Sampling, TokenMask,
};
pub use engine::{Engine, check_prompt};
pub use error::Error;
pub use features::Features;
pub use generation::{Event, Filled, Finish, Generation, Listener, Reply, Request, Speculation};
pub use load::Hardware;
pub use loading::Progress;
pub use lodger_kernels::Isa;
pub use model::{Commit, Dialect, DiffusionWeights, Expert, MainlineCopy, SIDE_FILES, blank_norm};
pub use offload::{ExpertUse, PROMOTIONS_PER_TOKEN, Policy, Profile, Promotion, Routing};
pub use prompt_cache::{CacheUse, PromptCache};
pub use sequence::Sequence;
pub use session::Session;
pub use timing::{KernelTime, Stage, Timing};
