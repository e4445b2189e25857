// What all shaders share. Each gives the same bits as its namesake among the CUDA kernels, and takes the
// same grid. `cargo xtask spirv` marks all arithmetic as precise, so that only `fma` fuses.
//
// No shader depends on the width of a subgroup. Sums in 32 strided lanes are shared out in one of two ways:
// a *quad* of threads holds eight lanes each, or a *warp* of 32 holds one each and meets at a barrier.
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
#extension GL_EXT_spirv_intrinsics : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_quad : require

#include "constants.glsl"

// SignedZeroInfNanPreserve, for floats of 32 bits.
spirv_execution_mode(capabilities = [4466], 4461, 32);

// A shader may ask for fewer threads; for coherent floats, if its threads read each other's; and for no
// room for its warps to meet in, if they never do.
#ifndef BLOCK
#define BLOCK THREADS
#endif
#ifndef COHERENT
#define COHERENT
#endif
#ifndef LANES
#define LANES BLOCK
#endif

layout(local_size_x = BLOCK) in;

#define PARAMETERS layout(push_constant) uniform Parameters
#define ARRAY(Name, Item, alignment) layout(buffer_reference, buffer_reference_align = alignment) buffer Name { Item at[]; }
#define GIVEN(pointer) (uint64_t(pointer) != 0)
#define UNROLLED(k, count) [[unroll]] for (uint k = 0; k < count; k++)
#define MINUS_INFINITY uintBitsToFloat(0xff800000u)
#define GROUP gl_WorkGroupID

const uint WARP = 32, QUADS = BLOCK / 4;
// ggml's numbers for the formats of the KV cache. Weights have these and more.
const uint F32 = 0, F16 = 1, BF16 = 30, Q8_0 = 8;

COHERENT ARRAY(Floats, float, 4);
ARRAY(Words, uint, 4);
ARRAY(Longs, uint64_t, 8);
ARRAY(Cells, uvec4, 16);

Floats after(Floats values, uint count) { return Floats(uint64_t(values) + 4 * uint64_t(count)); }

// With subgroups of 16, Mesa's software driver crashes wherever it would join two words into 64 bits,
// as it does for a mask of that width. So these two use sums.
Words word_at(uint64_t address) { return Words(address - uint(address) % 4); }
uint64_t joined(uint high, uint low) { return (uint64_t(high) << 32) + low; }

// Subgroups are full, so this numbers the threads as they lie in quads.
uint thread() { return gl_SubgroupID * gl_SubgroupSize + gl_SubgroupInvocationID; }
uint lane() { return thread() % WARP; }
uint warp() { return thread() / WARP; }
uint quad() { return thread() / 4; }
uint corner() { return thread() % 4; }

uint parts(uint count, uint size) { return (count + size - 1) / size; }
uint padded(uint width) { return parts(width, WARP) * WARP; }

// What a thread holds of its quad's 32 values: four of each half.
#define Eight mat2x4

// Which of the 32 those of one `side` are.
uvec4 places(uint side) { return side * 16 + corner() * 4 + uvec4(0, 1, 2, 3); }
vec4 within(vec4 values, uvec4 at, uint width) { return mix(vec4(0), values, lessThan(at, uvec4(width))); }

#define FOUR(array, i) vec4(array[(i).x], array[(i).y], array[(i).z], array[(i).w])

// Its share of the `values` from `first`, with zeros beyond `width`. No load is behind a branch.
Eight eight(Floats values, uint first, uint width) {
    Eight own;
    UNROLLED(side, 2) {
        const uvec4 at = first + places(side), i = min(at, width - 1);
        own[side] = within(FOUR(values.at, i), at, width);
    }
    return own;
}

Eight fused(Eight a, Eight b, Eight sums) { return Eight(fma(a[0], b[0], sums[0]), fma(a[1], b[1], sums[1])); }

// The whole quad gets the total, by the tree of `sum_lanes`.
float quad_sum(Eight sums) {
    vec4 sum = sums[0] + sums[1];
    sum += subgroupQuadSwapVertical(sum);
    sum += subgroupQuadSwapHorizontal(sum);
    return (sum.x + sum.z) + (sum.y + sum.w);
}

shared float lanes[LANES];

// Every thread brings a value, and gets its share of those of warp `which`.
Eight exchange(float own, uint which) {
    barrier();
    lanes[thread()] = own;
    barrier();
    const uvec4 low = which * WARP + places(0), high = low + 16;
    return Eight(FOUR(lanes, low), FOUR(lanes, high));
}

float quad_max(Eight values) {
    const vec4 four = max(values[0], values[1]);
    float top = max(max(four.x, four.y), max(four.z, four.w));
    top = max(top, subgroupQuadSwapVertical(top));
    return max(top, subgroupQuadSwapHorizontal(top));
}

// The whole workgroup calls these two.
float warp_sum(float own) { return quad_sum(exchange(own, warp())); }
float warp_max(float own) { return quad_max(exchange(own, warp())); }

// The loads that a loop issues before it uses the first. One by one, each would be a wait for memory.
const uint LOADS = 16;

// Whether the caller is the last of `callers` to get here. No caller waits for another. The `ticket`
// is then zero again.
bool is_last(Words tickets, uint ticket, uint callers) {
    memoryBarrierBuffer();
    if (atomicAdd(tickets.at[ticket], 1) + 1 < callers) return false;
    atomicExchange(tickets.at[ticket], 0);
    memoryBarrierBuffer();
    return true;
}
