//! The model: its weights in the mapped file, and the forward pass over them.

mod dialect;
mod diffusion;
mod forward;
mod mainline;
mod support;

use std::sync::Arc;

use lodger_gguf::{Gguf, TokenId, blocks};
use lodger_kernels::{AttentionHeads, DeltaHeads, Matrix, Mixture};
use lodger_model::{Geometry, Layer, Network, RopePairs, Stack, Weight};
use lodger_planner::KvType;

pub use dialect::Dialect;
pub(crate) use diffusion::part_starts;
pub use diffusion::{DiffusionWeights, SIDE_FILES};
pub use forward::Commit;
pub(crate) use forward::{
    Device, Pass, Passed, Scored, StatePart, commit_recorded, forward, score,
};
pub use mainline::MainlineCopy;
pub use support::blank_norm;

use crate::Error;

/// Clover fixes this, where its parent architecture takes the RMS norms'.
const CLOVER_L2_EPSILON: f32 = 1e-6;
/// It is fixed too, whatever the file gives as its widest block.
const TRAINED_BLOCK: f64 = 32.0;

/// One routed expert of a model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Expert {
    /// Its layer.
    pub layer: usize,
    /// Its number within that layer.
    pub index: usize,
}

/// A file that has been checked to be runnable.
pub(crate) struct Model {
    pub file: Arc<Gguf>,
    pub blueprint: Network,
    pub attention: AttentionHeads,
    pub delta_net: DeltaHeads,
    pub rates_are_logarithms: bool,
    /// The angle that each RoPE pair turns by from one position to the next.
    frequencies: Vec<f64>,
}

impl Model {
    pub fn new(file: Arc<Gguf>, blueprint: Network, kv: KvType) -> Result<Self, Error> {
        support::check(&blueprint, kv)?;
        let Geometry { attention, delta_net, epsilon, .. } = blueprint.geometry;
        let dialect = Dialect::of(&file)?;
        let frequency = |pair: usize| match attention.turns(pair) {
            true => {
                f64::from(attention.rope_base).powf(-2.0 * pair as f64 / attention.rotated as f64)
            }
            false => 0.0,
        };
        Ok(Self {
            rates_are_logarithms: dialect == Some(Dialect::Preview),
            frequencies: (0..attention.rotated / 2).map(frequency).collect(),
            attention: AttentionHeads {
                queries: attention.query_heads,
                keys: attention.kv_heads,
                width: attention.head_width,
                gated: attention.gated,
                rotated: attention.rotated,
                adjacent_pairs: attention.rope_pairs == RopePairs::Adjacent,
                score_scale: attention.score_scale,
                cache: kv.format(),
            },
            delta_net: DeltaHeads {
                keys: delta_net.key_heads,
                values: delta_net.value_heads,
                width: delta_net.head_width,
                taps: delta_net.taps,
                epsilon: if dialect.is_some() { CLOVER_L2_EPSILON } else { epsilon },
            },
            file,
            blueprint,
        })
    }

    pub fn sizes(&self) -> &Geometry {
        &self.blueprint.geometry
    }

    pub fn layers(&self) -> &[Layer] {
        &self.blueprint.layers
    }

    pub fn mixture(&self, layer: usize) -> Mixture {
        let (sizes, experts) = (self.sizes(), &self.layers()[layer].experts);
        Mixture {
            width: sizes.width,
            experts: sizes.experts.count,
            used: sizes.experts.used,
            shared: experts.shared.is_some(),
            shared_gate: experts.shared_gate.is_some(),
            scale: sizes.scales.residual,
        }
    }

    /// What the past's score in a preview of this many `rows` goes by.
    pub fn log_width(rows: usize) -> f32 {
        (rows as f64 / TRAINED_BLOCK).ln() as f32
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
    pub fn embed(&self, tokens: &[TokenId], residual: &mut [f32]) -> Result<(), Error> {
        let table = self.blueprint.embedding;
        let row_bytes = table.ty.row_bytes(table.width);
        for (token, row) in tokens.iter().zip(residual.chunks_exact_mut(table.width)) {
            blocks::dequantize(
                table.ty,
                &self.bytes(table)[token.index() * row_bytes..][..row_bytes],
                row,
            )?;
            row.iter_mut().for_each(|value| *value *= self.sizes().scales.embedding);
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
