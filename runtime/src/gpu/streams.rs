//! The launches that read and join the residual streams: their gates, n-grams and a draft layer.

use lodger_constants::THREADS;
use lodger_model::{DraftWeights, NgramWeights, StreamGate, Weight};

use super::Gpu;
use super::buffers::Activations;
use super::launchers::{
    Activate, AdvanceRing, ConvolveNgrams, GateNgrams, Matrix, MixStreams, NormStreams, Pair, Ring,
    Streams,
};
use super::products::{Target, project};
use crate::Result;
use crate::device::{Batch, Input, Residual, States};
use crate::offload::{Address, Stream};

/// The rows from the `first` on.
fn streams(gpu: &Gpu, first: usize) -> Streams {
    let (buffers, sizes) = (&gpu.buffers, gpu.model.sizes());
    let count = sizes.stored_streams();
    Streams {
        values: buffers.streams.after::<f32>(first * count * sizes.width),
        update: buffers.residual.after::<f32>(first * sizes.width),
        gains: buffers.gains.after::<f32>(first * count),
        count: sizes.stream_count() as u32,
        width: sizes.width as u32,
    }
}

/// Each stream will then take the whole of the first result.
pub(super) fn clear(gpu: &Gpu, rows: usize) -> Result<()> {
    let (buffers, Some(sizes)) = (&gpu.buffers, gpu.model.sizes().streams) else { return Ok(()) };
    let gains = rows * sizes.count * size_of::<f32>();
    gpu.queue.zero(buffers.gains, gains)?;
    gpu.queue.zero(buffers.streams, gains * gpu.model.sizes().width)
}

fn norm(
    gpu: &Gpu,
    rows: usize,
    streams: Streams,
    weight: Option<Weight>,
    keeps: bool,
    Activations { values, blocks }: Activations,
) -> Result<()> {
    let weight = weight.map_or(Address::NULL, |weight| gpu.weights.address(weight));
    let (epsilon, keeps) = (gpu.model.sizes().epsilon, keeps.into());
    gpu.queue.launch(NormStreams { streams, weight, epsilon, keeps, values, blocks }, [rows, 1, 1])
}

pub(super) fn gate(gpu: &Gpu, input: Residual, weight: Weight, gate: StreamGate) -> Result<()> {
    let (buffers, sizes, rows) = (&gpu.buffers, gpu.model.sizes(), input.rows);
    let (streams, Activations { values, blocks }) = (streams(gpu, input.first), buffers.normed);
    norm(gpu, rows, streams, Some(weight), gate.inject.is_some(), buffers.mixed)?;

    let (inputs, rank) = (Vec::from_iter(gate.inputs()), gate.down.rows);
    let (input, stride) = (buffers.prepared, inputs.iter().map(|it| it.rows).sum());
    project(gpu, rows, &inputs, buffers.mixed, Target::floats(input, stride))?;
    let (stride, scale) = (stride as u32, 1.0 / streams.count as f32);
    let activate =
        Activate { input, stride, width: rank as u32, scale, has_ups: 0, values, blocks };
    gpu.queue.launch(activate, [rows, rank.div_ceil(THREADS), 1])?;
    project(
        gpu,
        rows,
        &[gate.up],
        buffers.normed,
        Target::floats(buffers.projected, gate.up.rows),
    )?;

    let (normed, gates) = (buffers.mixed.values, buffers.projected);
    let injects = gate.inject.map_or(Address::NULL, |_| input.after::<f32>(rank));
    let mix = MixStreams { streams, normed, gates, injects, stride, values, blocks };
    gpu.queue.launch(mix, [rows, sizes.width.div_ceil(THREADS), 1])
}

pub(super) fn add_ngrams(
    gpu: &mut Gpu,
    input: Residual,
    inputs: &[Input],
    w: &NgramWeights,
    layer: usize,
) -> Result<()> {
    let (rows, streams) = (input.rows, streams(gpu, 0));
    norm(gpu, rows, streams, Some(w.query_norm), false, gpu.buffers.mixed)?;
    // The GPU runs the layers before while the host waits for the disk.
    gpu.queue.submit(Stream::Compute)?;
    let table = gpu.ends.ngrams.items()?;
    inputs.iter().try_for_each(|&input| gpu.model.read_ngrams(input, table))?;
    gpu.ends.ngrams.upload(rows * w.key.width)?;

    let (buffers, sizes, channels) = (&gpu.buffers, gpu.model.sizes(), w.key.rows);
    let (update, width) = (gpu.ends.ngrams.vram, w.key.width as u32);
    let table = Streams { update, count: 1, width, ..Streams::default() };
    norm(gpu, rows, table, None, false, buffers.normed)?;
    let stride = channels + sizes.width;
    project(
        gpu,
        rows,
        &[w.key, w.value],
        buffers.normed,
        Target::floats(buffers.projected, stride),
    )?;
    let gate = GateNgrams {
        streams,
        queries: buffers.mixed.values,
        projected: buffers.projected,
        key_norm: gpu.weights.address(w.key_norm),
        convolution_norm: gpu.weights.address(w.convolution_norm),
        epsilon: sizes.epsilon,
    };
    gpu.queue.launch(gate, [rows, sizes.stream_count(), 1])?;
    inputs.iter().try_for_each(|&Input { batch, .. }| {
        let history = ring(gpu, batch, layer, 1, [stride, channels]);
        let convolve = ConvolveNgrams {
            inputs: history,
            taps: Matrix::new(w.convolution, gpu.weights.address(w.convolution), 0),
            dilation: sizes.ngrams.map_or(1, |ngrams| ngrams.longest as u32),
            streams: buffers.streams.after::<f32>(batch.first * channels),
        };
        gpu.queue.launch(convolve, [batch.count, channels.div_ceil(THREADS), 1])?;
        advance(gpu, history)
    })
}

/// The history in one `part` of `layer`'s recurrent state, which the projected rows of `batch` go on with.
pub(super) fn ring(
    gpu: &Gpu,
    batch: Batch,
    layer: usize,
    part: usize,
    [stride, width]: [usize; 2],
) -> Ring {
    let (kept, floats) = gpu.recurrent_part(batch.seat.state, layer, part);
    let fresh = gpu.buffers.projected.after::<f32>(batch.first * stride);
    let [length, rows, stride, width] =
        [floats / width, batch.count, stride, width].map(|it| it as u32);
    Ring { kept, fresh, position: gpu.position(batch), length, rows, stride, width }
}

pub(super) fn advance(gpu: &Gpu, ring: Ring) -> Result<()> {
    let grid = [ring.rows.min(ring.length) as usize, (ring.width as usize).div_ceil(THREADS), 1];
    gpu.queue.launch(AdvanceRing { ring }, grid)
}

/// To the projected rows.
pub(super) fn gather(
    gpu: &Gpu,
    States { state, has_carried, rows, carries }: States,
) -> Result<()> {
    let (carried, width) = gpu.recurrent_part(state, gpu.model.layers().len(), 1);
    let row = |row: usize| gpu.buffers.projected.after::<f32>(row * width);
    let (first, bytes) = (usize::from(has_carried), width * size_of::<f32>());
    if has_carried {
        gpu.queue.copy(row(0), carried, bytes)?;
    }
    let Some((input, last_norm)) = rows else { return Ok(()) };
    let weight = last_norm.gate.is_none().then_some(last_norm.weight);
    let out = Activations { values: row(first), ..gpu.buffers.mixed };
    norm(gpu, input.rows, streams(gpu, input.first), weight, false, out)?;
    if carries { gpu.queue.copy(carried, row(first + input.rows - 1), bytes) } else { Ok(()) }
}

/// From the embeddings in the residual, and the gathered states.
pub(super) fn join(gpu: &Gpu, rows: usize, draft: &DraftWeights) -> Result<()> {
    let (buffers, sizes) = (&gpu.buffers, gpu.model.sizes());
    let pair = Pair {
        embeddings: buffers.residual,
        states: buffers.projected,
        count: sizes.stream_count() as u32,
        width: sizes.width as u32,
        embedding_norm: gpu.weights.address(draft.embedding_norm),
        state_norm: gpu.weights.address(draft.state_norm),
        epsilon: sizes.epsilon,
        values: buffers.mixed.values,
        blocks: buffers.mixed.blocks,
    };
    let pairs = rows * sizes.stream_count();
    gpu.queue.launch(pair, [pairs, 1, 1])?;
    let mut out = buffers.residual;
    if sizes.streams.is_some() {
        gpu.queue.zero(out, rows * sizes.width * size_of::<f32>())?;
        // No share of that matters, but no pass may have set one yet.
        gpu.queue.zero(buffers.gains, pairs * size_of::<f32>())?;
        out = buffers.streams;
    }
    project(gpu, pairs, &[draft.join], buffers.mixed, Target::floats(out, sizes.width))
}
