//! Weights that a GPU with unified memory reads where they lie in the mapped file.

// The driver reads the pages while the host goes on.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::Arc;

use lodger_model::LayerWeights;

use super::queue::Queue;
use crate::model::MappedModel;
use crate::offload::{Address, Vram};

/// Across a shorter gap than this, no page is unmapped.
const PAGE: usize = 4096;
/// What a driver's alignment may add to a piece.
const SLACK: usize = 1 << 20;

/// Its owner must outwait the GPU.
pub(super) struct Imports {
    /// They are given back before the model is let go.
    pieces: Vec<(Range<*const u8>, Vram)>,
    _model: Arc<MappedModel>,
}

impl Imports {
    /// The dense weights, and if asked the routed experts; or nothing, if any is refused.
    pub fn of(queue: &dyn Queue, model: &Arc<MappedModel>, with_experts: bool) -> Option<Self> {
        let most = (queue.largest_allocation()?.0 as usize).saturating_sub(SLACK);
        let routed =
            model.loaded_layers().filter_map(LayerWeights::experts).filter(|_| with_experts);
        let stacks = routed.flat_map(|it| it.routed.parts()).map(|stack| model.stack_bytes(stack));
        let all = model.dense().map(|weight| model.bytes(weight)).chain(stacks);
        let mut ranges = Vec::from_iter(all.map(<[u8]>::as_ptr_range));
        ranges.sort_by_key(|range| range.start);
        ranges.dedup_by(|next, range| {
            let end = range.end.max(next.end);
            let joins = next.start.addr() < range.end.addr() + PAGE
                && end.addr() - range.start.addr() <= most;
            range.end = if joins { end } else { range.end };
            joins
        });
        let import = |range: Range<*const u8>| {
            let length = range.end.addr() - range.start.addr();
            // SAFETY: the pages are mapped, and read-only, for as long as `model` is held.
            let piece =
                unsafe { queue.import(std::ptr::slice_from_raw_parts(range.start, length)) };
            Some((range, piece?))
        };
        Some(Self {
            pieces: ranges.into_iter().map(import).collect::<Option<_>>()?,
            _model: model.clone(),
        })
    }

    /// Where the GPU finds these `bytes`, if it does.
    pub fn address(&self, bytes: &[u8]) -> Option<Address> {
        let Range { start, end } = bytes.as_ptr_range();
        let (range, piece) =
            self.pieces.iter().find(|(it, _)| it.start <= start && end <= it.end)?;
        Some(piece.span.address.after::<u8>(start.addr() - range.start.addr()))
    }
}
