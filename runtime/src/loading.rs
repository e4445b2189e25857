//! Bringing the weights that stay in RAM into it, so that the first reply does not wait for the disk.

use std::hint::black_box;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use lodger_gguf::Bytes;
use lodger_model::LayerWeights;
use rayon::prelude::*;

use crate::model::MappedModel;

/// What one fault maps: on Linux, the cached pages around it too. Stepping by that is twice as fast
/// as reading from every page, and as `MADV_POPULATE_READ`.
const FAULT: usize = if cfg!(target_os = "linux") { 64 << 10 } else { 4 << 10 };
/// Long enough for the system to read ahead, short enough for a lively progress bar.
const CHUNK: usize = 16 << 20;

/// How much of a model has been loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    /// The weights that have been read.
    pub loaded: Bytes,
    /// All that will be.
    pub total: Bytes,
}

/// Counts loaded bytes, from any thread, for whoever is watching.
pub(crate) struct Meter<'a> {
    loaded: AtomicU64,
    total: Bytes,
    watcher: &'a (dyn Fn(Progress) + Sync),
}

impl<'a> Meter<'a> {
    /// Every weight is read once, except the tables, which are read as tokens need them.
    pub fn new(model: &MappedModel, watcher: &'a (dyn Fn(Progress) + Sync)) -> Self {
        let dense = model.dense().map(|weight| weight.bytes());
        let routed = model.loaded_layers().filter_map(LayerWeights::experts);
        let routed = routed.map(|it| it.expert_bytes() * model.sizes().experts.count as u64);
        Self { loaded: AtomicU64::new(0), total: dense.chain(routed).sum(), watcher }
    }

    pub fn count(&self, bytes: &[u8]) {
        let length = bytes.len() as u64;
        let loaded = Bytes(self.loaded.fetch_add(length, Relaxed) + length);
        (self.watcher)(Progress { loaded, total: self.total });
    }
}

/// Reads in the `parts` of the file that the CPU will compute with.
pub(crate) fn touch_weights(parts: Vec<&[u8]>, meter: &Meter) {
    parts.into_par_iter().flat_map(|part| part.par_chunks(CHUNK)).for_each(|chunk| {
        touch(chunk);
        meter.count(chunk);
    });
}

/// Maps the pages of `bytes`, and has the system read ahead those that are not cached.
pub(crate) fn touch(bytes: &[u8]) {
    bytes.iter().step_by(FAULT).chain(bytes.last()).for_each(|byte| _ = black_box(*byte));
}
