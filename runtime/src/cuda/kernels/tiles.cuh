// Products of a matrix with many rows of activations. `blockIdx.x` picks a tile of tokens, and
// `blockIdx.y` some rows of the matrix.
#pragma once

#include "activations.cuh"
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
        const auto row_of = [](u32 i) { return blockIdx.y * ROWS + i % ROWS; };
        const auto index = [&](u32 i, u32 row) { return u64(tile.first + i / ROWS) * out_stride + matrix.column + row; };
        const auto finish = [&](float before, u32 i) {
            const u32 row = row_of(i);
            const bool real = row < matrix.rows;
            const float total = real ? totals[i / ROWS][i % ROWS] : 0.0f;
            if (ending != ACTIVATE) {
                if (real) out[index(i, row)] = ending == ADD ? fmaf(scale, total, before) : scale * total;
            } else if (row < padded(matrix.rows)) {
                store_activation(real ? silu(before) * total : 0.0f, index(i, row), out, out_blocks);
            }
        };
        const auto load = [&](u32 i) { return out[index(i, min(row_of(i), matrix.rows - 1))]; };
        if (ending != REPLACE) return in_batches<8, THREADS>(threadIdx.x, tile.count * ROWS, load, finish);
        for (u32 i = threadIdx.x; i < tile.count * ROWS; i += THREADS) finish(0.0f, i);
    }
};

// The runs of 32 weights in a step.
constexpr u32 STEP = 4;
// Weights are asked into the cache this many runs before their step.
constexpr u32 RUNS_AHEAD = 8;

// A step's weights, as signed bytes whatever their format, and its activations. Each row has a
// spare cell, which keeps eight rows in different banks.
struct Step {
    uint4 weights[TILE_ROWS][2 * STEP + 1];
    uint4 inputs[TILE_TOKENS][3 * STEP + 1];
    float scales[TILE_ROWS][STEP], minima[TILE_ROWS][STEP];
    short2 factors[TILE_ROWS][STEP];

    INLINE const Block &input(u32 token, u32 run) const { return ((const Block *)inputs[token])[run]; }

    // A thread takes one run of each of `ROUNDS` rows, which `source` finds.
    static constexpr u32 ROUNDS = TILE_ROWS * STEP / THREADS;
    static INLINE u32 row_in(u32 round) { return (round * THREADS + threadIdx.x) / STEP; }

    template <typename Format, typename Source> INLINE void unpack(Source source, u32 source_run) {
        constexpr u32 UNROLLED = Format::IS_COMMON ? ROUNDS : 1;
#pragma unroll UNROLLED
        for (u32 round = 0; round < ROUNDS; round++) {
            const u32 row = row_in(round), run = threadIdx.x % STEP;
            const Format own(source(round), source_run);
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

// `Dots` gives the exact integer dot products of a run, or of its halves apart. They join the sums in
// the CPU's order.
template <typename Dots, bool MINIMA, bool FACTORS> INLINE void accumulate(const Step &step, u32 run, u32 groups, Sums &sums) {
    const Dots dots(step, run);
#pragma unroll
    for (u32 group = 0; group < TILE_TOKENS / GROUP; group++) {
        if (group >= groups) break;
        int halves[2][2][2] = {};
        dots.template add<FACTORS>(group, halves);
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

template <typename Dots, bool FULL> INLINE void accumulate_step(const Step &step, Extra extra, u32 runs, u32 groups, Sums &sums) {
    if (FULL) groups = TILE_TOKENS / GROUP;
#pragma unroll 1
    for (u32 run = 0; run < runs; run++) {
        if (extra == Extra::MINIMUM) accumulate<Dots, true, false>(step, run, groups, sums);
        else if (extra == Extra::FACTORS) accumulate<Dots, false, true>(step, run, groups, sums);
        else accumulate<Dots, false, false>(step, run, groups, sums);
        if (!FULL && extra == Extra::HALF_MINIMA) subtract_half_minima(step, run, groups, sums);
    }
}

template <typename Dots> INLINE void multiply_quantized(const Product &product) {
    __shared__ union {
        Step step;
        Totals<TILE_ROWS> totals;
    } memory;
    const Matrix &matrix = product.matrix;
    const Packing packing = packing_of(matrix.format);
    const u32 rows = min(TILE_ROWS, matrix.rows - blockIdx.y * TILE_ROWS), groups = product.groups();

    // A few threads bring each token's activations, a step ahead.
    constexpr u32 READERS = THREADS / TILE_TOKENS, ROUNDS = 3 * STEP / READERS;
    const u32 token = threadIdx.x / READERS, reader = threadIdx.x % READERS;
    const uint4 *input = (const uint4 *)(product.blocks + product.input(token) / 32);
    uint4 ahead[ROUNDS];
    const auto fetch = [&](u32 first_run) {
#pragma unroll
        for (u32 round = 0; round < ROUNDS; round++) ahead[round] = input[min(3 * first_run + round * READERS + reader, matrix.width / 32 * 3 - 1)];
    };
    fetch(0);

    Sums sums = {};
#pragma unroll 1
    for (u32 first_run = 0; first_run < matrix.width / 32; first_run += STEP) {
        const u32 runs = min(STEP, matrix.width / 32 - first_run);
#pragma unroll
        for (u32 round = 0; round < ROUNDS; round++) memory.step.inputs[token][round * READERS + reader] = ahead[round];
        fetch(first_run + STEP);
        // Spare threads repeat the last row or run, so that no branch parts the rounds' loads.
        const auto own_run = [&](u32 first) { return min(first + threadIdx.x % STEP, matrix.width / 32 - 1); };
        const auto source = [&](u32 round) {
            return matrix.row(blockIdx.y * TILE_ROWS + min(Step::row_in(round), rows - 1), matrix.width / 32 * packing.octet_bytes / 8);
        };
#pragma unroll
        for (u32 round = 0; round < Step::ROUNDS; round++) {
            prefetch(source(round) + own_run(first_run + RUNS_AHEAD) * packing.octet_bytes / 8);
        }
        with_format(matrix.format, [&](auto tag) {
            using Format = typename decltype(tag)::Format;
            if constexpr (Format::IS_QUANTIZED) memory.step.template unpack<Format>(source, own_run(first_run));
        });
        __syncthreads();
        // Tensor cores get a copy for full tiles, in which no branch parts the groups. Q2_K's would spill.
        const bool is_full = Dots::ON_TENSOR_CORES && groups == TILE_TOKENS / GROUP && packing.extra != Extra::HALF_MINIMA;
        if (is_full) accumulate_step<Dots, true>(memory.step, packing.extra, runs, groups, sums);
        else if (warp() * 16 < rows) accumulate_step<Dots, false>(memory.step, packing.extra, runs, groups, sums);
        __syncthreads();
    }
#pragma unroll
    for (u32 cell = 0; cell < TILE_TOKENS / GROUP * 4; cell++) {
        const u32 group = cell / 4, r = cell / 2 % 2, t = cell % 2;
        memory.totals[own_token(group, t)][own_row(r)] = sums[group][r][t];
    }
    product.store<TILE_ROWS>(memory.totals);
}

// What tensor cores are given. A lane holds four bytes of each half of a run, for row, or token, `lane() / 4`.
struct Fragments {
    static constexpr bool ON_TENSOR_CORES = true;
    const Step &step;
    u32 run, weights[2][2];

    INLINE Fragments(const Step &step, u32 run) : step(step), run(run) {
#pragma unroll
        for (u32 cell = 0; cell < 4; cell++) weights[cell / 2][cell % 2] = own_quad(step.weights[own_row(cell / 2)][2 * run + cell % 2]);
    }

    static INLINE u32 own_quad(const uint4 &bytes) { return ((const u32 *)&bytes)[lane() % 4]; }
    INLINE u32 inputs(u32 group, u32 half) const { return own_quad(step.input(group * GROUP + lane() / 4, run).halves[half]); }
};
