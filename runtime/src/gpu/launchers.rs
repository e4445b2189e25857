//! One typed launcher for each kernel, of every driver. None checks the number of arguments or their
//! types, so tests hold these to the PTX and to the SPIR-V.

use std::alloc::Layout;

use bytemuck::{Pod, Zeroable};
use lodger_model::Weight;

use crate::offload::Address;

/// A matrix as the kernels see it. The default has no rows.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Matrix {
    address: Address,
    format: u32,
    width: u32,
    rows: u32,
    column: u32,
}

impl Matrix {
    /// Its results start at `column` of each row of the output.
    pub fn new(weight: Weight, address: Address, column: usize) -> Self {
        let [width, rows, column] = [weight.width, weight.rows, column].map(|size| size as u32);
        Self { address, format: weight.ty.id(), width, rows, column }
    }

    /// One of a routed expert's, at this `offset` in its slot.
    pub fn in_slot(weight: Weight, offset: usize) -> Self {
        Self::new(weight, Address(offset as u64), 0)
    }

    /// The same where the experts lie in the file, `stride` bytes apart, and their slots count from one.
    /// Only Vulkan's shaders know this form.
    pub fn in_place(weight: Weight, first: Address, stride: usize) -> Self {
        Self::new(weight, first, stride)
    }
}

/// Names and types.
#[cfg(test)]
type Fields = &'static [(&'static str, &'static str)];

macro_rules! structures {
    ($($name:ident { $($field:ident: $type:ident),+ $(,)? })+) => {
        $(
            /// The kernels' structure of this name.
            #[derive(Clone, Copy, Default, Pod, Zeroable)]
            #[repr(C)]
            pub(crate) struct $name {
                $(pub $field: $type,)+
            }
        )+

        #[cfg(test)]
        pub(crate) const STRUCTURES: &[(&str, usize, Fields)] =
            &[$((stringify!($name), size_of::<$name>(), &[$((stringify!($field), stringify!($type))),+])),+];
    };
}

structures! {
    Norm { weight: Address, values: Address, blocks: Address, width: u32, epsilon: f32 }
    Export { source: Address, target: Address, cells: u64 }
    Routing {
        scores: Address, choices: Address, slots: Address, staging: Address, places: Address,
        members: Address, bounds: Address, tiles: Address, verdict: Address,
        missed_members: Address, values: Export, blocks: Export, score_width: u32, rows: u32,
        experts: u32, used: u32, staged_from: u32, slot_bytes: u32,
    }
    DeltaNet {
        projected: Address, state: Address, history: Address, convolution: Address,
        lookahead: Address, rates: Address, step_biases: Address, norm: Address, rows: u32,
        keys: u32, values: u32, width: u32, taps: u32, rates_are_logarithms: u16,
        sigmoid_gate: u16, key_epsilon: f32, norm_epsilon: f32,
    }
    Sparsity { pool: u32, picks: u32 }
    Ring {
        kept: Address, fresh: Address, position: Address, length: u32, rows: u32, stride: u32,
        width: u32,
    }
    Streams { values: Address, update: Address, gains: Address, count: u32, width: u32 }
}

/// The arguments of a kernel, each from the start of a word.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Arguments {
    words: Vec<u64>,
    layouts: &'static [Layout],
}

impl Arguments {
    /// The bytes of each, and its alignment.
    pub fn each(&self) -> impl Iterator<Item = (&[u8], usize)> {
        let mut rest: &[u8] = bytemuck::cast_slice(&self.words);
        self.layouts.iter().filter_map(move |layout| {
            let words = rest.split_off(..layout.size().next_multiple_of(8))?;
            Some((&words[..layout.size()], layout.align()))
        })
    }
}

/// A kernel with all that it is given.
pub(crate) struct Launch {
    pub name: &'static str,
    pub grid: [u32; 3],
    pub arguments: Arguments,
}

/// The parameters of a kernel. Its source says what they mean.
pub(crate) trait Kernel {
    const NAME: &str;

    fn arguments(&self) -> Arguments;
}

fn append<T: Pod>(argument: &T, words: &mut Vec<u64>) {
    let start = words.len();
    words.resize(start + size_of::<T>().div_ceil(8), 0);
    bytemuck::cast_slice_mut(&mut words[start..])[..size_of::<T>()]
        .copy_from_slice(bytemuck::bytes_of(argument));
}

macro_rules! launchers {
    ($($launcher:ident = $name:literal { $($field:ident: $type:ident),+ $(,)? })+) => {
        $(
            pub(crate) struct $launcher {
                $(pub $field: $type,)+
            }

            impl Kernel for $launcher {
                const NAME: &str = $name;

                fn arguments(&self) -> Arguments {
                    let mut words = Vec::with_capacity(0 $(+ size_of::<$type>().div_ceil(8))+);
                    $(append(&self.$field, &mut words);)+
                    Arguments { words, layouts: const { &[$(Layout::new::<$type>()),+] } }
                }
            }
        )+

        #[cfg(test)]
        pub(crate) const SIGNATURES: &[(&str, Fields)] =
            &[$(($name, &[$((stringify!($field), stringify!($type))),+])),+];
    };
}

// A name that ends with `_` starts those of a family of kernels.
launchers! {
    RmsNorm = "rms_norm" { norm: Norm, residual: Address }
    ProjectVector = "project_vector" {
        first: Matrix, second: Matrix, third: Matrix, fourth: Matrix, block_rows: u32,
        values: Address, blocks: Address, out: Address, accumulate: u32, scale: f32,
    }
    OpenExperts = "open_experts" {
        gate: Matrix, up: Matrix, shared_gate: Matrix, shared_up: Matrix, tiles: Address,
        bounds: Address, used: u32, block_rows: u32, values: Address, blocks: Address,
        hidden: Address, hidden_stride: u32,
    }
    CloseExperts = "close_experts" {
        down: Matrix, shared_down: Matrix, tiles: Address, bounds: Address, used: u32,
        block_rows: u32, hidden: Address, hidden_stride: u32, out: Address,
    }
    ProjectBatch = "project_batch_" {
        first: Matrix, second: Matrix, third: Matrix, fourth: Matrix, block_rows: u32, tokens: u32,
        values: Address, blocks: Address, out: Address, out_stride: u32, accumulate: u32, scale: f32,
    }
    ExpertsBatch = "experts_batch_" {
        matrix: Matrix, up: Matrix, shared_matrix: Matrix, shared_up: Matrix, tiles: Address,
        bounds: Address, members: Address, tokens: u32, choices: u32, values: Address,
        blocks: Address, hidden_stride: u32, out: Address, out_blocks: Address,
    }
    Tiles = "tiles_" {
        matrix: Matrix, tiles: Address, bounds: Address, tokens: u32, members: Address,
        values: Address, blocks: Address, input_stride: u32, out: Address, out_blocks: Address,
        out_stride: u32, ending: u32, scale: f32,
    }
    RotateAndCache = "rotate_and_cache" {
        projected: Address, projected_width: u32, query_heads: u32, query_stride: u32,
        kv_heads: u32, width: u32, query_norm: Address, key_norm: Address, epsilon: f32,
        angles: Address, rotated: u32, adjacent_pairs: u32, position: Address, queries: Address,
        cache: Address, format: u32,
    }
    Attend = "attend_over_" {
        queries: Address, query_heads: u32, kv_heads: u32, width: u32, score_scale: f32,
        position: Address, first_row: u32, common_rows: u32, cache: Address, format: u32,
        partials: Address, sparsity: Sparsity, picks: Address,
    }
    AttendPrompt = "attend_mma_" {
        queries: Address, tokens: u32, served: u32, score_scale: f32, position: u32, span: u32,
        cache: Address, format: u32, partials: Address,
    }
    MergeSplits = "merge_splits" {
        partials: Address, splits: u32, span: u32, query_heads: u32, kv_heads: u32, width: u32,
        position: Address, first_row: u32, common_rows: u32, sparsity: Sparsity, gates: Address,
        projected_width: u32, values: Address, blocks: Address,
    }
    PoolKeys = "pool_keys" {
        raw: Ring, pool: u32, norm: Address, epsilon: f32, angles: Address, rotated: u32,
        adjacent_pairs: u32, index: Address, format: u32,
    }
    ScorePools = "score_pools" {
        queries: Address, heads: u32, width: u32, position: Address, first_row: u32, pool: u32,
        index: Address, format: u32, scores: Address, stride: u32,
    }
    PickPools = "pick_pools" {
        scores: Address, stride: u32, position: Address, first_row: u32, sparsity: Sparsity,
        picks: Address,
    }
    AdvanceRing = "advance_ring" { ring: Ring }
    Activate = "activate" {
        input: Address, stride: u32, width: u32, scale: f32, has_ups: u32, values: Address,
        blocks: Address,
    }
    NormStreams = "norm_streams" {
        streams: Streams, weight: Address, epsilon: f32, keeps: u32, values: Address,
        blocks: Address,
    }
    MixStreams = "mix_streams" {
        streams: Streams, normed: Address, gates: Address, injects: Address, stride: u32,
        values: Address, blocks: Address,
    }
    Pair = "pair" {
        embeddings: Address, states: Address, count: u32, width: u32, embedding_norm: Address,
        state_norm: Address, epsilon: f32, values: Address, blocks: Address,
    }
    GateNgrams = "gate_ngrams" {
        streams: Streams, queries: Address, projected: Address, key_norm: Address,
        convolution_norm: Address, epsilon: f32,
    }
    ConvolveNgrams = "convolve_ngrams" { inputs: Ring, taps: Matrix, dilation: u32, streams: Address }
    Convolve = "convolve" { net: DeltaNet, prepared: Address }
    Remember = "remember" { net: DeltaNet }
    Scan = "scan" { net: DeltaNet, prepared: Address, commit: u32, out: Address }
    GatedNorm = "gated_norm" { net: DeltaNet, span: u32, values: Address, blocks: Address }
    WholeDeltaNet = "delta_net" {
        net: DeltaNet, record: Address, tickets: Address, values: Address, blocks: Address,
    }
    Choose = "choose" { routing: Routing }
    Route = "route" { routing: Routing }
    NormAndRoute = "norm_and_route" {
        norm: Norm, residual: Address, router: Matrix, gate: Matrix, routing: Routing,
        ticket: Address,
    }
    Combine = "combine" {
        norm: Norm, choices: Address, places: Address, used: u32, missed: Address,
        missed_results: Address, results: Address, shared_results: Address, shared_gates: Address,
        score_width: u32, scale: f32, residual: Address,
    }
    Blend = "blend" {
        prepared: Address, key_heads: u32, value_heads: u32, width: u32, state: Address,
        scales: Address, past_biases: Address, past_slopes: Address, log_width: f32, decays: u32,
        out: Address,
    }
    Coreset = "coreset" {
        scores: Address, score_width: u32, rows: u32, experts: u32, used: u32, choices: Address,
        top_p: f32,
    }
    Penalize = "penalize" { rules: Address, uses: Address, logits: Address }
    ShortlistSpans = "shortlist_spans" {
        logits: Address, vocabulary: u32, barred: Address, length: u32, ranks: Address,
    }
    Shortlist = "shortlist" { ranks: Address, count: u32, length: u32, out: Address }
}
