//! How a pass treats the experts that the GPU does not hold.

use lodger_model::Experts;

/// For up to this many tokens the CPU is expected to compute an expert in about the time of a copy.
pub const THIN_TOKENS: usize = 8;
/// The segments of the pinned ring: some are filled from the file while others cross PCIe.
pub const RING_SEGMENTS: usize = 4;
/// The experts in a segment.
pub const SEGMENT_EXPERTS: usize = 8;
/// With this many tokens to the average expert, few are thin enough to wait for the router.
pub const CROWDED_TOKENS: usize = 32;

/// What becomes of a layer's uncached experts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Streaming {
    /// The CPU computes them all.
    Never,
    /// Those that more than [`THIN_TOKENS`] tokens chose are copied to the GPU.
    OnDemand,
    /// All are copied, while the layer before is still being computed.
    Ahead,
}

impl Streaming {
    /// The way of a pass of `rows` tokens.
    pub fn of(experts: Experts, rows: usize) -> Self {
        if rows <= THIN_TOKENS || experts.count == 0 {
            Self::Never
        } else if rows < rows_streamed_ahead(experts) {
            Self::OnDemand
        } else {
            Self::Ahead
        }
    }

    /// The most experts of a layer that such a pass copies.
    pub fn most_staged(experts: Experts, rows: usize) -> usize {
        staging_slots(experts, rows, 0)
    }
}

pub(crate) fn rows_streamed_ahead(experts: Experts) -> usize {
    (CROWDED_TOKENS * experts.count).div_ceil(experts.used.max(1))
}

/// The most experts that a pass of `rows` tokens puts in staging buffer number `turn`.
pub(crate) fn staging_slots(experts: Experts, rows: usize, turn: usize) -> usize {
    match Streaming::of(experts, rows) {
        Streaming::Ahead => experts.count,
        Streaming::OnDemand if turn == 0 => {
            experts.count.min(rows * experts.used / (THIN_TOKENS + 1))
        }
        _ => 0,
    }
}
