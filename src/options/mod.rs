//! The option groups that several commands share.

mod engine;
mod generation;
mod machine;
mod question;
mod reply;
mod workload;

pub use engine::EngineArgs;
pub use generation::{SamplingArgs, TokenList};
pub use machine::{MachineArgs, parse_threads};
pub use question::Question;
pub use reply::ReplyArgs;
pub use workload::WorkloadArgs;
