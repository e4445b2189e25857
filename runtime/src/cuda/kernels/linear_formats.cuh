// The formats whose values are evenly spaced integers, scaled.
#pragma once

#include "unpacked.cuh"

struct EightBits : Unpacked<32, 34, 0> {
    static constexpr bool IS_COMMON = true;

    INLINE EightBits(const u8 *row, u32 index) {
        const u8 *block = row + bytes(32) * index;
        scale = half_at(block);
        read_quads(block + 2, quads);
    }
};

struct FourBits : Unpacked<32, 18, 8> {
    static constexpr bool IS_COMMON = true;

    INLINE FourBits(const u8 *row, u32 index) {
        const u8 *block = row + bytes(32) * index;
        scale = half_at(block);
        u32 packed[4];
        read_quads(block + 2, packed);
#pragma unroll
        for (u32 q = 0; q < 4; q++) {
            quads[q] = packed[q] & NIBBLES;
            quads[q + 4] = packed[q] >> 4 & NIBBLES;
        }
    }
};

// Q4_K, and with `FIFTH_BITS` Q5_K. Their blocks are aligned to 16 bytes.
template <bool FIFTH_BITS> struct WithMinimum : Unpacked<256, FIFTH_BITS ? 176 : 144, 0, Extra::MINIMUM> {
    static constexpr bool IS_COMMON = true;

    INLINE WithMinimum(const u8 *row, u32 index) {
        const uint4 *block = (const uint4 *)(row + this->bytes(index * 32));
        const u32 part = index % 8, shift = part % 4 * 8;
        const uint4 header = block[0];
        const u32 scales = header.y >> shift, minima = header.z >> shift, shared = header.w >> shift;
        const u32 own_scale = part < 4 ? scales & 63 : (shared & 15) | (scales >> 2 & 48);
        const u32 own_minimum = part < 4 ? minima & 63 : (shared >> 4 & 15) | (minima >> 2 & 48);
        this->scale = from_half(header.x) * float(own_scale);
        this->minimum = from_half(header.x >> 16) * float(own_minimum);
#pragma unroll
        for (u32 half = 0; half < 2; half++) {
            const uint4 low = block[(FIFTH_BITS ? 3 : 1) + part / 2 * 2 + half];
            const uint4 high = FIFTH_BITS ? block[1 + half] : uint4{};
            this->quads[half * 4] = join(low.x, high.x, part);
            this->quads[half * 4 + 1] = join(low.y, high.y, part);
            this->quads[half * 4 + 2] = join(low.z, high.z, part);
            this->quads[half * 4 + 3] = join(low.w, high.w, part);
        }
    }

    static INLINE u32 join(u32 low, u32 high, u32 part) {
        return (low >> part % 2 * 4 & NIBBLES) | (high >> part & ONES) << 4;
    }
};

struct SixBits : Unpacked<256, 210, 32, Extra::FACTORS> {
    static constexpr bool IS_COMMON = true;

    INLINE SixBits(const u8 *row, u32 index) {
        const u8 *block = row + bytes(index * 32);
        const u32 part = index % 8, side = part / 4, quarter = part % 4;
        scale = half_at(block + 208);
        factors[0] = (signed char)block[192 + part * 2];
        factors[1] = (signed char)block[193 + part * 2];
        u32 low[8], high[8];
        read_quads(block + side * 64 + quarter % 2 * 32, low);
        read_quads(block + 128 + side * 32, high);
#pragma unroll
        for (u32 q = 0; q < 8; q++) {
            quads[q] = (low[q] >> quarter / 2 * 4 & NIBBLES) | (high[q] >> quarter * 2 & PAIRS) << 4;
        }
    }
};

// Q4_1, Q5_0 and Q5_1. With a minimum, blocks are aligned to four bytes.
template <bool FIFTH_BITS, bool MINIMUM>
struct ShortBlock : Unpacked<32, 18 + 4 * FIFTH_BITS + 2 * MINIMUM, MINIMUM ? 0 : 16, MINIMUM ? Extra::MINIMUM : Extra::NONE> {
    INLINE ShortBlock(const u8 *row, u32 index) {
        constexpr u32 HEADER = MINIMUM ? 4 : 2;
        const u8 *block = row + this->bytes(32) * index;
        this->scale = half_at(block);
        if (MINIMUM) this->minimum = -half_at(block + 2);
        u32 packed[FIFTH_BITS + 4];
        read_quads<HEADER>(block + HEADER, packed);
        const u32 fifths = FIFTH_BITS ? packed[0] : 0;
#pragma unroll
        for (u32 q = 0; q < 8; q++) {
            this->quads[q] = (packed[FIFTH_BITS + q % 4] >> q / 4 * 4 & NIBBLES) | spread_bits(fifths >> 4 * q) << 4;
        }
    }
};

// Q2_K. A weight times its factor still fits a byte.
struct TwoBits : Unpacked<256, 84, 0, Extra::HALF_MINIMA> {
    INLINE TwoBits(const u8 *row, u32 index) {
        const u8 *block = row + bytes(index * 32);
        const u32 part = index % 8, nibbles = ((const u16 *)block)[part];
        scale = half_at(block + 80), minimum = half_at(block + 82);
        factors[0] = nibbles >> 4 & 15, factors[1] = nibbles >> 12;
        read_quads<4>(block + 16 + part / 4 * 32, quads);
#pragma unroll
        for (u32 q = 0; q < 8; q++) quads[q] = (quads[q] >> part % 4 * 2 & PAIRS) * (nibbles >> q / 4 * 8 & 15);
    }
};

// Q3_K.
struct ThreeBits : Unpacked<256, 110, 4, Extra::FACTORS> {
    INLINE ThreeBits(const u8 *row, u32 index) {
        const u8 *block = row + bytes(index * 32);
        const u32 part = index % 8;
        scale = half_at(block + 108);
        const u16 *packed = (const u16 *)(block + 96);
        const u32 both = (packed[part % 4] >> part / 4 * 4 & 0x0f0f) | (packed[4 + part % 2] >> part / 2 * 2 & 0x0303) << 4;
        factors[0] = int(both & 255) - 32, factors[1] = int(both >> 8) - 32;
        u32 low[8], high[8];
        read_quads(block + 32 + part / 4 * 32, low);
        read_quads(block, high);
#pragma unroll
        for (u32 q = 0; q < 8; q++) quads[q] = (low[q] >> part % 4 * 2 & PAIRS) | (high[q] >> part & ONES) << 2;
    }
};
