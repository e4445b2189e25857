//! Shaders as a driver has compiled them. That takes seconds, so each is kept with its GPU.

// They are C handles.
#![allow(unsafe_code)]

use std::collections::HashMap;

use ash::prelude::VkResult;
use ash::vk::{self, PipelineShaderStageCreateFlags as Flags};
use rayon::prelude::*;

use super::context::{Context, lock};
use super::shaders::Specialised;
use crate::Result;

/// By the names of their shaders. They last as long as their context.
pub type Pipelines = HashMap<&'static str, vk::Pipeline>;

pub fn compile(context: &Context, wanted: Vec<Specialised>) -> Result<Pipelines> {
    let find = |mut wanted: Specialised| {
        let words: Vec<u32> = bytemuck::pod_collect_to_vec(wanted.shader.spirv);
        // Models that differ only in a constant that it does not have share a pipeline.
        for (number, value) in (0..).zip(&mut wanted.constants) {
            *value *= u32::from(has_constant(&words, number));
        }
        let (name, key) = (wanted.shader.name, (wanted.shader.name, wanted.constants.clone()));
        if let Some(&known) = lock(&context.pipelines).get(&key) {
            return Ok((name, known));
        }
        let made = context.check("compiling the shaders", create(context, &words, &wanted))?;
        let kept = *lock(&context.pipelines).entry(key).or_insert(made);
        if kept != made {
            // SAFETY: another thread was first, and nothing has used this one.
            unsafe { context.device.destroy_pipeline(made, None) };
        }
        Ok((name, kept))
    };
    wanted.into_par_iter().map(find).collect()
}

/// Looks for `OpDecorate _ SpecId number`. A false find would only cost a pipeline.
fn has_constant(words: &[u32], number: u32) -> bool {
    words
        .array_windows()
        .any(|&[opcode, _, decoration, id]| [opcode, decoration, id] == [4 << 16 | 71, 1, number])
}

fn create(context: &Context, words: &[u32], wanted: &Specialised) -> VkResult<vk::Pipeline> {
    let entry = |id| vk::SpecializationMapEntry { constant_id: id, offset: 4 * id, size: 4 };
    let entries = Vec::from_iter((0..wanted.constants.len() as u32).map(entry));
    let constants = vk::SpecializationInfo::default()
        .map_entries(&entries)
        .data(bytemuck::cast_slice(&wanted.constants));
    let (device, code) = (&context.device, vk::ShaderModuleCreateInfo::default().code(words));
    // SAFETY: the module has passed Khronos's validator, and is destroyed once it has been compiled.
    unsafe {
        let module = device.create_shader_module(&code, None)?;
        let mut stage = vk::PipelineShaderStageCreateInfo::default()
            .stage(vk::ShaderStageFlags::COMPUTE)
            .module(module)
            .name(c"main")
            .specialization_info(&constants);
        let mut subgroup = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default();
        if let (Some(width), Some((_, true))) = (wanted.subgroup, context.adapter.subgroup) {
            subgroup.required_subgroup_size = width;
            stage = stage.push_next(&mut subgroup);
        } else if wanted.subgroup.is_none() {
            // The shaders' version of SPIR-V implies both, but not every driver knows that.
            stage.flags = Flags::ALLOW_VARYING_SUBGROUP_SIZE | Flags::REQUIRE_FULL_SUBGROUPS;
        }
        let info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(context.layout);
        let made = device.create_compute_pipelines(vk::PipelineCache::null(), &[info], None);
        device.destroy_shader_module(module, None);
        made.map(|pipelines| pipelines[0]).map_err(|(_, error)| error)
    }
}
