//! Runs a model under a plan. An [`Engine`] turns the tokens of a [`Sequence`] into logits. A
//! [`Session`] adds a prompt cache, and on it [`Generation`]s turn prompts into replies, in shared passes.

mod allocation;
mod cpu;
mod cuda;
mod decode;
mod device;
mod drivers;
mod engine;
mod error;
mod features;
mod forward;
mod generation;
mod gpu;
mod loading;
mod model;
mod offload;
mod prompt_cache;
mod ram;
pub mod self_check;
mod sequence;
mod session;
mod timing;
mod vulkan;

pub use cuda::cuda_version;
pub use decode::{
    BlockRow, Decoding, Defaults, Endings, Leniency, Logprob, Logprobs, Ramp, Sampler, Sampling,
    TokenMask,
};
pub use device::Commit;
pub use drivers::{gpus, kernels_hash};
pub use engine::{Engine, Hardware, Part, Purpose, check_prompt};
pub use error::{Error, Result};
pub use features::Features;
pub use generation::{
    Event, Filled, Finish, Generation, InProgress, Listener, Reply, Request, Speculation,
};
pub use gpu::{GpuId, GpuInfo, GpuKind, GpuRates, NoGpu};
pub use loading::Progress;
pub use lodger_kernels::Isa;
pub use lodger_planner::Api;
pub use model::{DiffusionWeights, Expert, SIDE_FILES, blank_norm};
pub use offload::{ExpertUse, PROMOTIONS_PER_TOKEN, Policy, Profile, Promotion, Routing};
pub use prompt_cache::{CacheUse, DiskCache, PromptCache};
pub use sequence::Sequence;
pub use session::Session;
pub use timing::{KernelTime, Stage, Timing};
