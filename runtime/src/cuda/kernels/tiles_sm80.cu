// Quantised products on the tensor cores of sm_80 and later, with their wider instruction.
#include "tiles.cuh"

// One 16 x 32 by 32 x 8 product. For a half alone, the other half's inputs are zero.
struct WideDots : Fragments {
    using Fragments::Fragments;

    INLINE void multiply(u32 low, u32 high, int (&dots)[2][2]) const {
        asm volatile("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                     : "+r"(dots[0][0]), "+r"(dots[0][1]), "+r"(dots[1][0]), "+r"(dots[1][1])
                     : "r"(weights[0][0]), "r"(weights[1][0]), "r"(weights[0][1]), "r"(weights[1][1]), "r"(low), "r"(high));
    }

    template <bool APART> INLINE void add(u32 group, int (&dots)[2][2][2]) const {
        multiply(inputs(group, 0), APART ? 0 : inputs(group, 1), dots[0]);
        if (APART) multiply(0, inputs(group, 1), dots[1]);
    }
};

TILE_KERNEL(tiles_sm80, multiply_quantized<WideDots>)
