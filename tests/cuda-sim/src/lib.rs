//! A stand-in CUDA driver that interprets PTX, so that a machine without a GPU runs the host code
//! and the kernels that users get. `docs/internals/cuda-sim.md` says what that proves; tests start at
//! [`testing`].
//!
//! A call arrives in `exports`, the C interface, and goes to `driver`, which queues work. Loading
//! a module takes its text through `ptx` (syntax) and `decode` (meaning) to a program for
//! `machine`, which runs it a warp at a time.

mod decode;
mod driver;
mod exports;
mod faults;
mod gpu;
mod machine;
mod memory;
mod ptx;
mod report;
mod settings;
pub mod testing;
