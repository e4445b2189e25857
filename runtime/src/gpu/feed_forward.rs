//! The products of the experts that the GPU computes.
//!
//! Each sorted choice has a row of hidden values and a row of results. The shared expert's follow.

use lodger_buffers::{Streaming, most_tiles, padded};
use lodger_constants::{BATCH_ROWS, BLOCK_VALUES, EXACT_ROWS, VECTOR_ROWS};
use lodger_planner::grid::even_share;

use super::Gpu;
use super::launchers::{CloseExperts, ExpertsBatch, Matrix, OpenExperts};
use super::products::{Ending, Source, Target, Tokens, multiply_tiles, suits_vectors};
use super::weights::Parts;
use crate::Result;
use crate::offload::{Address, Kind};

/// The shared expert and the cached ones. Only the GPU knows how many those are, so blocks are
/// launched for the most that there can be.
pub(super) fn run_held(gpu: &Gpu, rows: usize, layer: usize) -> Result<()> {
    let sizes = gpu.model.sizes();
    let shared = gpu.model.experts(layer).shared.map(|shared| {
        shared.parts().map(|weight| (weight, Matrix::new(weight, gpu.weights.address(weight), 0)))
    });
    if suits_vectors(rows, sizes.width.max(hidden_stride(gpu))) {
        return run_vectors(gpu, gpu.weights.routed(&gpu.model, layer), shared);
    }
    let choices = rows * sizes.experts.used;
    let tiles = most_tiles(choices, sizes.experts.count);
    if rows <= EXACT_ROWS {
        return run_batch(
            gpu,
            rows,
            gpu.weights.routed(&gpu.model, layer),
            shared,
            Kind::Cached,
            tiles,
        );
    }
    if let Some(shared) = shared {
        run_tiles(gpu, rows, shared, Tokens::All, choices)?;
    }
    run_sorted(gpu, rows, layer, Kind::Cached, tiles)
}

/// The experts that were copied for this pass, which make `tiles` tiles.
pub(super) fn run_staged(gpu: &Gpu, rows: usize, layer: usize, tiles: usize) -> Result<()> {
    if rows > EXACT_ROWS {
        return run_sorted(gpu, rows, layer, Kind::Staged, tiles);
    }
    // A grid for the most that there can be is the same in every pass, so its graph lasts.
    let most = Streaming::most_staged(gpu.model.sizes().experts, rows);
    run_batch(gpu, rows, gpu.weights.routed(&gpu.model, layer), None, Kind::Staged, most)
}

/// The routed experts of one `kind`, which make at most `tiles` tiles.
fn run_sorted(gpu: &Gpu, rows: usize, layer: usize, kind: Kind, tiles: usize) -> Result<()> {
    let tokens = Tokens::Sorted { bounds: kind.start(gpu.buffers.groups), tiles };
    run_tiles(gpu, rows, gpu.weights.routed(&gpu.model, layer), tokens, 0)
}

fn matrices(parts: Parts) -> [Matrix; 3] {
    parts.map(|(_, matrix)| matrix)
}

fn hidden_stride(gpu: &Gpu) -> usize {
    let sizes = gpu.model.sizes().experts;
    padded(sizes.width.max(sizes.shared_width))
}

fn run_tiles(gpu: &Gpu, rows: usize, parts: Parts, tokens: Tokens, first_row: usize) -> Result<()> {
    let (buffers, width, stride) = (&gpu.buffers, gpu.model.sizes().width, hidden_stride(gpu));
    let members = if matches!(tokens, Tokens::All) { Address::NULL } else { buffers.members };
    let normed = Source { rows: buffers.normed, stride: padded(width), members };
    let between = buffers.hidden.after(first_row * stride);
    let hidden = |ending| Target { rows: between, stride, ending, scale: 1.0 };
    let results = Target::floats(buffers.expert_outputs.after::<f32>(first_row * width), width);
    let steps = [
        (normed, hidden(Ending::Replace)),
        (normed, hidden(Ending::Activate)),
        (Source { rows: between, stride, members: Address::NULL }, results),
    ];
    parts.into_iter().zip(steps).try_for_each(|((weight, matrix), (source, target))| {
        multiply_tiles(gpu, rows, weight, matrix, tokens, source, target)
    })
}

/// No expert has more than one tile, since a token chooses it once at most.
fn run_batch(
    gpu: &Gpu,
    rows: usize,
    routed: Parts,
    shared: Option<Parts>,
    kind: Kind,
    tiles: usize,
) -> Result<()> {
    let (buffers, sizes, stride) = (&gpu.buffers, gpu.model.sizes(), hidden_stride(gpu));
    let experts = tiles + usize::from(shared.is_some());
    let [gate, up, down] = matrices(routed);
    let [shared_gate, shared_up, shared_down] = shared.map(matrices).unwrap_or_default();
    let open = ExpertsBatch {
        matrix: gate,
        up,
        shared_matrix: shared_gate,
        shared_up,
        tiles: buffers.tiles,
        bounds: kind.start(buffers.groups),
        members: buffers.members,
        tokens: rows as u32,
        choices: (rows * sizes.experts.used) as u32,
        values: buffers.normed.values,
        blocks: buffers.normed.blocks,
        hidden_stride: stride as u32,
        out: buffers.hidden.values,
        out_blocks: buffers.hidden.blocks,
    };
    let close = ExpertsBatch {
        matrix: down,
        shared_matrix: shared_down,
        values: buffers.hidden.values,
        blocks: buffers.hidden.blocks,
        out: buffers.expert_outputs,
        out_blocks: Address::NULL,
        ..open
    };
    let [_, opens, closes] = gpu.abilities.batches;
    gpu.queue.launch_as(opens, open, [stride / BLOCK_VALUES, experts, 1])?;
    gpu.queue.launch_as(closes, close, [sizes.width.div_ceil(BATCH_ROWS), experts, 1])
}

fn run_vectors(gpu: &Gpu, routed: Parts, shared: Option<Parts>) -> Result<()> {
    let (buffers, sizes, stride) = (&gpu.buffers, gpu.model.sizes(), hidden_stride(gpu));
    let experts = sizes.experts.used + usize::from(shared.is_some());
    let [gate, up, down] = matrices(routed);
    let [shared_gate, shared_up, shared_down] = shared.map(matrices).unwrap_or_default();
    let (bounds, used) = (Kind::Cached.start(buffers.groups), sizes.experts.used as u32);
    let share = |matrices: usize, rows: usize| {
        even_share(gpu.abilities.multiprocessors, 1, VECTOR_ROWS, |share| {
            matrices * rows.div_ceil(share)
        })
    };
    let block_rows = share(2 * experts, stride);
    let open = OpenExperts {
        gate,
        up,
        shared_gate,
        shared_up,
        tiles: buffers.tiles,
        bounds,
        used,
        block_rows: block_rows as u32,
        values: buffers.normed.values,
        blocks: buffers.normed.blocks,
        hidden: buffers.hidden.values,
        hidden_stride: stride as u32,
    };
    gpu.queue.launch(open, [stride.div_ceil(block_rows), experts, 2])?;
    let block_rows = share(experts, sizes.width);
    let close = CloseExperts {
        down,
        shared_down,
        tiles: buffers.tiles,
        bounds,
        used,
        block_rows: block_rows as u32,
        hidden: buffers.hidden.values,
        hidden_stride: stride as u32,
        out: buffers.expert_outputs,
    };
    gpu.queue.launch(close, [sizes.width.div_ceil(block_rows), experts, 1])
}
