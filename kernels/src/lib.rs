//! CPU arithmetic and the worker pool.
//!
//! Every sum here has one fixed order, whatever the instruction set, the thread count or the
//! number of rows in a pass. The CUDA kernels keep the same orders, so all give the same bits.

// Elsewhere only the plain kernels are used.
#![cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), allow(unused))]

mod activation;
mod aligned;
mod isa;
pub mod math;
mod matrix;
#[cfg(all(windows, target_env = "gnu"))]
mod mingw;
mod ops;
mod plain;
mod pool;
mod scattered;
mod simd;
mod vector;

pub use activation::{Block, Rows, RowsMut};
pub use isa::Isa;
pub use matrix::Matrix;
pub use ops::{
    AttentionHeads, AttentionInputs, BlendWeights, Choice, DeltaHeads, DeltaWeights, ExpertJob,
    Group, Mixture, NgramWeights, Output, Ring, Rotation, Sparsity, StreamRows, narrow_to_coreset,
    sort_choices,
};

use std::io;
use std::num::NonZeroUsize;

/// The operations of a forward pass, on a pool of threads and one instruction set.
pub struct Kernels {
    pool: pool::Pool,
    isa: Isa,
}

impl Kernels {
    /// Starts `threads - 1` workers; the calling thread is the last.
    pub fn new(threads: NonZeroUsize, isa: Isa) -> io::Result<Self> {
        Ok(Self { pool: pool::Pool::new(threads)?, isa })
    }
}
