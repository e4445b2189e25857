//! Reads a model's header into a [`Spec`]. Any spec can be planned; one whose every part has an
//! operation also has a [`Network`], which is what lodger's engine runs.

mod blueprint;
pub mod keys;
pub mod limits;
mod shape;
pub mod units;

pub use blueprint::*;
pub use limits::RUNNABLE_TYPES;
pub use shape::{DIFFUSION_TENSORS, Mass, Spec, SpecError, block, layer_and_part};
pub use units::{KvType, Tokens};
