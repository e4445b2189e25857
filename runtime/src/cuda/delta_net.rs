//! The launches of Gated DeltaNet.

use lodger_kernels::BLOCK_VALUES;
use lodger_model::{self, Mixer};
use lodger_planner::buffers::padded;

use super::Cuda;
use super::launchers::{
    Convolve, DeltaNet, GatedNorm, Remember, SCAN_ROWS, Scan, WARPS, WHOLE_HEAD, WholeDeltaNet,
};
use crate::model::Pass;
use crate::offload::Address;
use crate::{Commit, Error};

fn net(cuda: &Cuda, layer: usize) -> Result<DeltaNet, Error> {
    let Mixer::DeltaNet(lodger_model::DeltaNet { convolution, rate, step_bias, norm, .. }) =
        cuda.model.layers()[layer].mixer
    else {
        return Err(Error::Misuse("only a DeltaNet layer has a recurrent state"));
    };
    let (state, sizes) =
        (cuda.buffers.layers[layer].recurrent.address, cuda.model.sizes().delta_net);
    Ok(DeltaNet {
        projected: cuda.recalled.unwrap_or(cuda.buffers.projected),
        state,
        history: state.after::<f32>(sizes.matrix_values()),
        convolution: cuda.weights.address(convolution),
        lookahead: Address::NULL,
        rates: cuda.weights.address(rate),
        step_biases: cuda.weights.address(step_bias),
        norm: cuda.weights.address(norm),
        rows: cuda.rows as u32,
        keys: sizes.key_heads as u32,
        values: sizes.value_heads as u32,
        width: sizes.head_width as u32,
        taps: sizes.taps as u32,
        rates_are_logarithms: cuda.model.rates_are_logarithms.into(),
        key_epsilon: cuda.model.delta_net.epsilon,
        norm_epsilon: cuda.model.sizes().epsilon,
    })
}

/// Takes the current rows through every step in one kernel, or says that it cannot.
pub(super) fn at_once(cuda: &Cuda, layer: usize, commit: Commit) -> Result<bool, Error> {
    let (buffers, sizes) = (&cuda.buffers, cuda.model.sizes().delta_net);
    let suits = sizes.head_width <= WHOLE_HEAD
        && sizes.head_width.is_multiple_of(BLOCK_VALUES)
        && sizes.value_heads.is_multiple_of(sizes.key_heads);
    if !suits || cuda.rows > WARPS {
        return Ok(false);
    }
    let kernel = WholeDeltaNet {
        net: net(cuda, layer)?,
        record: if commit == Commit::Later { buffers.layers[layer].record } else { Address::NULL },
        // The first is the router's.
        tickets: buffers.tickets.address.after::<u32>(1),
        values: buffers.mixed.values,
        blocks: buffers.mixed.blocks,
    };
    cuda.queue.launch(kernel, [sizes.value_heads, 1, 1]).map(|()| true)
}

pub(super) fn convolve(cuda: &Cuda, layer: usize, pass: Pass) -> Result<(), Error> {
    let (mut net, sizes) = (net(cuda, layer)?, cuda.model.sizes().delta_net);
    if pass.is_preview() {
        net.lookahead = cuda.buffers.layers[layer].preview_weights;
    }
    let blocks = (2 * sizes.key_heads + sizes.value_heads).div_ceil(WARPS);
    cuda.queue.launch(Convolve { net, prepared: cuda.buffers.prepared }, [cuda.rows, blocks, 1])?;
    if pass.commits() { cuda.queue.launch(Remember { net }, [blocks, 1, 1]) } else { Ok(()) }
}

pub(super) fn scan(cuda: &Cuda, layer: usize, commit: Commit) -> Result<(), Error> {
    let (buffers, sizes) = (&cuda.buffers, cuda.model.sizes().delta_net);
    let commit = (commit == Commit::Now).into();
    let scan = Scan {
        net: net(cuda, layer)?,
        prepared: buffers.prepared,
        commit,
        out: buffers.mixed.values,
    };
    cuda.queue.launch(scan, [sizes.head_width.div_ceil(WARPS * SCAN_ROWS), sizes.value_heads, 1])
}

pub(super) fn gated_norm(cuda: &Cuda, layer: usize) -> Result<(), Error> {
    let (mixed, sizes) = (cuda.buffers.mixed, cuda.model.sizes().delta_net);
    // The least common multiple of the head's width and a block's, which is a power of two.
    let span = sizes.head_width
        * (BLOCK_VALUES >> sizes.head_width.trailing_zeros().min(BLOCK_VALUES.ilog2()));
    let norm = GatedNorm {
        net: net(cuda, layer)?,
        span: span as u32,
        values: mixed.values,
        blocks: mixed.blocks,
    };
    cuda.queue.launch(norm, [cuda.rows, padded(sizes.output_width()).div_ceil(span * WARPS), 1])
}
