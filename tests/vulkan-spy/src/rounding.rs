//! Shaders, rewritten to round as badly as Vulkan lets a driver.

use std::{iter, ptr, slice};

use ash::vk;

use crate::real::{REAL, is_told};

const HEADER_WORDS: usize = 5;
/// Where the header has the first number that no result has.
const BOUND: usize = 3;
// Opcodes, and then those of `GLSL.std.450`.
const EXTENDED: u32 = 12;
const FLOAT: u32 = 22;
const CONSTANT: u32 = 43;
const ADD: u32 = 129;
const MULTIPLY: u32 = 133;
const DIVIDE: u32 = 136;
const ROOT: u32 = 31;
const FMA: u32 = 50;

pub unsafe extern "system" fn module(
    of: vk::Device,
    info: &vk::ShaderModuleCreateInfo<'_>,
    _: *const vk::AllocationCallbacks<'_>,
    made: *mut vk::ShaderModule,
) -> vk::Result {
    // SAFETY: the caller's arguments, with other code that is as valid.
    unsafe {
        let words = rewritten(slice::from_raw_parts(info.p_code, info.code_size / 4));
        (REAL.device.create_shader_module)(of, &info.code(&words), ptr::null(), made)
    }
}

fn rewritten(module: &[u32]) -> Vec<u32> {
    let (header, mut rest) = module.split_at(HEADER_WORDS);
    let (mut words, mut fresh) = (header.to_vec(), header[BOUND]);
    let (is_sloppy, is_unfused) = (is_told("sloppy"), is_told("unfused"));
    // The type of floats, and a constant of it that is just over one.
    let (mut float, mut skew) = (0, 0);
    for instruction in iter::from_fn(|| rest.split_off(..*rest.first()? as usize >> 16)) {
        let mut put = |opcode: u32, operands: &[u32]| {
            words.push((operands.len() as u32 + 1) << 16 | opcode);
            words.extend(operands);
        };
        match (instruction[0] & 0xffff, &instruction[1..]) {
            (FLOAT, &[ty, 32]) if is_sloppy => {
                (float, skew) = (ty, fresh);
                put(FLOAT, &[ty, 32]);
                put(CONSTANT, &[ty, skew, 1f32.next_up().to_bits()]);
            }
            (DIVIDE, &[ty, result, x, y]) if ty == float => {
                put(DIVIDE, &[ty, fresh, x, y]);
                put(MULTIPLY, &[ty, result, fresh, skew]);
            }
            (EXTENDED, &[ty, result, set, ROOT, x]) if ty == float => {
                put(EXTENDED, &[ty, fresh, set, ROOT, x]);
                put(MULTIPLY, &[ty, result, fresh, skew]);
            }
            (EXTENDED, &[ty, result, _, FMA, x, y, z]) if is_unfused => {
                put(MULTIPLY, &[ty, fresh, x, y]);
                put(ADD, &[ty, result, fresh, z]);
            }
            (opcode, operands) => {
                put(opcode, operands);
                continue;
            }
        }
        fresh += 1;
    }
    words[BOUND] = fresh;
    words
}
