//! Attention and its indexer on the CPU.

use lodger_kernels::{AttentionHeads, AttentionInputs, Ring, Rotation};
use lodger_model::{HeadNorms, IndexerWeights, Weight};

use super::Cpu;
use super::buffers::Buffers;
use crate::device::Batch;
use crate::model::MappedModel;

impl Cpu {
    /// Caches the keys and values that end each row, after this many `queries`.
    pub(super) fn cache_projected(
        &mut self,
        batch: Batch,
        layer: usize,
        queries: usize,
        norms: Option<HeadNorms>,
    ) {
        let (Buffers { layers, angles, projected, .. }, model) = (&mut self.buffers, &self.model);
        let (heads, [kv, _]) =
            (AttentionHeads { queries, ..model.attention }, starts(model, batch));
        let rotation = rotation(model, norms.map(|norms| norms.key), angles, batch);
        let projected = &projected[batch.first * heads.projected_width()..];
        self.kernels.cache(heads, rotation, projected, batch.position, &mut layers[layer].kv[kv..]);
    }

    pub(super) fn attend_cached(&mut self, batch: Batch, layer: usize, norms: Option<HeadNorms>) {
        let Buffers { layers, angles, projected, prepared, partials, picks, mixed, .. } =
            &mut self.buffers;
        let (model, heads, [kv, _]) =
            (&self.model, self.model.attention, starts(&self.model, batch));
        let rotation = rotation(model, norms.map(|norms| norms.query), angles, batch);
        let projected = &projected[batch.first * heads.projected_width()..];
        self.kernels.rotate_queries(heads, rotation, projected, prepared);
        let inputs = AttentionInputs {
            position: batch.position,
            looks_ahead: batch.pass.is_masked(),
            queries: prepared,
            projected,
            cache: &layers[layer].kv[kv..],
            picks: model.picking(batch.end()).map(|it| (it, &picks[batch.first * it.picks..])),
        };
        let out = mixed.rows_of(model.sizes().attention.output_width(), batch);
        self.kernels.attend(heads, inputs, partials, out);
    }

    /// From an indexer's raw keys.
    pub(super) fn pool_keys(&mut self, batch: Batch, layer: usize, w: &IndexerWeights) {
        let Buffers { layers, recurrent, angles, projected, .. } = &mut self.buffers;
        let (model, Some(sizes)) = (&self.model, self.model.sparsity) else { return };
        let ([kept, _], [_, index]) =
            (model.recurrent_parts(batch.seat.state, layer), starts(model, batch));
        let width = sizes.heads.width;
        let raw = Ring {
            kept: &mut recurrent[kept],
            new: &projected[batch.first * width..][..batch.count * width],
            stride: width,
            width,
            position: batch.position,
        };
        let pools = Batch { count: batch.count.div_ceil(sizes.pool), ..batch };
        let rotation =
            rotation(model, Some(w.norms.key), &angles[batch.count * sizes.heads.rotated..], pools);
        self.kernels.pool_keys(sizes, rotation, raw, &mut layers[layer].index[index..]);
    }

    /// From its queries.
    pub(super) fn pick_pools(&mut self, batch: Batch, layer: usize, w: &IndexerWeights) {
        let Buffers { layers, angles, projected, prepared, scores, picks, .. } = &mut self.buffers;
        let (model, Some(sizes)) = (&self.model, self.model.picking(batch.end())) else { return };
        let (rotation, [_, index]) =
            (rotation(model, Some(w.norms.query), angles, batch), starts(model, batch));
        let projected = &projected[batch.first * w.query.rows..];
        self.kernels.rotate_queries(sizes.heads, rotation, projected, prepared);
        let (queries, picks) =
            (&prepared[..batch.count * w.query.rows], &mut picks[batch.first * sizes.picks..]);
        self.kernels.pick(
            sizes,
            batch.position,
            queries,
            &layers[layer].index[index..],
            scores,
            picks,
        );
    }
}

/// The bytes at which the sequence of `batch` starts in any layer's KV, and in its index.
fn starts(model: &MappedModel, batch: Batch) -> [usize; 2] {
    model.caches(batch.seat, 0).map(|part| model.offset(part))
}

fn rotation<'a>(
    model: &'a MappedModel,
    norm: Option<Weight>,
    angles: &'a [f32],
    batch: Batch,
) -> Rotation<'a> {
    Rotation {
        norm: norm.map(|weight| (model.floats(weight), model.sizes().epsilon)),
        angles: &angles[model.first_angle(batch)..][..batch.count * model.attention.rotated],
    }
}
