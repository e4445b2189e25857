//! The model: its weights in the mapped file, and what the host computes for every device.

mod diffusion;
mod ngrams;
mod support;

use std::iter;
use std::ops::Range;
use std::sync::Arc;

use lodger_buffers::{Workload, index_keys, recurrent_parts};
use lodger_gguf::{Gguf, blocks};
use lodger_kernels::{AttentionHeads, DeltaHeads, Matrix, Mixture, Sparsity};
use lodger_model::{
    DraftWeights, ExpertWeights, Geometry, Indexer, LayerWeights, Network, RopePairs, Stack, Weight,
};

use crate::Result;
use crate::device::{Batch, Input, Seat, StatePart};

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
    pub workload: Workload,
    pub attention: AttentionHeads,
    pub sparsity: Option<Sparsity>,
    pub delta_net: DeltaHeads,
    pub rates_are_logarithms: bool,
    /// The angle that each RoPE pair turns by from one position to the next.
    frequencies: Vec<f64>,
    /// Where in a recurrent state each part of each layer starts, in floats, and then where it ends.
    recurrent_starts: Vec<usize>,
}

impl MappedModel {
    pub fn new(file: Arc<Gguf>, network: Network, workload: Workload) -> Result<Self> {
        let kv = workload.kv;
        support::check(&network, &workload)?;
        let Geometry { attention, delta_net, epsilon, rope, scales, .. } = network.geometry;
        let heads = AttentionHeads {
            queries: attention.query_heads,
            keys: attention.kv_heads,
            width: attention.head_width,
            gated: attention.is_gated,
            rotated: rope.rotated,
            adjacent_pairs: rope.pairs == RopePairs::Adjacent,
            score_scale: scales.score.unwrap_or((attention.head_width as f32).sqrt().recip()),
            cache: kv.format(),
        };
        let sparsity = |sizes: Indexer| {
            let (queries, width, cache) = (sizes.heads, sizes.head_width, Indexer::key_type(kv));
            let heads = AttentionHeads { queries, keys: 0, width, gated: false, cache, ..heads };
            Sparsity { heads, pool: sizes.pool(), picks: sizes.picks() }
        };
        let layers = workload.layers(&network).enumerate();
        let parts = layers.flat_map(|(index, layer)| recurrent_parts(&network, index, layer));
        let ends = parts.scan(0, |end, floats| {
            *end += floats;
            Some(*end)
        });
        let mut model = Self {
            recurrent_starts: iter::once(0).chain(ends).collect(),
            rates_are_logarithms: (network.architecture.rates_are_logarithms)(&file)?,
            frequencies: Vec::new(),
            attention: heads,
            sparsity: attention.indexer.map(sparsity),
            delta_net: DeltaHeads {
                keys: delta_net.key_heads,
                values: delta_net.value_heads,
                width: delta_net.head_width,
                taps: delta_net.taps,
                epsilon: network.architecture.l2_epsilon.unwrap_or(epsilon),
                sigmoid_gate: network.architecture.has_sigmoid_gate,
            },
            file,
            network,
            workload,
        };
        let divisors = model.network.rope_divisors.map_or(&[][..], |weight| model.floats(weight));
        let divisors = divisors.iter().map(|&it| f64::from(it)).chain(iter::repeat(1.0));
        model.frequencies = rope.frequencies().zip(divisors).map(|(it, by)| it / by).collect();
        Ok(model)
    }

    pub fn sizes(&self) -> &Geometry {
        &self.network.geometry
    }

    /// Those of the causal pass.
    pub fn layers(&self) -> &[LayerWeights] {
        &self.network.layers
    }

    /// The draft layer, if it is loaded. It is numbered after those.
    pub fn draft(&self) -> Option<&DraftWeights> {
        self.workload.draft(&self.network)
    }

    /// Whether it has Qwen4's parts or a draft layer, whose kernels other models do without.
    pub fn has_further_parts(&self) -> bool {
        self.sizes().streams.is_some() || self.draft().is_some()
    }

    /// Those of the causal pass, and then the draft layer.
    pub fn loaded_layers(&self) -> impl Iterator<Item = &LayerWeights> + Clone {
        self.workload.layers(&self.network)
    }

    pub fn layer(&self, index: usize) -> &LayerWeights {
        self.loaded_layers().nth(index).expect("only loaded layers are run")
    }

    pub fn experts(&self, layer: usize) -> &ExpertWeights {
        self.layer(layer).experts().expect("only a layer with experts is routed")
    }

    /// Every routed expert of these `layers`.
    pub fn experts_of(&self, layers: Range<usize>) -> impl Iterator<Item = Expert> + use<> {
        let count = self.sizes().experts.count;
        layers.flat_map(move |layer| (0..count).map(move |index| Expert { layer, index }))
    }

    /// The weights that are loaded, but for the routed experts.
    pub fn dense(&self) -> impl Iterator<Item = Weight> {
        let draft = self.draft().into_iter().flat_map(|draft| self.network.dense_of_draft(draft));
        self.network.dense().into_iter().chain(draft)
    }

    /// The floats in one sequence's recurrent state.
    pub fn recurrent_floats(&self) -> usize {
        self.recurrent_starts.last().copied().unwrap_or(0)
    }

    /// Which floats of all the recurrent states are the [parts](recurrent_parts) of `layer`'s in one `state`.
    pub fn recurrent_parts(&self, state: usize, layer: usize) -> [Range<usize>; 2] {
        let start =
            |part| state * self.recurrent_floats() + self.recurrent_starts[2 * layer + part];
        [start(0)..start(1), start(1)..start(2)]
    }

    /// Where the sequence in `seat` has its first position of `layer`'s KV, and its first key of the index.
    pub fn caches(&self, seat: Seat, layer: usize) -> [StatePart; 2] {
        let from = index_keys(self.sizes(), seat.start);
        [StatePart::Kv { layer, from: seat.start }, StatePart::Index { layer, from }]
    }

    /// How many bytes into its buffer `part` starts.
    pub fn offset(&self, part: StatePart) -> usize {
        match part {
            StatePart::Recurrent(state) => state * self.recurrent_floats() * size_of::<f32>(),
            StatePart::Kv { from, .. } => from * self.attention.entry_bytes(),
            StatePart::Index { from, .. } => from * self.index_key_bytes(),
        }
    }

    /// The size of a pool's key; zero without an indexer.
    pub fn index_key_bytes(&self) -> usize {
        self.sparsity.map_or(0, |sizes| sizes.key_bytes())
    }

    /// The indexer, if it has picked pools for a pass that ends at `end`.
    pub fn picking(&self, end: usize) -> Option<Sparsity> {
        self.sparsity.filter(|_| self.sizes().attention.leaves_out(end))
    }

    pub fn mixture(&self, layer: usize) -> Mixture {
        let (sizes, experts) = (self.sizes(), self.experts(layer));
        Mixture {
            width: sizes.width,
            experts: sizes.experts.count,
            used: sizes.experts.used,
            shared: experts.shared.is_some(),
            shared_gate: experts.shared_gate.is_some(),
            scale: self.layer(layer).residual.scale,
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

    /// From the first expert's matrix to the end of the last one's.
    pub fn stack_bytes(&self, stack: Stack) -> &[u8] {
        let last = self.sizes().experts.count.saturating_sub(1);
        &self.tensor(stack.matrix)[stack.span(0).start..stack.span(last).end]
    }

    /// An expert's gate, up and down matrices.
    pub fn expert_parts(&self, Expert { layer, index }: Expert) -> [&[u8]; 3] {
        self.experts(layer).routed.parts().map(|stack| self.expert_bytes(stack, index))
    }

    /// Writes each token's embedding, which starts its residual.
    pub fn embed(&self, table: Weight, inputs: &[Input], residual: &mut [f32]) -> Result<()> {
        let (tokens, row_bytes) =
            (inputs.iter().flat_map(Input::tokens), table.ty.row_bytes(table.width));
        for (token, row) in tokens.zip(residual.chunks_exact_mut(table.width)) {
            let bytes = &self.bytes(table)[token.index() * row_bytes..][..row_bytes];
            blocks::dequantize(table.ty, bytes, row)?;
            row.iter_mut().for_each(|value| *value *= self.sizes().scales.embedding.unwrap_or(1.0));
        }
        Ok(())
    }

    /// The float at which the angles of `batch` start. Those before it leave room for their pools'.
    pub fn first_angle(&self, Batch { first, number, .. }: Batch) -> usize {
        (first + self.sparsity.map_or(0, |it| first / it.pool + number)) * self.attention.rotated
    }

    /// Writes the cosine and sine of each RoPE pair for the rows of `batch`, and then for the start of each
    /// pool that they finish. Says at which float those end.
    /// Both devices take them from here: in f64 they stay exact at the end of a long context.
    pub fn angles(&self, batch: Batch, angles: &mut [f32]) -> usize {
        let (positions, mut end) = (batch.position..batch.end(), self.first_angle(batch));
        let pools = self.sparsity.into_iter().flat_map(|Sparsity { pool, .. }| {
            (positions.start / pool..positions.end / pool).map(move |number| number * pool)
        });
        let gain = f64::from(self.sizes().rope.scaling.gain);
        for (position, angles) in positions
            .clone()
            .chain(pools)
            .zip(angles[end..].chunks_exact_mut(self.attention.rotated))
        {
            for (pair, frequency) in angles.as_chunks_mut().0.iter_mut().zip(&self.frequencies) {
                let (sin, cos) = (position as f64 * frequency).sin_cos();
                *pair = [(gain * cos) as f32, (gain * sin) as f32];
            }
            end += angles.len();
        }
        end
    }
}
