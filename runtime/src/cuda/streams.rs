//! The launches that read and join the residual streams: their gates, n-grams and a draft layer.

use lodger_constants::THREADS;
use lodger_model::{DraftWeights, NgramWeights, StreamGate, Weight};

use super::Cuda;
use super::buffers::Activations;
use super::launchers::{
    Activate, AdvanceRing, ConvolveNgrams, GateNgrams, Matrix, MixStreams, NormStreams, Pair, Ring,
    Streams,
};
use super::products::{Target, project};
use crate::Result;
use crate::device::{Batch, Input, Residual, States};
use crate::offload::{Address, GpuQueue, Stream};

/// The rows from the `first` on.
fn streams(cuda: &Cuda, first: usize) -> Streams {
    let (buffers, sizes) = (&cuda.buffers, cuda.model.sizes());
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
pub(super) fn clear(cuda: &Cuda, rows: usize) -> Result<()> {
    let (buffers, Some(sizes)) = (&cuda.buffers, cuda.model.sizes().streams) else { return Ok(()) };
    let gains = rows * sizes.count * size_of::<f32>();
    cuda.queue.zero(buffers.gains, gains)?;
    cuda.queue.zero(buffers.streams, gains * cuda.model.sizes().width)
}

fn norm(
    cuda: &Cuda,
    rows: usize,
    streams: Streams,
    weight: Option<Weight>,
    keeps: bool,
    Activations { values, blocks }: Activations,
) -> Result<()> {
    let weight = weight.map_or(Address::NULL, |weight| cuda.weights.address(weight));
    let (epsilon, keeps) = (cuda.model.sizes().epsilon, keeps.into());
    cuda.queue.launch(NormStreams { streams, weight, epsilon, keeps, values, blocks }, [rows, 1, 1])
}

pub(super) fn gate(cuda: &Cuda, input: Residual, weight: Weight, gate: StreamGate) -> Result<()> {
    let (buffers, sizes, rows) = (&cuda.buffers, cuda.model.sizes(), input.rows);
    let (streams, Activations { values, blocks }) = (streams(cuda, input.first), buffers.normed);
    norm(cuda, rows, streams, Some(weight), gate.inject.is_some(), buffers.mixed)?;

    let (inputs, rank) = (Vec::from_iter(gate.inputs()), gate.down.rows);
    let (input, stride) = (buffers.prepared, inputs.iter().map(|it| it.rows).sum());
    project(cuda, rows, &inputs, buffers.mixed, Target::floats(input, stride))?;
    let (stride, scale) = (stride as u32, 1.0 / streams.count as f32);
    let activate =
        Activate { input, stride, width: rank as u32, scale, has_ups: 0, values, blocks };
    cuda.queue.launch(activate, [rows, rank.div_ceil(THREADS), 1])?;
    project(
        cuda,
        rows,
        &[gate.up],
        buffers.normed,
        Target::floats(buffers.projected, gate.up.rows),
    )?;

    let (normed, gates) = (buffers.mixed.values, buffers.projected);
    let injects = gate.inject.map_or(Address::NULL, |_| input.after::<f32>(rank));
    let mix = MixStreams { streams, normed, gates, injects, stride, values, blocks };
    cuda.queue.launch(mix, [rows, sizes.width.div_ceil(THREADS), 1])
}

pub(super) fn add_ngrams(
    cuda: &mut Cuda,
    input: Residual,
    inputs: &[Input],
    w: &NgramWeights,
    layer: usize,
) -> Result<()> {
    let (rows, streams) = (input.rows, streams(cuda, 0));
    norm(cuda, rows, streams, Some(w.query_norm), false, cuda.buffers.mixed)?;
    // The GPU runs the layers before while the host waits for the disk.
    cuda.queue.submit(Stream::Compute)?;
    let table = cuda.ends.ngrams.items()?;
    inputs.iter().try_for_each(|&input| cuda.model.read_ngrams(input, table))?;
    cuda.ends.ngrams.upload(rows * w.key.width)?;

    let (buffers, sizes, channels) = (&cuda.buffers, cuda.model.sizes(), w.key.rows);
    let (update, width) = (cuda.ends.ngrams.vram, w.key.width as u32);
    let table = Streams { update, count: 1, width, ..Streams::default() };
    norm(cuda, rows, table, None, false, buffers.normed)?;
    let stride = channels + sizes.width;
    project(
        cuda,
        rows,
        &[w.key, w.value],
        buffers.normed,
        Target::floats(buffers.projected, stride),
    )?;
    let gate = GateNgrams {
        streams,
        queries: buffers.mixed.values,
        projected: buffers.projected,
        key_norm: cuda.weights.address(w.key_norm),
        convolution_norm: cuda.weights.address(w.convolution_norm),
        epsilon: sizes.epsilon,
    };
    cuda.queue.launch(gate, [rows, sizes.stream_count(), 1])?;
    inputs.iter().try_for_each(|&Input { batch, .. }| {
        let history = ring(cuda, batch, layer, 1, [stride, channels]);
        let convolve = ConvolveNgrams {
            inputs: history,
            taps: Matrix::new(w.convolution, cuda.weights.address(w.convolution), 0),
            dilation: sizes.ngrams.map_or(1, |ngrams| ngrams.longest as u32),
            streams: buffers.streams.after::<f32>(batch.first * channels),
        };
        cuda.queue.launch(convolve, [batch.count, channels.div_ceil(THREADS), 1])?;
        advance(cuda, history)
    })
}

/// The history in one `part` of `layer`'s recurrent state, which the projected rows of `batch` go on with.
pub(super) fn ring(
    cuda: &Cuda,
    batch: Batch,
    layer: usize,
    part: usize,
    [stride, width]: [usize; 2],
) -> Ring {
    let (kept, floats) = cuda.recurrent_part(batch.seat.state, layer, part);
    let fresh = cuda.buffers.projected.after::<f32>(batch.first * stride);
    let [length, rows, stride, width] =
        [floats / width, batch.count, stride, width].map(|it| it as u32);
    Ring { kept, fresh, position: cuda.position(batch), length, rows, stride, width }
}

pub(super) fn advance(cuda: &Cuda, ring: Ring) -> Result<()> {
    let grid = [ring.rows.min(ring.length) as usize, (ring.width as usize).div_ceil(THREADS), 1];
    cuda.queue.launch(AdvanceRing { ring }, grid)
}

/// To the projected rows.
pub(super) fn gather(
    cuda: &Cuda,
    States { state, has_carried, rows, carries }: States,
) -> Result<()> {
    let (carried, width) = cuda.recurrent_part(state, cuda.model.layers().len(), 1);
    let row = |row: usize| cuda.buffers.projected.after::<f32>(row * width);
    let (first, bytes) = (usize::from(has_carried), width * size_of::<f32>());
    if has_carried {
        cuda.queue.copy(row(0), carried, bytes)?;
    }
    let Some((input, last_norm)) = rows else { return Ok(()) };
    let weight = last_norm.gate.is_none().then_some(last_norm.weight);
    let out = Activations { values: row(first), ..cuda.buffers.mixed };
    norm(cuda, input.rows, streams(cuda, input.first), weight, false, out)?;
    if carries { cuda.queue.copy(carried, row(first + input.rows - 1), bytes) } else { Ok(()) }
}

/// From the embeddings in the residual, and the gathered states.
pub(super) fn join(cuda: &Cuda, rows: usize, draft: &DraftWeights) -> Result<()> {
    let (buffers, sizes) = (&cuda.buffers, cuda.model.sizes());
    let pair = Pair {
        embeddings: buffers.residual,
        states: buffers.projected,
        count: sizes.stream_count() as u32,
        width: sizes.width as u32,
        embedding_norm: cuda.weights.address(draft.embedding_norm),
        state_norm: cuda.weights.address(draft.state_norm),
        epsilon: sizes.epsilon,
        values: buffers.mixed.values,
        blocks: buffers.mixed.blocks,
    };
    let pairs = rows * sizes.stream_count();
    cuda.queue.launch(pair, [pairs, 1, 1])?;
    let mut out = buffers.residual;
    if sizes.streams.is_some() {
        cuda.queue.zero(out, rows * sizes.width * size_of::<f32>())?;
        // No share of that matters, but no pass may have set one yet.
        cuda.queue.zero(buffers.gains, pairs * size_of::<f32>())?;
        out = buffers.streams;
    }
    project(cuda, pairs, &[draft.join], buffers.mixed, Target::floats(out, sizes.width))
}
