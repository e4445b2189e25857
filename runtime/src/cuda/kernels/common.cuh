// What all kernels share. Each function gives the same bits as its namesake in the `kernels` crate,
// which needs `--fmad=false`: a multiply and an add are fused only where `fmaf` says so.
#pragma once
#include "constants.cuh"

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;

constexpr u32 WARP = 32;
constexpr u32 ALL_LANES = 0xffffffff;
// Adding this rounds a small float to a whole number, which its low bits then hold.
constexpr float ROUNDER = 12582912.0f;

// Left to pick the occupancy itself, the assembler spills registers to reach it.
#define KERNEL extern "C" __global__ __launch_bounds__(THREADS, 2) void
// For one that cannot do with the 128 registers that two blocks leave to a thread.
#define ROOMY_KERNEL extern "C" __global__ __launch_bounds__(THREADS, 1) void
#define INLINE __device__ __forceinline__

// ggml's numbers for the formats of weights and of the KV cache.
enum Type : u32 {
    F32 = 0, F16 = 1, BF16 = 30,
    Q4_0 = 2, Q4_1 = 3, Q5_0 = 6, Q5_1 = 7, Q8_0 = 8,
    Q2_K = 10, Q3_K = 11, Q4_K = 12, Q5_K = 13, Q6_K = 14,
    IQ2_XXS = 16, IQ2_XS = 17, IQ2_S = 22, IQ3_XXS = 18, IQ3_S = 21, IQ4_NL = 20, IQ4_XS = 23, MXFP4 = 39,
};

// 32 activations within +-127, with the sums that formats with offsets or minima need.
struct alignas(16) Block {
    uint4 halves[2];
    float scale;
    float scaled_sum;
    int sum;
    short half_sums[2];
};

// A run of sorted choices, and the slot of the expert that they fell on.
struct alignas(16) Tile {
    u64 address;
    u32 first;
    u32 count;
};

struct Choice {
    u32 expert;
    float weight;
};

// Where one kind of expert ends in the sorted lists. The next kind starts there.
struct Bounds {
    u32 groups, choices, tiles;
};

// The remainder tells the compiler which tests of an index are needless.
INLINE u32 thread() { return threadIdx.x % THREADS; }
INLINE u32 lane() { return thread() % WARP; }
INLINE u32 warp() { return thread() / WARP; }
INLINE u32 padded(u32 width) { return (width + WARP - 1) / WARP * WARP; }
INLINE float minus_infinity() { return __uint_as_float(0xff800000); }

INLINE float from_half(u16 bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}

INLINE u16 to_half(float value) {
    u16 bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}

INLINE float from_bfloat(u16 bits) { return __uint_as_float(u32(bits) << 16); }

INLINE u16 to_bfloat(float value) {
    const u32 bits = __float_as_uint(value);
    return value != value ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

// Every lane gets the total, by the tree of `sum_lanes`.
INLINE float warp_sum(float value) {
#pragma unroll
    for (u32 half = WARP / 2; half > 0; half /= 2) value += __shfl_xor_sync(ALL_LANES, value, half);
    return value;
}

// Totals several `sums` by the same tree, in far fewer shuffles. The `i`-th `WARP / COUNT` lanes get
// the total of `sums[i]`.
template <u32 COUNT, u32 HALF = WARP / 2> INLINE float warp_sums(float (&sums)[COUNT]) {
    constexpr u32 KEPT = COUNT * HALF / WARP;
    if constexpr (KEPT == 0) {
        sums[0] += __shfl_xor_sync(ALL_LANES, sums[0], HALF);
    } else {
        const bool upper = lane() & HALF;
#pragma unroll
        for (u32 i = 0; i < KEPT; i++) {
            const float low = sums[i], high = sums[i + KEPT];
            sums[i] = (upper ? high : low) + __shfl_xor_sync(ALL_LANES, upper ? low : high, HALF);
        }
    }
    if constexpr (HALF > 1) warp_sums<COUNT, HALF / 2>(sums);
    return sums[0];
}

// The largest in each run of `LANES`.
template <u32 LANES = WARP, typename T> INLINE T warp_max(T value) {
#pragma unroll
    for (u32 half = LANES / 2; half > 0; half /= 2) value = max(value, __shfl_xor_sync(ALL_LANES, value, half));
    return value;
}

INLINE void prefetch(const void *address) { asm("prefetch.global.L2 [%0];" ::"l"(__cvta_generic_to_global(address))); }

// The compiler would otherwise sink a load to the branch that uses it.
INLINE void keep_loads_above() { asm volatile("" ::: "memory"); }

// Calls `run(size)`, from a copy of its code in which `size` is a constant if it is the `USUAL` one. A
// kernel that few warps run takes as long as its instructions do, and most of those test and clamp.
template <u32 USUAL, typename Run> INLINE void specialised(u32 size, Run run) { size == USUAL ? run(USUAL) : run(size); }

// Calls `use(load(i), i)` in order, for `i` from `first` below `count`. A plain loop waits for memory
// at every turn, even unrolled, since no load moves above its exit test. This waits once a `BATCH`.
// `load` must not branch, and is given the last index in place of those beyond it.
template <u32 BATCH, u32 STRIDE, typename Load, typename Use> INLINE void in_batches(u32 first, u32 count, Load load, Use use) {
    // A short row, or the end of one, is not worth a whole batch.
    constexpr u32 FEW = BATCH >= 8 ? 2 : 0, LAST = (BATCH - 1) * STRIDE;
    const auto batch = [&](u32 last) {
        decltype(load(0u)) loaded[BATCH];
        // A `load` that takes a u64, which cannot wrap, needs one address register for a whole batch.
#pragma unroll
        for (u32 k = 0; k < BATCH; k++) loaded[k] = load(u64(first) + min(k * STRIDE, last));
        keep_loads_above();
#pragma unroll
        for (u32 k = 0; k < BATCH; k++) {
            if (k * STRIDE <= last) use(loaded[k], first + k * STRIDE);
        }
    };
#pragma unroll 1
    for (; first + FEW * STRIDE < count; first += BATCH * STRIDE) {
        if constexpr (BATCH < 64) batch(count - 1 - first);
        else specialised<LAST>(min(count - 1 - first, LAST), batch);
    }
    if constexpr (FEW > 0) in_batches<FEW, STRIDE>(first, count, load, use);
}

// Values that are loaded together.
template <u32 COUNT> struct Cells {
    float at[COUNT];

    // Zeroes those of a lane's share of a row that lie beyond its `width`.
    INLINE void trim(u32 width) {
#pragma unroll
        for (u32 c = 0; c < COUNT; c++) at[c] = __uint_as_float(__float_as_uint(at[c]) & -u32(c * WARP + lane() < width));
    }
};

// A lane's share of `width` values, with the last in place of those beyond. Nothing waits for them yet.
template <u32 COUNT> INLINE Cells<COUNT> raw_cells(const float *values, u32 width, u32 stride = 1) {
    Cells<COUNT> cells;
#pragma unroll
    for (u32 c = 0; c < COUNT; c++) cells.at[c] = values[min(c * WARP + lane(), width - 1) * stride];
    return cells;
}

// The same, with zeros beyond.
template <u32 COUNT> INLINE Cells<COUNT> lane_cells(const float *values, u32 width, u32 stride = 1) {
    Cells<COUNT> cells = raw_cells<COUNT>(values, width, stride);
    cells.trim(width);
    return cells;
}

// Whether the caller is the last of `callers` to get here. No caller waits for another. What each did
// before is then done, and the `ticket` is zero again.
INLINE bool is_last(u32 *ticket, u32 callers) {
    __threadfence();
    if (atomicAdd(ticket, 1) + 1 < callers) return false;
    *ticket = 0;
    return true;
}

// The factor of an RMS norm, computed by a whole warp.
template <u32 BATCH> INLINE float rms_scale(const float *values, u32 width, float epsilon) {
    float squares = 0;
    in_batches<BATCH, WARP>(lane(), width, [&](u64 i) { return values[i]; }, [&](float value, u32) { squares = fmaf(value, value, squares); });
    return 1.0f / sqrtf(warp_sum(squares) / float(width) + epsilon);
}
