//! The launches of Gated DeltaNet.

use lodger_buffers::padded;
use lodger_constants::{BLOCK_VALUES, SCAN_ROWS, WARPS, WHOLE_HEAD};
use lodger_model::DeltaNetWeights;

use super::Gpu;
use super::buffers::Activations;
use super::launchers::{Blend, Convolve, DeltaNet, GatedNorm, Remember, Scan, WholeDeltaNet};
use crate::device::{Batch, Pass};
use crate::model::part_starts;
use crate::offload::Address;
use crate::{Commit, Result};

/// From the projected rows to the mixed ones.
pub(super) fn mix(gpu: &Gpu, batch: Batch, layer: usize, weights: &DeltaNetWeights) -> Result<()> {
    let (buffers, sizes) = (&gpu.buffers, gpu.model.sizes().delta_net);
    let net = net(gpu, buffers.projected, batch, layer, weights);
    let record = buffers.layers[layer].record.after::<f32>(batch.first * sizes.projected_width());
    let record = (batch.pass == Pass::Causal(Commit::Later)).then_some(record);
    if can_fuse(gpu, batch) {
        return fused(gpu, net, batch, record.unwrap_or(Address::NULL));
    }
    if let Some(record) = record {
        let bytes = batch.count * sizes.projected_width() * size_of::<f32>();
        gpu.queue.copy(record, net.projected, bytes)?;
    }
    recur(gpu, net, batch, layer)?;
    // The least common multiple of the head's width and a block's, which is a power of two.
    let span = sizes.head_width
        * (BLOCK_VALUES >> sizes.head_width.trailing_zeros().min(BLOCK_VALUES.ilog2()));
    let Activations { values, blocks } = mixed(gpu, batch);
    let grid = [batch.count, padded(sizes.output_width()).div_ceil(span * WARPS), 1];
    gpu.queue.launch(GatedNorm { net, span: span as u32, values, blocks }, grid)
}

/// The record is read in place, since a copy would end a graph.
pub(super) fn replay(
    gpu: &Gpu,
    batch: Batch,
    layer: usize,
    weights: &DeltaNetWeights,
) -> Result<()> {
    let net = net(gpu, gpu.buffers.layers[layer].record, batch, layer, weights);
    if can_fuse(gpu, batch) {
        fused(gpu, net, batch, Address::NULL)
    } else {
        recur(gpu, net, batch, layer)
    }
}

fn net(
    gpu: &Gpu,
    projected: Address,
    batch: Batch,
    layer: usize,
    weights: &DeltaNetWeights,
) -> DeltaNet {
    let ((state, _), sizes) =
        (gpu.recurrent_part(batch.seat.state, layer, 0), gpu.model.sizes().delta_net);
    DeltaNet {
        projected: projected.after::<f32>(batch.first * sizes.projected_width()),
        state,
        history: state.after::<f32>(sizes.state_values()),
        convolution: gpu.weights.address(weights.convolution),
        lookahead: Address::NULL,
        rates: gpu.weights.address(weights.rate),
        step_biases: gpu.weights.address(weights.step_bias),
        norm: gpu.weights.address(weights.norm),
        rows: batch.count as u32,
        keys: sizes.key_heads as u32,
        values: sizes.value_heads as u32,
        width: sizes.head_width as u32,
        taps: sizes.taps as u32,
        rates_are_logarithms: gpu.model.rates_are_logarithms.into(),
        sigmoid_gate: gpu.model.delta_net.sigmoid_gate.into(),
        key_epsilon: gpu.model.delta_net.epsilon,
        norm_epsilon: gpu.model.sizes().epsilon,
    }
}

fn mixed(gpu: &Gpu, batch: Batch) -> Activations {
    gpu.buffers.mixed.after(batch.first * padded(gpu.model.sizes().delta_net.output_width()))
}

fn can_fuse(gpu: &Gpu, batch: Batch) -> bool {
    let sizes = gpu.model.sizes().delta_net;
    !batch.pass.is_masked()
        && batch.count <= WARPS
        && sizes.head_width <= WHOLE_HEAD
        && sizes.head_width.is_multiple_of(BLOCK_VALUES)
        && sizes.value_heads.is_multiple_of(sizes.key_heads)
}

/// Every step in one kernel. It commits, unless it is given a `record` to write.
fn fused(gpu: &Gpu, net: DeltaNet, batch: Batch, record: Address) -> Result<()> {
    // The first ticket is the router's.
    let (tickets, mixed) = (gpu.buffers.tickets.address.after::<u32>(1), mixed(gpu, batch));
    let kernel = WholeDeltaNet { net, record, tickets, values: mixed.values, blocks: mixed.blocks };
    gpu.queue.launch(kernel, [net.values as usize, 1, 1])
}

/// The steps before the gate, one by one.
fn recur(
    gpu: &Gpu,
    mut net: DeltaNet,
    batch @ Batch { pass, count, .. }: Batch,
    layer: usize,
) -> Result<()> {
    let (prepared, out, sizes) =
        (gpu.buffers.prepared, mixed(gpu, batch).values, gpu.model.sizes().delta_net);
    let diffusion_weights = gpu.buffers.layers[layer].diffusion_weights;
    if pass.is_masked() {
        net.lookahead = diffusion_weights;
    }
    let blocks = (2 * sizes.key_heads + sizes.value_heads).div_ceil(WARPS);
    gpu.queue.launch(Convolve { net, prepared }, [count, blocks, 1])?;
    if pass.commits() {
        gpu.queue.launch(Remember { net }, [blocks, 1, 1])?;
    }
    let Pass::Masked { history_decay } = pass else {
        let grid = [sizes.head_width.div_ceil(WARPS * SCAN_ROWS), sizes.value_heads, 1];
        return gpu.queue.launch(Scan { net, prepared, commit: pass.commits().into(), out }, grid);
    };
    let [_, scales, past_biases, past_slopes] =
        part_starts(sizes).map(|start| diffusion_weights.after::<f32>(start));
    let blend = Blend {
        prepared,
        key_heads: net.keys,
        value_heads: net.values,
        width: net.width,
        state: net.state,
        scales,
        past_biases,
        past_slopes,
        log_width: gpu.model.log_width(count),
        decays: history_decay.into(),
        out,
    };
    gpu.queue.launch(blend, [count, sizes.value_heads, 1])
}
