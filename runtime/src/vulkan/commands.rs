//! What a stream does, and how that is written into a command buffer.

// Recording is C calls.
#![allow(unsafe_code)]

use arrayvec::ArrayVec;
use ash::vk::{self, AccessFlags2 as Access, PipelineStageFlags2 as Stages};

use super::adapter::ARGUMENT_BYTES;
use super::context::Context;
use crate::Result;
use crate::gpu::launchers::Arguments;
use crate::offload::Stream;

/// A buffer, and an offset into it.
pub type Spot = (vk::Buffer, u64);

/// Equal commands do the same work.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Command {
    Dispatch { pipeline: vk::Pipeline, grid: [u32; 3], arguments: Arguments },
    Copy { target: Spot, source: Spot, bytes: u64 },
    Zero { target: Spot, bytes: u64 },
    Timestamp { pool: vk::QueryPool, query: u32 },
}

/// On the compute stream each command sees all before it, and so does the host once they have finished.
/// Uploads of experts only follow earlier buffers, since those in one have different targets.
///
/// # Safety
/// The GPU has done with `buffer`, which is of that stream's family.
pub unsafe fn record(
    context: &Context,
    stream: Stream,
    buffer: vk::CommandBuffer,
    commands: &[Command],
) -> Result<()> {
    const RECORDING: &str = "recording a command buffer";
    let (device, computes) = (&context.device, stream == Stream::Compute);
    let stages =
        if computes { Stages::COMPUTE_SHADER | Stages::TRANSFER } else { Stages::TRANSFER };
    let barrier = |later| {
        let barrier = [vk::MemoryBarrier2::default()
            .src_stage_mask(stages)
            .src_access_mask(Access::MEMORY_WRITE)
            .dst_stage_mask(later)
            .dst_access_mask(Access::MEMORY_READ | Access::MEMORY_WRITE)];
        // SAFETY: the buffer is being recorded.
        unsafe {
            device.cmd_pipeline_barrier2(
                buffer,
                &vk::DependencyInfo::default().memory_barriers(&barrier),
            )
        }
    };
    // SAFETY: the caller's promise. A test holds each launcher's fields to its shader's parameters.
    // Addresses name VRAM, where a wrong one is the driver's to report.
    unsafe {
        context.check(RECORDING, device.begin_command_buffer(buffer, &Default::default()))?;
        for (number, command) in commands.iter().enumerate() {
            if number == 0 || computes {
                barrier(stages);
            }
            match *command {
                Command::Dispatch { pipeline, grid: [x, y, z], ref arguments } => {
                    device.cmd_bind_pipeline(buffer, vk::PipelineBindPoint::COMPUTE, pipeline);
                    let stage = vk::ShaderStageFlags::COMPUTE;
                    device.cmd_push_constants(buffer, context.layout, stage, 0, &packed(arguments));
                    device.cmd_dispatch(buffer, x, y, z);
                }
                Command::Copy { target, source, bytes } => {
                    let region =
                        vk::BufferCopy { src_offset: source.1, dst_offset: target.1, size: bytes };
                    device.cmd_copy_buffer(buffer, source.0, target.0, &[region]);
                }
                Command::Zero { target, bytes } => {
                    device.cmd_fill_buffer(buffer, target.0, target.1, bytes, 0)
                }
                Command::Timestamp { pool, query } => {
                    device.cmd_write_timestamp2(buffer, Stages::ALL_COMMANDS, pool, query)
                }
            }
        }
        if computes {
            barrier(Stages::HOST);
        }
        context.check(RECORDING, device.end_command_buffer(buffer))
    }
}

/// As a block of push constants lays them out.
fn packed(arguments: &Arguments) -> ArrayVec<u8, { ARGUMENT_BYTES as usize }> {
    let mut bytes = ArrayVec::new();
    for (argument, alignment) in arguments.each() {
        bytes.extend((bytes.len()..bytes.len().next_multiple_of(alignment)).map(|_| 0));
        bytes.extend(argument.iter().copied());
    }
    bytes
}
