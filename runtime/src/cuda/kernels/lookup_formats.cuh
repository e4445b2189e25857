// The formats whose values come from codebooks.
#pragma once

// `cargo xtask ptx` makes this from the `gguf` crate's tables. `*_VALUES` are 16 signed bytes.
// `*_POINTS` hold a nibble for each value of a point: its place in the bytes of `*_MAGNITUDES`.
#include "codebooks.cuh"
#include "unpacked.cuh"

// Each of the four lowest nibbles of `places`, which must be under 8, picks a byte of the two words.
INLINE u32 pick_bytes(u32 low, u32 high, u32 places) {
    u32 picked;
    asm("prmt.b32 %0, %1, %2, %3;" : "=r"(picked) : "r"(low), "r"(high), "r"(places));
    return picked;
}

INLINE u32 pick_bytes(u64 bytes, u32 places) { return pick_bytes(u32(bytes), u32(bytes >> 32), places); }

// Looks up 16 bytes of nibbles, of which the low ones come first.
template <u32 ALIGNMENT> INLINE void look_up(ulonglong2 values, const u8 *nibbles, u32 (&quads)[8]) {
    u32 packed[4];
    read_quads<ALIGNMENT>(nibbles, packed);
#pragma unroll
    for (u32 q = 0; q < 4; q++) {
        const u32 places = packed[q] & 0x77777777, sides = 0x32103210 | (packed[q] >> 1 & 0x44444444);
        const auto four = [&](u32 shift) {
            return pick_bytes(pick_bytes(values.x, places >> shift), pick_bytes(values.y, places >> shift), sides >> shift);
        };
        const u32 first = four(0), second = four(16);
        quads[q] = pick_bytes(first, second, 0x6420);
        quads[q + 4] = pick_bytes(first, second, 0x7531);
    }
}

// MXFP4. Its blocks start at any address.
struct Microscaled : Unpacked<32, 17, 0> {
    INLINE Microscaled(const u8 *row, u32 index) {
        const u8 *block = row + bytes(32) * index;
        const u32 exponent = block[0];
        scale = __uint_as_float(exponent < 2 ? 1 << 21 + exponent : exponent - 1 << 23);
        look_up<1>(MXFP4_VALUES, block + 1, quads);
    }
};

// IQ4_NL.
struct NonLinear : Unpacked<32, 18, 0> {
    INLINE NonLinear(const u8 *row, u32 index) {
        const u8 *block = row + bytes(32) * index;
        scale = half_at(block);
        look_up<2>(IQ4_VALUES, block + 2, quads);
    }
};

// IQ4_XS. Its blocks are aligned to eight bytes.
struct LongNonLinear : Unpacked<256, 136, 0> {
    INLINE LongNonLinear(const u8 *row, u32 index) {
        const u8 *block = row + bytes(index * 32);
        const u32 part = index % 8;
        const uint2 header = *(const uint2 *)block;
        const int factor = (header.y >> 4 * part & 15) | (header.x >> 16 + 2 * part & 3) << 4;
        scale = from_half(header.x) * float(factor - 32);
        look_up<4>(IQ4_VALUES, block + 8 + 16 * part, quads);
    }
};

// Four magnitudes, each negated if its bit of `signs` is set. None is zero, so no carry crosses bytes.
INLINE u32 signed_quad(u64 magnitudes, u32 places, u32 signs) {
    const u32 negative = spread_bits(signs);
    return (pick_bytes(magnitudes, places) ^ negative * 255) + negative;
}

// The eighth sign makes the number of negative values even.
INLINE u32 eight_signs(u32 seven) { return seven | __popc(seven) << 7; }

// The factors of the grid formats are the odd numbers.
INLINE int odd(u32 bits) { return 2 * (bits & 15) + 1; }

INLINE u32 byte_of(u32 word, u32 which) { return word >> 8 * which & 255; }

// IQ3_XXS.
struct SmallGridOfFour : Unpacked<256, 98, 0> {
    INLINE SmallGridOfFour(const u8 *row, u32 index) {
        const u8 *block = row + bytes(index * 32);
        const u32 part = index % 8, signs_and_factor = word_at(block + 66 + 4 * part);
        scale = half_at(block) * 0.25f * float(odd(signs_and_factor >> 28));
        u32 points[2];
        read_quads(block + 2 + 8 * part, points);
#pragma unroll
        for (u32 q = 0; q < 8; q++) {
            const u32 signs = eight_signs(signs_and_factor >> q / 2 * 7 & 127) >> q % 2 * 4;
            quads[q] = signed_quad(IQ3_XXS_MAGNITUDES, IQ3_XXS_POINTS[byte_of(points[q / 4], q % 4)], signs);
        }
    }
};

// IQ3_S.
struct LargeGridOfFour : Unpacked<256, 110, 0> {
    INLINE LargeGridOfFour(const u8 *row, u32 index) {
        const u8 *block = row + bytes(index * 32);
        const u32 part = index % 8, ninth_bits = block[66 + part], signs = word_at(block + 74 + 4 * part);
        scale = half_at(block) * float(odd(block[106 + part / 2] >> part % 2 * 4));
        u32 points[2];
        read_quads(block + 2 + 8 * part, points);
#pragma unroll
        for (u32 q = 0; q < 8; q++) {
            const u32 point = byte_of(points[q / 4], q % 4) | (ninth_bits >> q & 1) << 8;
            quads[q] = signed_quad(IQ3_S_MAGNITUDES, IQ3_S_POINTS[point], signs >> 4 * q);
        }
    }
};

template <u32 BLOCK_BYTES, Extra KIND> struct GridOfEight : Unpacked<256, BLOCK_BYTES, 0, KIND> {
    INLINE void set_eight(u32 which, u64 magnitudes, u32 places, u32 signs) {
        this->quads[2 * which] = signed_quad(magnitudes, places, signs);
        this->quads[2 * which + 1] = signed_quad(magnitudes, places >> 16, signs >> 4);
    }

    INLINE void set_factors(u32 nibbles) { this->factors[0] = odd(nibbles), this->factors[1] = odd(nibbles >> 4); }
};

// IQ2_XXS.
struct SmallGridOfEight : GridOfEight<66, Extra::NONE> {
    INLINE SmallGridOfEight(const u8 *row, u32 index) {
        const u8 *block = row + bytes(index * 32);
        u32 words[2];
        read_quads(block + 2 + index % 8 * 8, words);
        const u32 points = words[0], signs_and_factor = words[1];
        scale = half_at(block) * 0.125f * float(odd(signs_and_factor >> 28));
#pragma unroll
        for (u32 i = 0; i < 4; i++) {
            set_eight(i, IQ2_XXS_MAGNITUDES, IQ2_XXS_POINTS[byte_of(points, i)], eight_signs(signs_and_factor >> 7 * i & 127));
        }
    }
};

// IQ2_XS.
struct MediumGridOfEight : GridOfEight<74, Extra::FACTORS> {
    INLINE MediumGridOfEight(const u8 *row, u32 index) {
        const u8 *block = row + bytes(index * 32);
        const u32 part = index % 8;
        scale = half_at(block) * 0.125f;
        set_factors(block[66 + part]);
#pragma unroll
        for (u32 i = 0; i < 4; i++) {
            const u32 code = ((const u16 *)(block + 2 + 8 * part))[i];
            set_eight(i, IQ2_XS_MAGNITUDES, IQ2_XS_POINTS[code & 511], eight_signs(code >> 9));
        }
    }
};

// IQ2_S.
struct LargeGridOfEight : GridOfEight<82, Extra::FACTORS> {
    INLINE LargeGridOfEight(const u8 *row, u32 index) {
        const u8 *block = row + bytes(index * 32);
        const u32 part = index % 8, upper_bits = block[66 + part];
        const u32 points = word_at(block + 2 + 4 * part), signs = word_at(block + 34 + 4 * part);
        scale = half_at(block) * 0.125f;
        set_factors(block[74 + part]);
#pragma unroll
        for (u32 i = 0; i < 4; i++) {
            const u32 point = byte_of(points, i) | (upper_bits >> 2 * i & 3) << 8;
            set_eight(i, IQ2_S_MAGNITUDES, IQ2_S_POINTS[point], signs >> 8 * i);
        }
    }
};
