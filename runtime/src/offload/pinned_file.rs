//! Routed experts pinned where they lie in the mapped file, so that the GPU can fetch them itself.
//!
//! Whole layers are pinned, since which of a layer's experts are cached keeps changing.

// The driver reads the pages while the host goes on.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::Arc;

use super::gpu::{GpuQueue, Stream};
use super::memory::{Address, Release};
use super::slots::slot_contents;
use crate::model::MappedModel;
use crate::{Expert, Result};

/// Two pinned ranges may not share a page.
const PAGE: usize = 4096;

/// Its owner must outwait its copies.
pub(super) struct PinnedFile {
    /// In order of address. They are unpinned before the model is let go.
    ranges: Vec<(Range<*const u8>, Release)>,
    model: Arc<MappedModel>,
}

impl PinnedFile {
    pub fn new(model: Arc<MappedModel>) -> Self {
        Self { ranges: Vec::new(), model }
    }

    /// Pins the experts of the first `layers`. After a refusal, what was pinned before stays so.
    pub fn pin(&mut self, gpu: &dyn GpuQueue, layers: usize) {
        let stacks = (0..layers).flat_map(|layer| self.model.experts(layer).routed.parts());
        let mut ranges = Vec::from_iter(stacks.map(|it| self.model.stack_bytes(it).as_ptr_range()));
        ranges.sort_by_key(|range| range.start);
        ranges.dedup_by(|next, range| {
            let touches = next.start.addr() / PAGE <= (range.end.addr() - 1) / PAGE;
            if touches {
                range.end = range.end.max(next.end);
            }
            touches
        });
        self.ranges.extend(ranges.into_iter().map_while(|range| {
            let length = range.end.addr() - range.start.addr();
            // SAFETY: the pages are mapped for as long as `model` is held.
            let release = unsafe { gpu.pin(std::ptr::slice_from_raw_parts(range.start, length)) };
            Some((range, release?))
        }));
    }

    pub fn holds(&self, expert: Expert) -> bool {
        self.model.expert_parts(expert).into_iter().map(<[u8]>::as_ptr_range).all(|part| {
            let after = self.ranges.partition_point(|(range, _)| range.start <= part.start);
            self.ranges[..after].last().is_some_and(|(range, _)| part.end <= range.end)
        })
    }

    /// Queues the copies that bring `expert` to `target`, on the copy stream.
    pub fn upload(&self, gpu: &dyn GpuQueue, expert: Expert, target: Address) -> Result<()> {
        slot_contents(&self.model, expert).into_iter().try_for_each(|(bytes, offset)| {
            // SAFETY: nothing writes the bytes, and they stay mapped until the copy is done.
            unsafe { gpu.upload(Stream::Copy, target.after::<u8>(offset), bytes) }
        })
    }
}
