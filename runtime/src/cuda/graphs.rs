//! Runs of launches, replayed as graphs.
//!
//! Whatever changes from token to token lies in the card's memory, so the same runs recur. Each is
//! captured when it is first seen.

use std::sync::Arc;

use cudarc::driver::sys::CUgraphInstantiate_flags;
use cudarc::driver::sys::CUresult::CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
use cudarc::driver::sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
use cudarc::driver::{CudaGraph, CudaStream, DriverError};

use super::driver::Launch;
use super::recent::Recent;

/// Each length of pass has its own, two to four a layer. This is room for a dozen lengths of Clover's.
const MOST_GRAPHS: usize = 2048;

#[derive(Default)]
pub(super) struct Graphs(Recent<Vec<Launch>, CudaGraph, MOST_GRAPHS>);

impl Graphs {
    /// Queues `launches` in one call. After an error, none of them has been queued.
    pub fn start(
        &mut self,
        launches: &[Launch],
        stream: &Arc<CudaStream>,
    ) -> Result<(), DriverError> {
        if let Some(graph) = self.0.get(launches) {
            return graph.launch();
        }
        let graph = capture(launches, stream)?;
        // The driver lets a graph that is dropped for this one finish first.
        self.0.insert(launches.to_vec(), graph).launch()
    }
}

fn capture(launches: &[Launch], stream: &Arc<CudaStream>) -> Result<CudaGraph, DriverError> {
    stream.begin_capture(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)?;
    let captured = launches.iter().try_for_each(|launch| launch.start(stream));
    let graph = stream.end_capture(CUgraphInstantiate_flags(0));
    captured.and(graph)?.ok_or(DriverError(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED))
}
