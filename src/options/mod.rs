//! The option groups that several commands share.

mod backend;
mod decoding;
mod either;
mod engine;
mod given;
mod load;
mod machine;
mod question;
mod range;
mod reply;
mod sampling;
mod token_list;
mod workload;

pub use backend::Backend;
pub use decoding::DecodingArgs;
pub use either::{EitherEngineArgs, with_way_to_convert};
pub use load::LoadArgs;
pub use machine::MachineArgs;
pub use question::{Offer, Question};
pub use reply::ReplyArgs;
pub use sampling::SamplingArgs;
pub use token_list::TokenList;
pub use workload::WorkloadArgs;
