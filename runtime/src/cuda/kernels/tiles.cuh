// Products of a matrix with many rows of activations. `blockIdx.x` picks a tile of tokens, and
// `blockIdx.y` some rows of the matrix.
#pragma once

#include "formats.cuh"
#include "math.cuh"

// What becomes of a result. To activate, `out` must hold the gate's.
enum Ending : u32 { REPLACE, ADD, ACTIVATE };

// Without `tiles` the tokens are `0..tokens`. With them, a block takes one of those between
// `bounds[0]` and `bounds[1]`. `members`, if given, maps a token to its row of the input.
#define TILE_PARAMETERS                                                                                \
    Matrix matrix, const Tile *tiles, const Bounds *bounds, u32 tokens, const u32 *members,            \
        const float *values, const Block *blocks, u32 input_stride, float *out, Block *out_blocks,     \
        u32 out_stride, u32 ending, float scale

#define TILE_KERNEL(name, multiply)                                                                    \
    KERNEL name(TILE_PARAMETERS) {                                                                     \
        const Tile tile = own_tile(tiles, bounds, tokens);                                             \
        if (tile.count == 0) return;                                                                   \
        matrix.address += tile.address;                                                                \
        multiply({matrix, tile, members, values, blocks, input_stride, out, out_blocks, out_stride,    \
                  ending, scale});                                                                     \
    }

INLINE Tile own_tile(const Tile *tiles, const Bounds *bounds, u32 tokens) {
    if (!tiles) return {0, blockIdx.x * TILE_TOKENS, min(TILE_TOKENS, tokens - blockIdx.x * TILE_TOKENS)};
    const u32 index = bounds[0].tiles + blockIdx.x;
    return index < bounds[1].tiles ? tiles[index] : Tile{};
}

// Tokens are multiplied in groups of this many.
constexpr u32 GROUP = 8;

// A block's results by token and row. The padding keeps a warp's in different banks.
template <u32 ROWS> using Totals = float[TILE_TOKENS][ROWS + 4];

struct Product {
    Matrix matrix;
    Tile tile;
    const u32 *members;
    const float *values;
    const Block *blocks;
    u32 input_stride;
    float *out;
    Block *out_blocks;
    u32 out_stride, ending;
    float scale;

    INLINE u32 groups() const { return (tile.count + GROUP - 1) / GROUP; }

    // Where the input of the tile's `token` starts, in values. The last one fills its group.
    INLINE u64 input(u32 token) const {
        const u32 place = tile.first + min(token, tile.count - 1);
        return u64(members ? members[place] : place) * input_stride;
    }

    // A warp stores 32 rows of a token at a time.
    template <u32 ROWS> INLINE void store(const Totals<ROWS> &totals) const {
        __syncthreads();
        for (u32 i = threadIdx.x; i < tile.count * ROWS; i += THREADS) {
            const u32 token = i / ROWS, row = blockIdx.y * ROWS + i % ROWS;
            const u64 index = u64(tile.first + token) * out_stride + matrix.column + row;
            const bool real = row < matrix.rows;
            const float total = real ? totals[token][i % ROWS] : 0.0f;
            if (ending != ACTIVATE) {
                if (real) out[index] = ending == ADD ? fmaf(scale, total, out[index]) : scale * total;
            } else if (row < padded(matrix.rows)) {
                store_activation(real ? silu(out[index]) * total : 0.0f, index, out, out_blocks);
            }
        }
    }
};

// The rows of a quantised matrix that a block takes, 16 to a warp.
constexpr u32 TILE_ROWS = 128;
// The runs of 32 weights in a step.
constexpr u32 STEP = 4;

// A step's weights, as signed bytes whatever their format, and its activations. Each row has a
// spare cell, which keeps eight rows in different banks.
struct Step {
    uint4 weights[TILE_ROWS][2 * STEP + 1];
    uint4 inputs[TILE_TOKENS][3 * STEP + 1];
    float scales[TILE_ROWS][STEP], minima[TILE_ROWS][STEP];
    short2 factors[TILE_ROWS][STEP];

    INLINE const Block &input(u32 token, u32 run) const { return ((const Block *)inputs[token])[run]; }

    template <typename Format> INLINE void unpack(const Matrix &matrix, u32 rows, u32 first_run, u32 runs) {
        constexpr u32 ROUNDS = TILE_ROWS * STEP / THREADS, UNROLLED = Format::IS_COMMON ? ROUNDS : 1;
#pragma unroll UNROLLED
        for (u32 round = 0; round < ROUNDS; round++) {
            const u32 row = (round * THREADS + threadIdx.x) / STEP, run = threadIdx.x % STEP;
            if (run >= runs || row / 16 * 16 >= rows) continue;
            const u8 *source = matrix.row(blockIdx.y * TILE_ROWS + min(row, rows - 1), Format::bytes(matrix.width));
            const Format own(source, first_run + run);
            weights[row][2 * run] = own.centred_half(0);
            weights[row][2 * run + 1] = own.centred_half(1);
            scales[row][run] = own.scale;
            if (Format::HAS_MINIMUM) minima[row][run] = own.minimum;
            if (Format::EXTRA == Extra::FACTORS || Format::EXTRA == Extra::HALF_MINIMA) {
                factors[row][run] = {short(own.factors[0]), short(own.factors[1])};
            }
        }
    }
};

// A thread's share of a warp's 16 rows and of a group's tokens, as tensor cores lay them out.
INLINE u32 own_row(u32 which) { return warp() * 16 + which * 8 + lane() / 4; }
INLINE u32 own_token(u32 group, u32 which) { return group * GROUP + lane() % 4 * 2 + which; }

// By group of tokens, row and token.
using Sums = float[TILE_TOKENS / GROUP][2][2];

// `Dots` gives the exact integer dot products of half a run. They join the sums in the CPU's order.
template <typename Dots, bool MINIMA, bool FACTORS> INLINE void accumulate(const Step &step, u32 run, u32 groups, Sums &sums) {
    const Dots dots(step, run);
#pragma unroll
    for (u32 group = 0; group < TILE_TOKENS / GROUP; group++) {
        if (group >= groups) break;
        int halves[2][2][2] = {};
        dots.add(group, 0, halves[0]);
        dots.add(group, 1, halves[FACTORS]);
#pragma unroll
        for (u32 cell = 0; cell < 4; cell++) {
            const u32 r = cell / 2, t = cell % 2, row = own_row(r);
            const Block &input = step.input(own_token(group, t), run);
            int dot = halves[0][r][t];
            if (FACTORS) dot = dot * step.factors[row][run].x + halves[1][r][t] * step.factors[row][run].y;
            float &sum = sums[group][r][t];
            sum = fmaf(step.scales[row][run] * input.scale, float(dot), sum);
            if (MINIMA) sum = fmaf(-step.minima[row][run], input.scaled_sum, sum);
        }
    }
}

// Follows `accumulate` for the same run.
INLINE void subtract_half_minima(const Step &step, u32 run, u32 groups, Sums &sums) {
#pragma unroll
    for (u32 group = 0; group < TILE_TOKENS / GROUP; group++) {
        if (group >= groups) break;
#pragma unroll
        for (u32 cell = 0; cell < 4; cell++) {
            const u32 r = cell / 2, t = cell % 2, row = own_row(r);
            const short2 factors = step.factors[row][run];
            const float2 term = half_minima_term(step.minima[row][run], factors.x, factors.y, step.input(own_token(group, t), run));
            sums[group][r][t] = fmaf(term.x, term.y, sums[group][r][t]);
        }
    }
}

template <typename Dots> INLINE void multiply_quantized(const Product &product) {
    __shared__ union {
        Step step;
        Totals<TILE_ROWS> totals;
    } memory;
    __shared__ const Block *sources[TILE_TOKENS];
    const Matrix &matrix = product.matrix;
    const u32 rows = min(TILE_ROWS, matrix.rows - blockIdx.y * TILE_ROWS), groups = product.groups();
    if (threadIdx.x < TILE_TOKENS) sources[threadIdx.x] = product.blocks + product.input(threadIdx.x) / 32;
    __syncthreads();

    Sums sums = {};
#pragma unroll 1
    for (u32 first_run = 0; first_run < matrix.width / 32; first_run += STEP) {
        const u32 runs = min(STEP, matrix.width / 32 - first_run);
#pragma unroll
        for (u32 round = 0; round < TILE_TOKENS * 3 * STEP / THREADS; round++) {
            const u32 i = round * THREADS + threadIdx.x, token = i / (3 * STEP), cell = i % (3 * STEP);
            const uint4 *source = (const uint4 *)(sources[token] + first_run);
            __builtin_assume(__isGlobal(source));
            if (token < groups * GROUP && cell < 3 * runs) memory.step.inputs[token][cell] = source[cell];
        }
        Extra extra = Extra::NONE;
        with_format(matrix.format, [&](auto tag) {
            using Format = typename decltype(tag)::Format;
            if constexpr (Format::IS_QUANTIZED) {
                memory.step.template unpack<Format>(matrix, rows, first_run, runs);
                extra = Format::EXTRA;
            }
        });
        __syncthreads();
#pragma unroll 1
        for (u32 run = 0; run < runs && warp() * 16 < rows; run++) {
            if (extra == Extra::MINIMUM) accumulate<Dots, true, false>(memory.step, run, groups, sums);
            else if (extra == Extra::FACTORS) accumulate<Dots, false, true>(memory.step, run, groups, sums);
            else accumulate<Dots, false, false>(memory.step, run, groups, sums);
            if (extra == Extra::HALF_MINIMA) subtract_half_minima(memory.step, run, groups, sums);
        }
        __syncthreads();
    }
#pragma unroll
    for (u32 cell = 0; cell < TILE_TOKENS / GROUP * 4; cell++) {
        const u32 group = cell / 4, r = cell / 2 % 2, t = cell % 2;
        memory.totals[own_token(group, t)][own_row(r)] = sums[group][r][t];
    }
    product.store<TILE_ROWS>(memory.totals);
}
