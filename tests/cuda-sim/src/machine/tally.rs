//! What a launch did, in the terms that decide its speed on a GPU.

use std::ops::AddAssign;

use super::lanes::{self, Mask, Row};

/// The unit in which a GPU fetches global memory.
const SECTOR_BYTES: u32 = 32;

/// Counts over one or more launches.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    /// Launches that ran.
    pub launches: u64,
    /// Blocks that wrote to global memory.
    pub busy_blocks: u64,
    /// Sectors touched, summed over each warp's loads from global memory.
    pub sectors: u64,
    /// Multiply-adds on tensor cores.
    pub mma: u64,
    /// Multiply-adds by `dp4a` and `fma`.
    pub other: u64,
    /// The longest chain of waits for global memory in any warp.
    pub waits: u64,
}

impl AddAssign for Tally {
    fn add_assign(&mut self, more: Self) {
        self.launches += more.launches;
        self.busy_blocks += more.busy_blocks;
        self.sectors += more.sectors;
        self.mma += more.mma;
        self.other += more.other;
        self.waits = self.waits.max(more.waits);
    }
}

/// The tally of a launch that is running.
pub struct Meter {
    /// The counts so far.
    pub tally: Tally,
    /// Whether the running block has written to global memory.
    pub has_stored: bool,
    /// Sectors alone take time to count.
    pub counts_sectors: bool,
}

impl Meter {
    /// Counts a load by the `active` lanes from these offsets into one allocation.
    #[inline(always)]
    pub fn count_load(&mut self, offsets: &Row, active: Mask) {
        if self.counts_sectors {
            self.tally.sectors += u64::from(distinct_sectors(offsets, active));
        }
    }
}

/// An aligned access never straddles two sectors.
#[inline(always)]
fn distinct_sectors(offsets: &Row, active: Mask) -> u32 {
    let sectors = Row::from_fn(|lane| offsets[lane] / SECTOR_BYTES);
    let mut repeats = 0;
    for earlier in lanes::each(active) {
        repeats |= lanes::select(|lane| sectors[lane] == sectors[earlier]) & (!1 << earlier);
    }
    (active & !repeats).count_ones()
}
