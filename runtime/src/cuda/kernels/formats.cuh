// Matrices, and the choice of a routine for their format.
#pragma once

#include "linear_formats.cuh"
#include "lookup_formats.cuh"

// A routed expert's address is an offset into its slot. `column` is where its results start.
struct Matrix {
    u64 address;
    u32 format, width, rows, column;

    INLINE const u8 *row(u32 index, u32 row_bytes) const {
        const u8 *start = (const u8 *)(address + u64(index) * row_bytes);
        __builtin_assume(__isGlobal(start));
        return start;
    }
};

template <Type TYPE> struct Floats {
    static constexpr bool IS_QUANTIZED = false;

    static constexpr __device__ u32 bytes(u32 values) { return values * (TYPE == F32 ? 4 : 2); }

    static INLINE float at(const u8 *row, u32 i) {
        if (TYPE == F32) return ((const float *)row)[i];
        return TYPE == F16 ? from_half(((const u16 *)row)[i]) : from_bfloat(((const u16 *)row)[i]);
    }
};

template <typename T> struct Tag {
    using Format = T;
};

// Calls `use` with the tag of a format. The choice is made at run time, so that one launch can
// serve matrices of several formats.
template <typename Use> INLINE void with_format(u32 format, Use use) {
    switch (format) {
    case F32: return use(Tag<Floats<F32>>{});
    case F16: return use(Tag<Floats<F16>>{});
    case BF16: return use(Tag<Floats<BF16>>{});
    case Q8_0: return use(Tag<EightBits>{});
    case Q4_0: return use(Tag<FourBits>{});
    case Q4_K: return use(Tag<WithMinimum<false>>{});
    case Q5_K: return use(Tag<WithMinimum<true>>{});
    case Q6_K: return use(Tag<SixBits>{});
    case Q4_1: return use(Tag<ShortBlock<false, true>>{});
    case Q5_0: return use(Tag<ShortBlock<true, false>>{});
    case Q5_1: return use(Tag<ShortBlock<true, true>>{});
    case Q2_K: return use(Tag<TwoBits>{});
    case Q3_K: return use(Tag<ThreeBits>{});
    case MXFP4: return use(Tag<Microscaled>{});
    case IQ4_NL: return use(Tag<NonLinear>{});
    case IQ4_XS: return use(Tag<LongNonLinear>{});
    case IQ3_XXS: return use(Tag<SmallGridOfFour>{});
    case IQ3_S: return use(Tag<LargeGridOfFour>{});
    case IQ2_XXS: return use(Tag<SmallGridOfEight>{});
    case IQ2_XS: return use(Tag<MediumGridOfEight>{});
    case IQ2_S: return use(Tag<LargeGridOfEight>{});
    }
}
