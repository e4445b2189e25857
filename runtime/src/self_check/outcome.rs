//! What a self-check finds.

use crate::Error;

/// What a GPU that passed has to report.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Passed {
    /// How far the worst row of the long pass lay from the CPU's, as a share of its size.
    pub deviation: f32,
    /// What had to be done a slower way, which leaves the faster one unchecked.
    pub warnings: Vec<String>,
}

/// Why a GPU did not pass.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// The GPU gave another result than the CPU.
    #[error("{0}")]
    Differs(String),
    /// The GPU gave none.
    #[error("{}", .0.cause())]
    Gpu(Error),
    /// The CPU gave none, so nothing is known of the GPU.
    #[error(transparent)]
    Reference(Error),
}
