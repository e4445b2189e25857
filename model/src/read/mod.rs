//! The one reading of a header.

mod attention;
mod header;
mod recurrence;
mod refusal;

pub(crate) use header::Header;
pub(crate) use refusal::by_llama_cpp;
