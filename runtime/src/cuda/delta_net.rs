//! The launches of Gated DeltaNet.

use lodger_kernels::BLOCK_VALUES;
use lodger_planner::blueprint::{DeltaNet, Weight};
use lodger_planner::buffers::padded;

use super::Cuda;
use super::launchers::{Convolve, GatedNorm, Remember, SCAN_ROWS, Scan, THREADS, WARPS};
use super::memory::Address;
use crate::model::Pass;
use crate::{Commit, Error};

pub(super) fn convolve(
    cuda: &Cuda,
    layer: usize,
    weights: &DeltaNet,
    pass: Pass,
) -> Result<(), Error> {
    let (buffers, sizes) = (&cuda.buffers, cuda.model.sizes().delta_net);
    let history = buffers.layers[layer].recurrent.address.after::<f32>(sizes.matrix_values());
    let projected = cuda.recalled.unwrap_or(buffers.projected);
    let convolve = Convolve {
        projected,
        history,
        key_heads: sizes.key_heads as u32,
        value_heads: sizes.value_heads as u32,
        width: sizes.head_width as u32,
        taps: sizes.taps as u32,
        convolution: cuda.weights.address(weights.convolution),
        lookahead: if pass.is_preview() {
            buffers.layers[layer].preview_weights
        } else {
            Address::NULL
        },
        rates: cuda.weights.address(weights.rate),
        rates_are_logarithms: cuda.model.rates_are_logarithms.into(),
        step_biases: cuda.weights.address(weights.step_bias),
        epsilon: cuda.model.delta_net.epsilon,
        remembered: (pass.commits() && cuda.rows == 1).into(),
        prepared: buffers.prepared,
    };
    cuda.queue.launch(
        convolve,
        [cuda.rows, (2 * sizes.key_heads + sizes.value_heads).div_ceil(WARPS), 1],
    )?;
    if !pass.commits() || cuda.rows == 1 {
        return Ok(());
    }
    let remember = Remember {
        projected,
        projected_width: sizes.projected_width() as u32,
        rows: cuda.rows as u32,
        channels: sizes.channels() as u32,
        past: sizes.taps as u32 - 1,
        history,
    };
    cuda.queue.launch(remember, [sizes.channels().div_ceil(THREADS), 1, 1])
}

pub(super) fn scan(cuda: &Cuda, layer: usize, commit: Commit) -> Result<(), Error> {
    let (buffers, sizes) = (&cuda.buffers, cuda.model.sizes().delta_net);
    let scan = Scan {
        prepared: buffers.prepared,
        rows: cuda.rows as u32,
        key_heads: sizes.key_heads as u32,
        value_heads: sizes.value_heads as u32,
        width: sizes.head_width as u32,
        state: buffers.layers[layer].recurrent.address,
        commit: (commit == Commit::Now).into(),
        out: buffers.mixed.values,
    };
    cuda.queue.launch(scan, [sizes.head_width.div_ceil(WARPS * SCAN_ROWS), sizes.value_heads, 1])
}

pub(super) fn gated_norm(cuda: &Cuda, weight: Weight) -> Result<(), Error> {
    let (buffers, sizes) = (&cuda.buffers, cuda.model.sizes().delta_net);
    // The least common multiple of the head's width and a block's, which is a power of two.
    let span = sizes.head_width
        * (BLOCK_VALUES >> sizes.head_width.trailing_zeros().min(BLOCK_VALUES.ilog2()));
    let norm = GatedNorm {
        gates: buffers.projected.after::<f32>(sizes.channels()),
        projected_width: sizes.projected_width() as u32,
        heads: sizes.value_heads as u32,
        width: sizes.head_width as u32,
        span: span as u32,
        weight: cuda.weights.address(weight),
        epsilon: cuda.model.sizes().epsilon,
        values: buffers.mixed.values,
        blocks: buffers.mixed.blocks,
    };
    cuda.queue.launch(norm, [cuda.rows, padded(sizes.output_width()).div_ceil(span), 1])
}
