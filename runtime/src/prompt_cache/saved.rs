//! Copies of state in RAM, which count themselves.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use lodger_gguf::Bytes;

use crate::Result;
use crate::ram::Ram;

/// The size of all the copies that exist.
#[derive(Clone, Default)]
pub(super) struct Tally(Arc<AtomicU64>);

impl Tally {
    pub fn total(&self) -> Bytes {
        Bytes(self.0.load(Relaxed))
    }

    /// A copy of this `size`, with the content that `fill` gives it.
    pub fn save(&self, size: Bytes, fill: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<Saved> {
        let mut bytes = Ram::zeroed(size)?;
        fill(&mut bytes)?;
        self.0.fetch_add(size.0, Relaxed);
        Ok(Saved { bytes, tally: self.clone() })
    }
}

/// It has pages of its own, so dropping it gives the RAM back to the system.
pub(super) struct Saved {
    pub bytes: Ram<u8>,
    tally: Tally,
}

impl Drop for Saved {
    fn drop(&mut self) {
        self.tally.0.fetch_sub(self.bytes.len() as u64, Relaxed);
    }
}
