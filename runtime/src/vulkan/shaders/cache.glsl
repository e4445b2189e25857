// The KV cache. A position holds every key head and then every value head, each in one format.
#include "activations.glsl"

ARRAY(Shorts, uint16_t, 2);
ARRAY(WordPairs, uvec2, 8);

// A block of Q8_0, in shorts.
const uint Q8_0_SHORTS = 17;

uint head_bytes(uint format, uint width) { return format == F32 ? width * 4 : format == Q8_0 ? width / 32 * Q8_0_SHORTS * 2 : width * 2; }

// Every placement reads the cache on the GPU, so the driver's own conversion of half floats serves.
vec2 widen(uint format, uint word) { return format == BF16 ? uintBitsToFloat(uvec2(word << 16, word & 0xffff0000u)) : unpackHalf2x16(word); }

uint short_of(uint64_t head, uint i) { return uint(Shorts(head).at[i]); }

float cached(uint format, uint64_t head, uint i) {
    if (format == F32) return Floats(head).at[i];
    if (format != Q8_0) return widen(format, short_of(head, i)).x;
    const uint block = i / 32 * Q8_0_SHORTS;
    return widen(F16, short_of(head, block)).x * float(bitfieldExtract(int(short_of(head, block + 1 + i % 32 / 2)), int(i % 2 * 8), 8));
}

// A thread's share of a head's values from `first`, with zeros beyond its `width`.
Eight cached_eight(uint format, uint64_t head, uint first, uint width) {
    Eight own;
    UNROLLED(side, 2) {
        const uvec4 at = first + places(side), i = min(at, width - 1);
        if (format == Q8_0) {
            const uint block = first / 32 * Q8_0_SHORTS, pair = block + 1 + places(side).x / 2;
            const ivec4 bytes = ivec2(short_of(head, pair), short_of(head, pair + 1)).xxyy << ivec4(24, 16, 24, 16) >> 24;
            own[side] = widen(F16, short_of(head, block)).x * vec4(bytes);
        } else if (format != F32 && width % 4 == 0) {
            const uvec2 words = WordPairs(head).at[i.x / 4];
            own[side] = within(vec4(widen(format, words.x), widen(format, words.y)), at, width);
        } else {
            UNROLLED(k, 4) own[side][k] = cached(format, head, i[k]);
            own[side] = within(own[side], at, width);
        }
    }
    return own;
}

// The whole workgroup calls it, and a warp brings 32 neighbouring values of a head.
void store_cached(uint format, uint64_t head, uint i, float value, bool wanted) {
    if (format == Q8_0) {
        const float largest = largest_of(exchange(value, warp()));
        const uint own = integers(vec4(value), largest).x & 255, pair = own | subgroupQuadSwapHorizontal(own) << 8, block = i / 32 * Q8_0_SHORTS;
        if (wanted && i % 2 == 0) Shorts(head).at[block + 1 + i % 32 / 2] = uint16_t(pair);
        if (wanted && i % 32 == 0) Shorts(head).at[block] = uint16_t(to_half(scale_for(largest)));
    } else if (wanted) {
        if (format == F32) Floats(head).at[i] = value;
        else Shorts(head).at[i] = uint16_t(format == F16 ? to_half(value) : to_bfloat(value));
    }
}
