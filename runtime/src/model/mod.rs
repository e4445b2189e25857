//! The model: its weights in the mapped file, and what the host computes for every device.

mod diffusion;
mod support;

use std::sync::Arc;

use lodger_gguf::{Gguf, TokenId, blocks};
use lodger_kernels::{AttentionHeads, DeltaHeads, Matrix, Mixture};
use lodger_model::{Geometry, KvType, LayerWeights, Network, RopePairs, Stack, Weight};

use crate::Result;

pub(crate) use diffusion::part_starts;
pub use diffusion::{DiffusionWeights, SIDE_FILES};
pub use support::blank_norm;

/// One routed expert of a model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Expert {
    /// Its layer.
    pub layer: usize,
    /// Its number within that layer.
    pub index: usize,
}

/// A file that has been checked to be runnable.
pub(crate) struct MappedModel {
    pub file: Arc<Gguf>,
    pub network: Network,
    pub attention: AttentionHeads,
    pub delta_net: DeltaHeads,
    pub rates_are_logarithms: bool,
    /// The angle that each RoPE pair turns by from one position to the next.
    frequencies: Vec<f64>,
}

impl MappedModel {
    pub fn new(file: Arc<Gguf>, network: Network, kv: KvType) -> Result<Self> {
        support::check(&network, kv)?;
        let Geometry { attention, delta_net, epsilon, rope, scales, .. } = network.geometry;
        Ok(Self {
            rates_are_logarithms: (network.architecture.rates_are_logarithms)(&file)?,
            frequencies: rope.frequencies().collect(),
            attention: AttentionHeads {
                queries: attention.query_heads,
                keys: attention.kv_heads,
                width: attention.head_width,
                gated: attention.is_gated,
                rotated: rope.rotated,
                adjacent_pairs: rope.pairs == RopePairs::Adjacent,
                score_scale: scales.score.unwrap_or((attention.head_width as f32).sqrt().recip()),
                cache: kv.format(),
            },
            delta_net: DeltaHeads {
                keys: delta_net.key_heads,
                values: delta_net.value_heads,
                width: delta_net.head_width,
                taps: delta_net.taps,
                epsilon: network.architecture.l2_epsilon.unwrap_or(epsilon),
            },
            file,
            network,
        })
    }

    pub fn sizes(&self) -> &Geometry {
        &self.network.geometry
    }

    pub fn layers(&self) -> &[LayerWeights] {
        &self.network.layers
    }

    pub fn mixture(&self, layer: usize) -> Mixture {
        let (sizes, experts) = (self.sizes(), &self.layers()[layer].experts);
        Mixture {
            width: sizes.width,
            experts: sizes.experts.count,
            used: sizes.experts.used,
            shared: experts.shared.is_some(),
            shared_gate: experts.shared_gate.is_some(),
            scale: self.layers()[layer].residual.scale,
        }
    }

    /// What the past's score in a masked block of this many `rows` goes by.
    pub fn log_width(&self, rows: usize) -> f32 {
        let trained = self.sizes().masked_block.map_or(rows, |block| block.trained);
        (rows as f64 / trained as f64).ln() as f32
    }

    /// The whole tensor that holds `weight`.
    fn tensor(&self, weight: Weight) -> &[u8] {
        self.file.data(&self.file.tensors()[weight.tensor])
    }

    pub fn bytes(&self, weight: Weight) -> &[u8] {
        &self.tensor(weight)[weight.span()]
    }

    pub fn floats(&self, weight: Weight) -> &[f32] {
        bytemuck::cast_slice(self.bytes(weight))
    }

    pub fn matrix(&self, weight: Weight) -> Matrix<'_> {
        Matrix::new(weight.ty, weight.width, self.bytes(weight))
    }

    pub fn expert_bytes(&self, stack: Stack, expert: usize) -> &[u8] {
        &self.tensor(stack.matrix)[stack.span(expert)]
    }

    /// An expert's gate, up and down matrices.
    pub fn expert_parts(&self, Expert { layer, index }: Expert) -> [&[u8]; 3] {
        self.layers()[layer].experts.routed.parts().map(|stack| self.expert_bytes(stack, index))
    }

    /// Writes each token's embedding, which starts its residual.
    pub fn embed(&self, tokens: &[TokenId], residual: &mut [f32]) -> Result<()> {
        let table = self.network.embedding;
        let row_bytes = table.ty.row_bytes(table.width);
        for (token, row) in tokens.iter().zip(residual.chunks_exact_mut(table.width)) {
            let bytes = &self.bytes(table)[token.index() * row_bytes..][..row_bytes];
            blocks::dequantize(table.ty, bytes, row)?;
            row.iter_mut().for_each(|value| *value *= self.sizes().scales.embedding.unwrap_or(1.0));
        }
        Ok(())
    }

    /// Writes the cosine and sine of each RoPE pair, for `rows` positions from `position`.
    /// Both devices take them from here: in f64 they stay exact at the end of a long context.
    pub fn angles(&self, position: usize, rows: usize, angles: &mut [f32]) {
        for (row, angles) in angles.chunks_exact_mut(self.attention.rotated).take(rows).enumerate()
        {
            for (pair, frequency) in angles.as_chunks_mut().0.iter_mut().zip(&self.frequencies) {
                let (sin, cos) = ((position + row) as f64 * frequency).sin_cos();
                *pair = [cos as f32, sin as f32];
            }
        }
    }
}
