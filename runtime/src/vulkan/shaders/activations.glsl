// Rounding activations to blocks.
#ifndef ACTIVATIONS_GLSL
#define ACTIVATIONS_GLSL

#include "math.glsl"

// 32 activations within +-127. The `header` has their scale, the sum times that, the sum, and the sums
// of the halves in 16 bits each.
struct Block {
    uvec4 low, high, header;
};

ARRAY(Blocks, Block, 16);
ARRAY(Fours, vec4, 16);

// Compared as integers, a NaN is the largest value, and so reaches the result.
float largest_of(Eight values) {
    const uvec4 four = max(floatBitsToUint(values[0]) & ~SIGN, floatBitsToUint(values[1]) & ~SIGN);
    uint top = max(max(four.x, four.y), max(four.z, four.w));
    top = max(top, subgroupQuadSwapVertical(top));
    return uintBitsToFloat(max(top, subgroupQuadSwapHorizontal(top)));
}

// The subtractions round it to a half float's 11 bits.
float scale_for(float largest) {
    const float exact = divide(largest, 127.0), spread = exact * 8193.0;
    return spread - (spread - exact);
}

ivec4 integers(vec4 values, float largest) {
    const float inverse = largest > 1e-30 ? divide(127.0, largest) : 0.0;
    return floatBitsToInt(values * inverse + ROUNDER) << 24 >> 24;
}

// A thread's words of its quad's block: one of each half, and one of the header.
uvec3 quantize(Eight values) {
    const float largest = largest_of(values), scale = scale_for(largest);
    uvec2 words;
    ivec2 sums;
    UNROLLED(side, 2) {
        const ivec4 own = integers(values[side], largest);
        words[side] = own.x & 255 | (own.y & 255) << 8 | (own.z & 255) << 16 | own.w << 24;
        sums[side] = own.x + own.y + own.z + own.w;
    }
    sums += subgroupQuadSwapVertical(sums);
    sums += subgroupQuadSwapHorizontal(sums);
    const int sum = sums.x + sums.y;
    const uvec4 header = uvec4(floatBitsToUint(vec2(scale, scale * float(sum))), sum, sums.x & 0xffff | sums.y << 16);
    return uvec3(words, header[corner()]);
}

// A quad stores the block that starts at value `first`, in each form that is given.
void store_block(Eight own, uint first, Floats values, Blocks blocks) {
    const uvec3 words = quantize(own);
    if (GIVEN(values)) UNROLLED(side, 2) Fours(values).at[(first + places(side).x) / 4] = own[side];
    if (GIVEN(blocks)) UNROLLED(k, 3) Words(blocks).at[first / WARP * 12 + 4 * k + corner()] = words[k];
}

// The whole workgroup brings a value each, of which the first `count` are stored from value `first` on.
void store_activations(float value, uint first, uint count, Floats values, Blocks blocks) {
    const Eight own = exchange(value, quad() % WARPS);
    if (quad() < WARPS && quad() * WARP < count) store_block(own, first + quad() * WARP, values, blocks);
}

#endif
