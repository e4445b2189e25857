//! What a buffer is for, and where it lives.

use lodger_gguf::Bytes;

/// A kind of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Memory {
    /// The GPU's.
    #[strum(serialize = "card")]
    Vram,
    /// RAM that is locked, for copies to and from the GPU.
    Pinned,
    /// Ordinary RAM.
    Host,
    /// Pages of the model file: RAM that is used but not allocated.
    Mapped,
}

/// What a buffer is for. A role that crosses PCIe has a buffer on each side.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    /// Weights other than routed experts.
    Weights,
    /// Routed experts, in the file.
    Experts,
    /// A pool of slots of this size, for routed experts on the GPU.
    Slots(Bytes),
    /// The draft layer's own weights, but for routed experts.
    DraftWeights,
    /// The addresses of the draft layer's experts, and then those experts if all the others are in VRAM.
    DraftSlots,
    /// The address of each expert's slot, by layer and expert; zero if it has none.
    SlotTable,
    /// Room for the experts that a prompt brings over for one layer. Layers take two in turn.
    Staging(usize),
    /// A segment of the ring that experts cross PCIe through.
    Ring(usize),
    /// This layer's share of the KV pool: keys and values, position by position.
    Kv(usize),
    /// The key of each pool of this layer's positions, for its indexer.
    Index(usize),
    /// What is kept whatever the context: for each sequence, each layer's [parts](crate::recurrent_parts), as floats.
    Recurrent,
    /// This layer's projections in a tentative pass, kept for a partial commit.
    Record(usize),
    /// The weights that only this layer's masked-block passes read. They may come from a side file.
    #[strum(serialize = "preview_weights")]
    DiffusionWeights(usize),
    /// The position of each sequence's first row in the pass.
    Position,
    /// For each sequence, the cosine and sine of its rows' RoPE angles, and then those of the pools that they finish.
    Angles,
    /// The residual stream. Where there are several, it has the last step's result, which they have yet to take.
    Residual,
    /// Those streams.
    Streams,
    /// What sets each stream's share of that result.
    Gains,
    /// Each row's rows of the n-gram table.
    Ngrams,
    /// The n-gram convolution's weights, tap after tap, which is how the CPU reads them.
    NgramTaps,
    /// The residual after a norm.
    Normed,
    /// The same, quantised.
    NormedBlocks,
    /// Several projections of the normed rows, side by side.
    Projected,
    /// What a mixer reads: rotated queries, or convolved channels and gates.
    Prepared,
    /// Attention's sums over each split of the positions.
    Partials,
    /// An indexer's score for each pool, for some rows.
    Scores,
    /// The pools that each row attends to, in order.
    Picks,
    /// A mixer's result, a dense network's hidden activations, or the normed streams.
    Mixed,
    /// The same, quantised.
    MixedBlocks,
    /// Each row's experts and their weights.
    Choices,
    /// Where each choice stands once they are sorted by expert.
    Places,
    /// The row behind each sorted choice.
    Members,
    /// The run of sorted choices that fell on each expert. On the GPU, a header counts them.
    Groups,
    /// The runs of sorted choices that the GPU computes.
    Tiles,
    /// Counters by which the last block of a kernel knows itself: the router's, and each DeltaNet
    /// query's and key's.
    Tickets,
    /// The experts' hidden activations.
    Hidden,
    /// The same, quantised.
    HiddenBlocks,
    /// Each sorted choice's result, then each row's from the shared expert.
    ExpertOutputs,
    /// Up to [`Workload::logit_rows`](crate::Workload::logit_rows) rows of logits.
    Logits,
    /// The penalties and the sampler's mask.
    #[strum(serialize = "pick_rules")]
    SamplerRules,
    /// The best tokens overall, and then on the GPU those of each part of the vocabulary.
    Shortlist,
}

/// One entry of the allocator's list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Buffer {
    /// What it is for.
    pub role: Role,
    /// Where it lives.
    pub memory: Memory,
    /// Its size.
    pub bytes: Bytes,
}
