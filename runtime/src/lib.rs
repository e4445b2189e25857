//! Runs a model under a plan: an [`Engine`] turns tokens into logits, and a [`Session`] turns a
//! prompt into a reply.

mod allocation;
mod cpu;
mod cuda;
mod decode;
mod engine;
mod error;
mod evaluate;
mod loading;
mod model;
mod offload;
mod pass_costs;
mod ram;
pub mod self_check;
mod session;
pub mod synthetic;
mod timing;
mod trial;

pub use cuda::{CardId, CardInfo, CardRates, NoCard, cards, cuda_version, kernels_hash};
pub use decode::{Decoding, Defaults, Endings, Leniency, Ramp, Sampler, Sampling, Slot, TokenMask};
pub use engine::{Engine, Features, Hardware, check_prompt};
pub use error::Error;
pub use evaluate::{Score, evaluate};
pub use loading::Progress;
pub use lodger_kernels::Isa;
pub use model::{Commit, Dialect, Expert, MainlineCopy, PreviewWeights, SIDE_FILES, blank_norm};
pub use offload::{ExpertUse, PROMOTIONS_PER_TOKEN, Policy, Profile, Promotion, Routing};
pub use pass_costs::{PassCost, PassCosts};
pub use session::{
    CacheUse, Drafting, Event, Filled, Finish, Listener, PromptCache, Reply, Request, Session,
};
pub use timing::{KernelTime, Stage, Timing};
pub use trial::{Measurement, Speeds, Trial};
