// What every quantised format is unpacked to. Constructing a format reads the `index`-th 32 weights
// of a row. The `kernels` crate's `plain` module describes the layouts.
#pragma once

#include "common.cuh"

// The products of 16 pairs of signed bytes, added to `total`.
INLINE int dot_bytes(uint4 a, uint4 b, int total) {
    const auto dp4a = [&](u32 a, u32 b) { asm("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(total) : "r"(a), "r"(b)); };
    dp4a(a.x, b.x), dp4a(a.y, b.y), dp4a(a.z, b.z), dp4a(a.w, b.w);
    return total;
}

INLINE float half_at(const u8 *bytes) { return from_half(*(const u16 *)bytes); }

// Most blocks are aligned to less than a word, so words are read and shifted. No word is read that
// has none of the bytes, and a matrix's room on the GPU is whole words.
template <u32 ALIGNMENT = 2, u32 COUNT> INLINE void read_quads(const u8 *bytes, u32 (&quads)[COUNT]) {
    const u32 skew = u32(u64(bytes)) & 4 - ALIGNMENT;
    const u32 *words = (const u32 *)(bytes - skew);
    u32 word = words[0];
#pragma unroll
    for (u32 q = 0; q < COUNT; q++) {
        const u32 next = words[q + (q + 1 < COUNT || skew)];
        if (ALIGNMENT == 4) quads[q] = word;
        else asm("shf.r.wrap.b32 %0, %1, %2, %3;" : "=r"(quads[q]) : "r"(word), "r"(next), "r"(skew * 8));
        word = next;
    }
}

// At an even address.
INLINE u32 word_at(const u8 *bytes) { return ((const u16 *)bytes)[0] | u32(((const u16 *)bytes)[1]) << 16; }

constexpr u32 NIBBLES = 0x0f0f0f0f, PAIRS = 0x03030303, ONES = 0x01010101;

// The lowest four bits, one to a byte.
INLINE u32 spread_bits(u32 bits) { return (bits & 15) * 0x00204081 & ONES; }

// What a format has beside its bytes and its scale. A weight is `scale * (byte - OFFSET)`, and then:
enum class Extra {
    NONE,
    // less `minimum`;
    MINIMUM,
    // times the one of `factors` that goes with its 16;
    FACTORS,
    // less `minimum` times that factor.
    HALF_MINIMA,
};

// The two floats whose product a run's minima add to a sum.
INLINE float2 half_minima_term(float minimum, int first, int second, const Block &input) {
    return {-(minimum * input.scale), float(first * input.half_sums[0] + second * input.half_sums[1])};
}

template <u32 BLOCK_VALUES, u32 BLOCK_BYTES, int OFFSET, Extra KIND = Extra::NONE> struct Unpacked {
    static constexpr Extra EXTRA = KIND;
    static constexpr bool IS_QUANTIZED = true, HAS_MINIMUM = KIND == Extra::MINIMUM || KIND == Extra::HALF_MINIMA;
    // A common format gets loops of its own. The rest share theirs, which keeps the PTX small.
    static constexpr bool IS_COMMON = false;
    u32 quads[8];
    float scale, minimum = 0;
    int factors[2] = {1, 1};

    static constexpr __device__ u32 bytes(u32 values) { return values / BLOCK_VALUES * BLOCK_BYTES; }

    INLINE uint4 half(u32 which) const {
        return {quads[which * 4], quads[which * 4 + 1], quads[which * 4 + 2], quads[which * 4 + 3]};
    }

    // The same, less the offset. Adding first keeps a borrow from crossing bytes.
    INLINE uint4 centred_half(u32 which) const {
        const auto centred = [](u32 quad) { return OFFSET ? quad + (128 - OFFSET) * ONES ^ 0x80808080 : quad; };
        const uint4 raw = half(which);
        return {centred(raw.x), centred(raw.y), centred(raw.z), centred(raw.w)};
    }

    INLINE int dot(const Block &input) const {
        const auto half_dot = [&](u32 which, int total) { return dot_bytes(half(which), input.halves[which], total); };
        if (KIND != Extra::FACTORS) return half_dot(1, half_dot(0, -OFFSET * input.sum));
        return factors[0] * half_dot(0, -OFFSET * input.half_sums[0]) + factors[1] * half_dot(1, -OFFSET * input.half_sums[1]);
    }

    INLINE float2 minimum_term(const Block &input) const {
        if (KIND == Extra::HALF_MINIMA) return half_minima_term(minimum, factors[0], factors[1], input);
        return {-minimum, input.scaled_sum};
    }
};
