//! Vulkan's drivers, and the shaders for them.

mod adapter;
mod gpus;

pub(crate) use gpus::Vulkan;
