//! Tests of the runtime in their own process, on the CPU and on cuda-sim.

mod authors;
mod company;
mod decoders;
mod disk;
mod engine;
#[cfg(not(target_os = "macos"))]
mod expert_cache;
#[cfg(not(target_os = "macos"))]
mod gpu_kernels;
#[cfg(target_os = "linux")]
mod resident;
#[cfg(not(target_os = "macos"))]
mod self_check;
mod session;
mod twins;

use test_support as support;
