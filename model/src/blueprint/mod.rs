//! A model as lodger's own forward pass reads it: every size, and which tensor plays which part.

mod binding;
mod geometry;
mod network;
mod unsupported;

use lodger_gguf::{Bytes, Metadata, TensorInfo};

pub use geometry::{
    AttentionSizes, DeltaNetSizes, ExpertSizes, Geometry, PreviewSizes, RopePairs, Scales,
};
pub use network::{
    Attention, DeltaNet, Experts, FeedForward, HeadNorms, Layer, Mixer, Network, Stack, Weight,
};

use crate::keys::Keys;
use crate::shape::{DIFFUSION_TENSORS, is_bundled, layer_and_part};
use crate::{RUNNABLE_TYPES, SpecError};

impl Network {
    /// Reads the sizes from `metadata`, and checks every tensor against them.
    pub fn read(metadata: &Metadata, tensors: &[TensorInfo]) -> Result<Self, SpecError> {
        let keys = Keys::new(metadata)?;
        let table = binding::Table::new(tensors);
        let geometry = Geometry::read(&keys, &table)?;
        unsupported::check(&keys)?;
        let network = binding::bind(&keys, &table, &geometry)?;

        let drafting = network.layers.len()..keys.size("block_count")?;
        let is_for_another_pass = |name| {
            layer_and_part(name).is_some_and(|(layer, part)| {
                drafting.contains(&layer) || DIFFUSION_TENSORS.contains(&part)
            })
        };
        let mut weight_bytes = Bytes::ZERO;
        for (tensor, in_use) in tensors.iter().zip(tensors_in_use(&network, tensors.len())) {
            let TensorInfo { name, ty, .. } = tensor;
            match in_use {
                true if RUNNABLE_TYPES.contains(ty) => weight_bytes += tensor.bytes(),
                true => return Err(SpecError::NoKernel { name: name.clone(), ty: *ty }),
                false if is_for_another_pass(name) || is_bundled(name) => {}
                // A bias or a scale that went unread would give fluent, wrong text.
                false => {
                    return Err(SpecError::Unsupported(format!("the model has a tensor {name}")));
                }
            }
        }
        Ok(Self { weight_bytes, ..network })
    }

    /// The routed experts of all layers.
    pub fn total_experts(&self) -> usize {
        self.layers.len() * self.geometry.experts.count
    }
}

/// Whether the causal pass reads each of the table's `count` entries.
fn tensors_in_use(network: &Network, count: usize) -> Vec<bool> {
    let mut in_use = vec![false; count];
    let routed = network.layers.iter().flat_map(|layer| layer.experts.routed.parts());
    let weights = network.dense().into_iter().chain(routed.map(|stack| stack.matrix));
    for weight in weights.chain([network.embedding]) {
        in_use[weight.tensor] = true;
    }
    in_use
}
