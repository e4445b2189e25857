//! Runs of launches, replayed as graphs.
//!
//! Whatever changes from token to token lies in VRAM, so the same runs recur. Each is
//! captured when it is first seen.

use std::num::NonZeroUsize;

use lru::LruCache;

use super::driver::{DriverError, Graph, Launch, Stream};

/// Each length of pass has its own, two to four a layer. This is room for a dozen lengths of Clover's.
const MOST_GRAPHS: NonZeroUsize = NonZeroUsize::new(2048).unwrap();

pub(super) struct Graphs(LruCache<Vec<Launch>, Graph>);

impl Default for Graphs {
    fn default() -> Self {
        Self(LruCache::new(MOST_GRAPHS))
    }
}

impl Graphs {
    /// Queues `launches` in one call. After an error, none of them has been queued.
    pub fn start(&mut self, launches: &[Launch], stream: &Stream) -> Result<(), DriverError> {
        self.0.try_get_or_insert_ref(launches, || stream.capture(launches))?.launch(stream)
    }
}
