//! What the planning commands print for safetensors and MLX models.

mod plan;
mod sglang;
mod subject;

pub use plan::plan;
pub use sglang::sglang;
pub use subject::{Subject, assumptions, request};
