//! Tests of the runtime in their own process, on the CPU and on cuda-sim.

mod authors;
mod company;
mod decoders;
mod disk;
mod engine;
#[cfg(target_os = "linux")]
mod expert_cache;
#[cfg(target_os = "linux")]
mod gpu_kernels;
#[cfg(target_os = "linux")]
mod self_check;
mod session;
mod twins;

use test_support as support;
