//! A spec as lodger's own forward pass reads it: which tensor plays which part.

pub(crate) mod binding;
mod bound;
mod geometry;
mod unsupported;
mod weights;

pub use bound::{Network, RUNNABLE_TYPES};
pub use geometry::{Geometry, Rope, Scales};
pub use weights::{
    AttentionWeights, DeltaNetWeights, ExpertWeights, HeadNorms, LayerWeights, MixerWeights, Stack,
    SwiGlu, Weight,
};
