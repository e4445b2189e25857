//! The option groups that several commands share.

mod backend;
mod decoding;
mod either;
mod engine;
mod generation;
mod given;
mod load;
mod machine;
mod question;
mod reply;
mod workload;

pub use backend::Backend;
pub use decoding::DecodingArgs;
pub use either::{EitherEngineArgs, with_way_to_convert};
pub use generation::{SamplingArgs, TokenList};
pub use load::LoadArgs;
pub use question::{Offer, Question};
pub use reply::ReplyArgs;
