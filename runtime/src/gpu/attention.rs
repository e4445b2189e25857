//! The launches of attention.

use std::ops::Range;

use lodger_buffers::{BUSY_ROWS, PARTIAL_ROWS, padded, short_pass_splits};
use lodger_constants::{ATTENTION_SPLIT, EXACT_ROWS, QUERY_ROWS, THREADS, VALUE_SLICE, WARPS};
use lodger_kernels::AttentionHeads;
use lodger_model::{HeadNorms, Tokens};

use super::Gpu;
use super::buffers::Activations;
use super::launchers::{Attend, AttendPrompt, MergeSplits, RotateAndCache, Sparsity};
use crate::Result;
use crate::device::Batch;
use crate::offload::Address;

/// The most pairs of a token and a position in one launch, which is forecast to take an RTX 2060
/// about a tenth of a second. Windows resets a GPU whose kernel runs for two.
const MOST_PAIRS: usize = 1 << 25;
/// A smaller GPU takes this many for each of its multiprocessors.
const PAIRS_EACH: usize = 1 << 20;
/// Every position is a pool, and is picked.
const DENSE: Sparsity = Sparsity { pool: 1, picks: u32::MAX };

/// Each projected row has these `heads`, which may lack queries or keys. An indexer's have no `cache`.
/// The batch's queries go to the start of their buffer.
pub(super) fn rotate_and_cache(
    gpu: &Gpu,
    batch: Batch,
    heads: AttentionHeads,
    norms: Option<HeadNorms>,
    cache: Address,
) -> Result<()> {
    let (buffers, sizes) = (&gpu.buffers, gpu.model.sizes());
    let rotate = RotateAndCache {
        projected: buffers.projected.after::<f32>(batch.first * heads.projected_width()),
        projected_width: heads.projected_width() as u32,
        query_heads: heads.queries as u32,
        query_stride: heads.query_stride() as u32,
        kv_heads: heads.keys as u32,
        width: heads.width as u32,
        query_norm: norms.map_or(Address::NULL, |norms| gpu.weights.address(norms.query)),
        key_norm: norms.map_or(Address::NULL, |norms| gpu.weights.address(norms.key)),
        epsilon: sizes.epsilon,
        angles: buffers.angles.after::<f32>(gpu.model.first_angle(batch)),
        rotated: heads.rotated as u32,
        adjacent_pairs: heads.adjacent_pairs.into(),
        position: gpu.position(batch),
        queries: buffers.prepared,
        cache,
        format: heads.cache.id(),
    };
    gpu.queue.launch(rotate, [batch.count, (heads.queries + 2 * heads.keys).div_ceil(WARPS), 1])
}

pub(super) fn attend(gpu: &Gpu, batch: Batch, layer: usize) -> Result<()> {
    let kernel = (gpu.abilities.prompt_attention)(gpu.model.attention)
        .filter(|_| !batch.pass.is_masked() && batch.count > EXACT_ROWS);
    let Some(kernel) = kernel else { return attend_exactly(gpu, batch, 0, layer) };
    // Tensor cores take the rows that see every position.
    let reach = gpu.model.sizes().attention.indexer.map_or(usize::MAX, |indexer| indexer.reach());
    let dense = reach.saturating_sub(batch.position).min(batch.count);
    if dense > 0 {
        attend_prompt(gpu, Batch { count: dense, ..batch }, layer, kernel)?;
    }
    attend_exactly(gpu, batch, dense, layer)
}

/// Where the picks of `batch` start, if it has any.
pub(super) fn picks(gpu: &Gpu, batch: Batch) -> Address {
    let each = gpu.model.picking(batch.end()).map_or(0, |sizes| sizes.picks);
    gpu.buffers.picks.after::<u32>(batch.first * each)
}

/// The first rows of `batch` that all of its rows see.
fn common_rows(batch: Batch) -> u32 {
    if batch.pass.is_masked() { batch.count as u32 } else { 0 }
}

/// Takes as many rows at a time, from the `first`, as there is room for their partial sums.
fn attend_exactly(gpu: &Gpu, batch: Batch, first: usize, layer: usize) -> Result<()> {
    let (buffers, heads, picking) =
        (&gpu.buffers, gpu.model.attention, gpu.model.picking(batch.end()));
    let indexer = gpu.model.sizes().attention.indexer;
    let most = indexer.map_or(usize::MAX, |indexer| indexer.reach().div_ceil(ATTENTION_SPLIT));
    let (splits, room) = if batch.count <= EXACT_ROWS {
        // The rest of the buffer may be lent out.
        (short_pass_splits(Tokens(batch.end() as u32), gpu.context).min(most), PARTIAL_ROWS)
    } else {
        let splits = batch.end().div_ceil(ATTENTION_SPLIT).min(most);
        (splits, PARTIAL_ROWS * gpu.context.get().div_ceil(ATTENTION_SPLIT) / splits)
    };
    let (kernel, sparsity) =
        picking.map_or(("attend_over_all", DENSE), |it| ("attend_over_picks", it.into()));
    for first_row in (first..batch.count).step_by(room) {
        let rows = first_row..batch.count.min(first_row + room);
        let attend = Attend {
            queries: buffers.prepared,
            query_heads: heads.queries as u32,
            kv_heads: heads.keys as u32,
            width: heads.width as u32,
            score_scale: heads.score_scale,
            position: gpu.position(batch),
            first_row: first_row as u32,
            common_rows: common_rows(batch),
            cache: gpu.caches(batch, layer)[0],
            format: heads.cache.id(),
            partials: buffers.partials,
            sparsity,
            picks: picks(gpu, batch),
        };
        let runs = heads.keys * (heads.queries / heads.keys).div_ceil(WARPS);
        gpu.queue.launch_as(kernel, attend, [rows.len(), splits, runs])?;
        merge(gpu, batch, rows, sparsity, splits, ATTENTION_SPLIT)?;
    }
    Ok(())
}

/// Splits the positions only as far as it takes to keep the GPU busy.
fn attend_prompt(gpu: &Gpu, batch: Batch, layer: usize, kernel: &'static str) -> Result<()> {
    let (buffers, heads) = (&gpu.buffers, gpu.model.attention);
    let (positions, served) = (batch.position + batch.count, heads.queries / heads.keys);
    let most_pairs = MOST_PAIRS.min(PAIRS_EACH * gpu.abilities.multiprocessors);
    let most_rows = (most_pairs / positions).clamp(1, batch.count);
    let span =
        positions.div_ceil((BUSY_ROWS / batch.count).max(1)).next_multiple_of(ATTENTION_SPLIT);
    let splits = positions.div_ceil(span);
    let slices = heads.keys * heads.width.div_ceil(VALUE_SLICE);
    for first_row in (0..batch.count).step_by(most_rows) {
        let rows = first_row..batch.count.min(first_row + most_rows);
        let attend = AttendPrompt {
            queries: buffers.prepared.after::<f32>(first_row * heads.queries * heads.width),
            tokens: rows.len() as u32,
            served: served as u32,
            score_scale: heads.score_scale,
            position: (batch.position + first_row) as u32,
            span: span as u32,
            cache: gpu.caches(batch, layer)[0],
            format: heads.cache.id(),
            partials: buffers.partials,
        };
        let grid = [(rows.len() * served).div_ceil(QUERY_ROWS), splits, slices];
        gpu.queue.launch_as(kernel, attend, grid)?;
        merge(gpu, batch, rows, DENSE, splits, span)?;
    }
    Ok(())
}

fn merge(
    gpu: &Gpu,
    batch: Batch,
    rows: Range<usize>,
    sparsity: Sparsity,
    splits: usize,
    span: usize,
) -> Result<()> {
    let (buffers, sizes, heads) = (&gpu.buffers, gpu.model.sizes().attention, gpu.model.attention);
    let gates = buffers.projected.after::<f32>(batch.first * sizes.projected_width() + heads.width);
    let Activations { values, blocks } =
        buffers.mixed.after(batch.first * padded(sizes.output_width()));
    let merge = MergeSplits {
        partials: buffers.partials,
        splits: splits as u32,
        span: span as u32,
        query_heads: heads.queries as u32,
        kv_heads: heads.keys as u32,
        width: heads.width as u32,
        position: gpu.position(batch),
        first_row: rows.start as u32,
        common_rows: common_rows(batch),
        sparsity,
        gates: if heads.gated { gates } else { Address::NULL },
        projected_width: sizes.projected_width() as u32,
        values,
        blocks,
    };
    gpu.queue.launch(merge, [rows.len(), sizes.output_width().div_ceil(THREADS), 1])
}
