//! How llama.cpp sizes what a layer remembers.

use lodger_model::{Attention, Cache, Layer};

use crate::{Bytes, Workload};

/// A cache holds a multiple of this many positions.
const CELL_STEP: usize = 256;
/// Heads that are a multiple of this wide are rotated before they are quantised.
const ROTATION_WIDTH: usize = 64;

/// The positions that each conversation is given.
pub(super) fn context_cells(workload: &Workload) -> usize {
    workload.context.get().next_multiple_of(CELL_STEP)
}

/// The positions that `layer` keeps for one conversation. A window needs room for a batch too.
pub(super) fn cells(layer: &Attention, workload: &Workload) -> usize {
    let whole = context_cells(workload);
    let windowed = layer.window.map(|window| window.get() + workload.batch.get());
    windowed.map_or(whole, |cells| cells.min(whole).next_multiple_of(CELL_STEP))
}

pub(super) fn is_rotated(head_width: usize, workload: &Workload) -> bool {
    workload.kv.is_quantised() && head_width.is_multiple_of(ROTATION_WIDTH)
}

/// The KV of `block` for `slots` conversations.
pub(super) fn kv_bytes(block: &Layer, workload: &Workload, slots: usize) -> Bytes {
    let Some(layer) = block.mixer.attention else { return Bytes::ZERO };
    let entries = layer.entry_bytes(workload.kv) * cells(&layer, workload) as u64 * slots as u64;
    entries + rotation_bytes(&layer, workload)
}

/// Each cache has its own matrix: for keys the largest power of two that divides a head.
fn rotation_bytes(layer: &Attention, workload: &Workload) -> Bytes {
    let keys = (layer.head_width, 1 << layer.head_width.trailing_zeros().min(31));
    let caches = match layer.cache {
        Cache::KeysAndValues => &[keys, (layer.value_width, ROTATION_WIDTH as u64)][..],
        Cache::Latent { .. } => &[keys],
        Cache::Borrowed => &[],
    };
    let rotated = caches.iter().filter(|(head_width, _)| is_rotated(*head_width, workload));
    rotated.map(|&(_, side)| Bytes(4) * side * side).sum()
}

/// What a checkpoint copies of `block`: whatever cannot be cut back to an earlier position.
pub(super) fn checkpoint_bytes(block: &Layer, workload: &Workload) -> Bytes {
    let is_windowed = block.mixer.attention.is_some_and(|layer| layer.window.is_some());
    block.recurrent_bytes() + if is_windowed { kv_bytes(block, workload, 1) } else { Bytes::ZERO }
}
