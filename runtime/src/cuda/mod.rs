//! NVIDIA's driver, and the kernels for it.

mod copies;
mod driver;
mod gpus;
mod graphs;
mod launches;
mod memory;
mod modules;
mod queue;
mod residence;
mod timeline;

pub(crate) use gpus::Cuda;
pub use gpus::cuda_version;

#[cfg(test)]
mod tests;
