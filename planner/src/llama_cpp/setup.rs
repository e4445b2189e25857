//! What llama-server is told.

use std::num::NonZeroUsize;

use super::projector::Projector;
use super::split::Split;
use crate::{Bytes, Gpu};

/// From this many rows on, a GPU fetches weights from RAM in place of leaving them to the CPU.
pub(crate) const UPLOAD_ROWS: usize = 32;

/// The most conversations that llama.cpp holds at once.
pub const MOST_SLOTS: usize = 256;

/// Everything that llama-server is told, beside the workload.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Setup {
    /// Where the layers are.
    pub split: Split,
    /// The conversations that it holds at once, each with the whole context.
    pub slots: NonZeroUsize,
    /// Its projector for images or sound.
    pub projector: Option<Projector>,
    /// The GPUs' room for experts that live in RAM.
    pub expert_cache: Bytes,
    /// The RAM for conversations that have lost their slot.
    pub prompt_cache: Bytes,
    /// The copies of its state that each slot may keep, to go back to.
    pub checkpoints: usize,
}

impl Setup {
    /// One conversation, and no cache of any kind.
    pub fn new(split: Split) -> Self {
        let (projector, expert_cache, prompt_cache, checkpoints) = Default::default();
        Self { split, slots: NonZeroUsize::MIN, projector, expert_cache, prompt_cache, checkpoints }
    }
}

/// The GPU that fetches weights from RAM, and that takes the projector: the first local one.
pub(crate) fn uploader(gpus: &[Gpu]) -> Option<usize> {
    gpus.iter().position(|gpu| gpu.address().is_none())
}
