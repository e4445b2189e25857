//! Reads a model's header into a [`Spec`], layer by layer. Any spec can be planned; one whose every
//! part has an operation also has a [`Network`], which is what lodger's engine runs.

mod architecture;
pub mod architectures;
mod convert;
pub mod dummy;
mod error;
pub mod keys;
mod layer;
mod network;
mod parts;
mod read;
mod spec;
pub mod units;

pub use architecture::{Architecture, MaskedBlock, Penalties, RopePairs};
pub use convert::MainlineCopy;
pub use error::{Result, SpecError};
pub use layer::{Attention, Cache, Experts, FeedForward, Layer, Mixer, Recurrence, Residual};
pub use network::*;
pub use parts::{DIFFUSION_TENSORS, Mass, Parts, layer_and_part};
pub use spec::Spec;
pub use units::{KvType, Tokens};
