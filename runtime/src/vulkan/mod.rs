//! Vulkan's drivers, and the shaders for them.

mod adapter;
mod commands;
mod context;
mod cooperative;
mod copies;
mod gpus;
mod launches;
mod memory;
mod pipelines;
mod queue;
mod shaders;
mod stamps;
mod timeline;

pub(crate) use gpus::Vulkan;

#[cfg(test)]
mod tests;
