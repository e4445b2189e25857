//! The launches of sparse attention's indexer.

use lodger_buffers::{SCORED_ROWS, short_pass_splits};
use lodger_constants::{ATTENTION_SPLIT, EXACT_ROWS, SCORED_POOLS};
use lodger_model::{IndexerWeights, Tokens};

use super::launchers::{PickPools, PoolKeys, ScorePools, Sparsity};
use super::{Gpu, attention, streams};
use crate::Result;
use crate::device::Batch;
use crate::offload::Address;

impl From<lodger_kernels::Sparsity> for Sparsity {
    fn from(sizes: lodger_kernels::Sparsity) -> Self {
        Self { pool: sizes.pool as u32, picks: sizes.picks as u32 }
    }
}

/// From the projected raw keys.
pub(super) fn pool_keys(gpu: &Gpu, batch: Batch, layer: usize, w: &IndexerWeights) -> Result<()> {
    let (buffers, Some(sizes)) = (&gpu.buffers, gpu.model.sparsity) else { return Ok(()) };
    let (rows, heads) = (batch.count, sizes.heads);
    let raw = streams::ring(gpu, batch, layer, 0, [heads.width; 2]);
    let pool = PoolKeys {
        raw,
        pool: sizes.pool as u32,
        norm: gpu.weights.address(w.norms.key),
        epsilon: gpu.model.sizes().epsilon,
        angles: buffers.angles.after::<f32>(gpu.model.first_angle(batch) + rows * heads.rotated),
        rotated: heads.rotated as u32,
        adjacent_pairs: heads.adjacent_pairs.into(),
        index: gpu.caches(batch, layer)[1],
        format: heads.cache.id(),
    };
    gpu.queue.launch(pool, [rows.div_ceil(sizes.pool), 1, 1])?;
    streams::advance(gpu, raw)
}

/// From the projected queries.
pub(super) fn pick(gpu: &Gpu, batch: Batch, layer: usize, w: &IndexerWeights) -> Result<()> {
    let (buffers, Some(sizes)) = (&gpu.buffers, gpu.model.picking(batch.end())) else {
        return Ok(());
    };
    attention::rotate_and_cache(gpu, batch, sizes.heads, Some(w.norms), Address::NULL)?;
    let (scores, position) = (buffers.scores, gpu.position(batch));
    let stride = (gpu.context.get() / sizes.pool) as u32;
    // A short pass's grid seldom changes, so that its graphs last.
    let positions = match batch.count {
        ..=EXACT_ROWS => {
            short_pass_splits(Tokens(batch.end() as u32), gpu.context) * ATTENTION_SPLIT
        }
        _ => batch.end(),
    };
    for first in (0..batch.count).step_by(SCORED_ROWS) {
        let (rows, first_row) = (SCORED_ROWS.min(batch.count - first), first as u32);
        let score = ScorePools {
            queries: buffers.prepared,
            heads: sizes.heads.queries as u32,
            width: sizes.heads.width as u32,
            position,
            first_row,
            pool: sizes.pool as u32,
            index: gpu.caches(batch, layer)[1],
            format: sizes.heads.cache.id(),
            scores,
            stride,
        };
        gpu.queue.launch(score, [(positions / sizes.pool).div_ceil(SCORED_POOLS), rows, 1])?;
        let (sparsity, picks) = (sizes.into(), attention::picks(gpu, batch));
        gpu.queue.launch(
            PickPools { scores, stride, position, first_row, sparsity, picks },
            [rows, 1, 1],
        )?;
    }
    Ok(())
}
