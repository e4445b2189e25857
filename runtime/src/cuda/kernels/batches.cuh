// Products of a matrix with a few rows of activations. As for one row, their speed should be that of
// reading the weights: blocks are many, and loads are in flight while they compute.
#pragma once

#include "activations.cuh"
#include "formats.cuh"

// The runs of 32 weights in a step: one of a strip for each thread.
constexpr u32 STEP = THREADS / STRIP;
// The columns in a step of floats.
constexpr u32 FLOAT_STEP = 2048;
// Tokens are multiplied in groups of this many.
constexpr u32 GROUP = 8;
constexpr u32 GROUPS = EXACT_ROWS / GROUP;
static_assert(GROUP == WARPS && STRIP / GROUP * GROUPS == WARPS);

// The tokens that a block multiplies: the first rows, or with `members` the rows listed there.
struct Batch {
    const float *values;
    const Block *blocks;
    const u32 *members;
    u32 count, stride;

    // Where a token's input starts, in values.
    INLINE u64 start(u32 token) const { return u64(members ? members[token] : token) * stride; }
};

// A step of a strip, as it is in the matrix and as signed bytes, and of the activations. Spare cells
// keep eight rows in different banks.
struct Step {
    // Q8_0 needs most, and a row may start anywhere in a cell.
    static constexpr u32 PACKED_CELLS = EightBits::bytes(STEP * 32) / sizeof(uint4) + 1, INPUT_CELLS = 3 * STEP;
    uint4 packed[STRIP][PACKED_CELLS];
    uint4 weights[STRIP][2 * STEP + 1];
    uint4 inputs[EXACT_ROWS][INPUT_CELLS + 1];
    float scales[STRIP][STEP + 1], minima[STRIP][STEP + 1];
    short2 factors[STRIP][STEP + 1];

    INLINE const uint4 &half(u32 row, u32 run, u32 which) const { return weights[row][which * STEP + run]; }
    INLINE const Block &input(u32 token, u32 run) const { return ((const Block *)inputs[token])[run]; }

    template <typename Format> INLINE void unpack(u32 row, u32 run, u32 skew) {
        const Format own((const u8 *)packed[row] + skew, run);
        weights[row][run] = own.centred_half(0);
        weights[row][STEP + run] = own.centred_half(1);
        scales[row][run] = own.scale;
        if (Format::HAS_MINIMUM) minima[row][run] = own.minimum;
        if (Format::EXTRA == Extra::FACTORS || Format::EXTRA == Extra::HALF_MINIMA) {
            factors[row][run] = {short(own.factors[0]), short(own.factors[1])};
        }
    }
};

// A block's results by token and row. The padding keeps a warp's in different banks.
using Totals = float[EXACT_ROWS][BATCH_ROWS + 4];

union Arena {
    Step step;
    struct {
        Totals totals;
        float4 columns[FLOAT_STEP];
    } floats;
};

// A warp has eight rows of a strip and a group of tokens. A thread has one row and two tokens of
// those, as tensor cores lay them out.
INLINE u32 own_row() { return warp() % 2 * GROUP + lane() / 4; }
INLINE u32 own_group() { return warp() / 2 * GROUP; }
INLINE u32 own_token(u32 which) { return own_group() + lane() % 4 * 2 + which; }

// `Dots` gives the exact integer dot products of half a run. They join the sums in the CPU's order.
// The `last` token fills its group.
template <typename Dots, Extra EXTRA> INLINE void accumulate(const Step &step, u32 runs, u32 last, float (&sums)[2]) {
    constexpr u32 UNROLLED = EXTRA == Extra::HALF_MINIMA ? 1 : 4;
    const u32 row = own_row();
#pragma unroll UNROLLED
    for (u32 run = 0; run < runs; run++) {
        int halves[2][2] = {};
        Dots::add(step, run, 0, last, halves[0]);
        Dots::add(step, run, 1, last, halves[EXTRA == Extra::FACTORS]);
#pragma unroll
        for (u32 t = 0; t < 2; t++) {
            const Block &input = step.input(min(own_token(t), last), run);
            const short2 &factors = step.factors[row][run];
            const int dot = EXTRA == Extra::FACTORS ? halves[0][t] * factors.x + halves[1][t] * factors.y : halves[0][t];
            sums[t] = fmaf(step.scales[row][run] * input.scale, float(dot), sums[t]);
            if (EXTRA == Extra::MINIMUM) sums[t] = fmaf(-step.minima[row][run], input.scaled_sum, sums[t]);
            if (EXTRA == Extra::HALF_MINIMA) {
                const float2 term = half_minima_term(step.minima[row][run], factors.x, factors.y, input);
                sums[t] = fmaf(term.x, term.y, sums[t]);
            }
        }
    }
}

// Every load is 16 aligned bytes, and weights are fetched for two turns at a time. All strips take a
// step before any takes the next, so the block reads its activations once too.
template <typename Dots>
INLINE void multiply_quantized(const Matrix &matrix, u32 octet_bytes, Extra extra, u32 first_row, u32 rows, const Batch &batch,
                               Arena &arena) {
    constexpr u32 STRIPS = BATCH_ROWS / STRIP, READERS = THREADS / EXACT_ROWS;
    constexpr u32 WEIGHT_LOADS = (Step::PACKED_CELLS + STEP - 1) / STEP, INPUT_LOADS = Step::INPUT_CELLS / READERS;
    Step &step = arena.step;
    const u32 all_runs = matrix.width / 32, strips = (rows + STRIP - 1) / STRIP;
    const u32 row = threadIdx.x / STEP, run = threadIdx.x % STEP, token = threadIdx.x / READERS, reader = threadIdx.x % READERS;

    struct Turn {
        u32 strip, first_run;
    };
    const auto after = [&](Turn turn) { return turn.strip + 1 < strips ? Turn{turn.strip + 1, turn.first_run} : Turn{0, turn.first_run + STEP}; };
    const auto start_of = [&](Turn turn) {
        return matrix.row(first_row + min(turn.strip * STRIP + row, rows - 1), all_runs * octet_bytes / 8) + turn.first_run / 8 * octet_bytes;
    };
    uint4 weights_ahead[2][WEIGHT_LOADS], inputs_ahead[INPUT_LOADS];
    u32 input_cells;
    const auto fetch_weights = [&](Turn turn) {
#pragma unroll
        for (u32 which = 0; which < 2; which++, turn = after(turn)) {
            const u8 *start = start_of(turn);
            const u32 skew = u32(u64(start)) % sizeof(uint4);
            const u32 cells = turn.first_run < all_runs ? (skew + min(STEP, all_runs - turn.first_run) * octet_bytes / 8 + 15) / sizeof(uint4) : 0;
#pragma unroll
            for (u32 load = 0; load < WEIGHT_LOADS; load++) {
                const u32 cell = load * STEP + run;
                weights_ahead[which][load] = cell < cells ? ((const uint4 *)(start - skew))[cell] : uint4{};
            }
        }
    };
    fetch_weights({0, 0});
    const Block *source = batch.blocks + batch.start(min(token, batch.count - 1)) / 32;
    const auto fetch_inputs = [&](u32 first_run) {
        input_cells = token < batch.count ? 3 * min(STEP, all_runs - first_run) : 0;
#pragma unroll
        for (u32 load = 0; load < INPUT_LOADS; load++) {
            const u32 cell = load * READERS + reader;
            inputs_ahead[load] = cell < input_cells ? ((const uint4 *)(source + first_run))[cell] : uint4{};
        }
    };
    fetch_inputs(0);

    float sums[STRIPS][2] = {};
#pragma unroll 1
    for (u32 strip = 0, first_run = 0, is_second = 0; first_run < all_runs; is_second ^= 1) {
        const u32 runs = min(STEP, all_runs - first_run), skew = u32(u64(start_of({strip, first_run}))) % sizeof(uint4);
        const Turn next = after({strip, first_run});
#pragma unroll
        for (u32 load = 0; load < WEIGHT_LOADS; load++) {
            if (load * STEP + run < Step::PACKED_CELLS) step.packed[row][load * STEP + run] = weights_ahead[0][load];
            weights_ahead[0][load] = weights_ahead[1][load];
        }
        if (is_second) fetch_weights(next);
        __syncthreads();

        if (strip == 0) {
#pragma unroll
            for (u32 load = 0; load < INPUT_LOADS; load++) {
                if (load * READERS + reader < input_cells) step.inputs[token][load * READERS + reader] = inputs_ahead[load];
            }
            if (first_run + STEP < all_runs) fetch_inputs(first_run + STEP);
        }
        if (run < runs) {
            with_format(matrix.format, [&](auto tag) {
                using Format = typename decltype(tag)::Format;
                if constexpr (Format::IS_QUANTIZED) step.template unpack<Format>(row, run, skew);
            });
        }
        __syncthreads();

        if (own_group() < batch.count) {
            // Registers cannot be indexed, so the strip's sums are picked out and put back.
            float own[2] = {};
#pragma unroll
            for (u32 i = 0; i < STRIPS * 2; i++) own[i % 2] = i / 2 == strip ? sums[i / 2][i % 2] : own[i % 2];
            if (extra == Extra::NONE) accumulate<Dots, Extra::NONE>(step, runs, batch.count - 1, own);
            else if (extra == Extra::MINIMUM) accumulate<Dots, Extra::MINIMUM>(step, runs, batch.count - 1, own);
            else if (extra == Extra::FACTORS) accumulate<Dots, Extra::FACTORS>(step, runs, batch.count - 1, own);
            else accumulate<Dots, Extra::HALF_MINIMA>(step, runs, batch.count - 1, own);
#pragma unroll
            for (u32 i = 0; i < STRIPS * 2; i++) sums[i / 2][i % 2] = i / 2 == strip ? own[i % 2] : sums[i / 2][i % 2];
        }
        strip = next.strip, first_run = next.first_run;
    }
    __syncthreads();
#pragma unroll
    for (u32 i = 0; i < STRIPS * 2; i++) arena.floats.totals[own_token(i % 2)][i / 2 * STRIP + own_row()] = sums[i / 2][i % 2];
}

// All threads bring `count` columns of a strip to shared memory. The `last` row fills the strip.
INLINE void stage_floats(const Matrix &matrix, u32 row, u32 last, u32 first, u32 count, float4 *columns) {
    __syncthreads();
    with_floats(matrix.format, [&](auto format) {
        const auto at = [&](u32 next, u32 i) { return format.at(matrix.row(min(row + next, last), format.bytes(matrix.width)), first + i); };
        const auto load = [&](u32 i) { return float4{at(0, i), at(1, i), at(2, i), at(3, i)}; };
        in_batches<FLOAT_STEP / THREADS, THREADS>(threadIdx.x, count, load, [&](float4 column, u32 i) { columns[i] = column; });
    });
    __syncthreads();
}

// A warp takes one token of each group, and its lanes are the 32 strided sums.
INLINE void multiply_floats(const Matrix &matrix, u32 first_row, u32 rows, const Batch &batch, Arena &arena) {
    float4 *columns = arena.floats.columns;
#pragma unroll 1
    for (u32 row = 0; row < rows; row += FLOAT_STRIP) {
#pragma unroll 1
        for (u32 token = warp(); token - warp() < batch.count; token += GROUP) {
            float sums[FLOAT_STRIP] = {};
#pragma unroll 1
            for (u32 first = 0; first < matrix.width; first += FLOAT_STEP) {
                const u32 count = min(FLOAT_STEP, matrix.width - first);
                if (token < GROUP || matrix.width > FLOAT_STEP) stage_floats(matrix, first_row + row, first_row + rows - 1, first, count, columns);
                if (token >= batch.count) continue;
                const float *input = batch.values + batch.start(token) + first;
                in_batches<64, WARP>(lane(), count, [&](u32 i) { return input[i]; }, [&](float value, u32 i) {
                    const float4 weights = columns[i];
                    sums[0] = fmaf(weights.x, value, sums[0]), sums[1] = fmaf(weights.y, value, sums[1]);
                    sums[2] = fmaf(weights.z, value, sums[2]), sums[3] = fmaf(weights.w, value, sums[3]);
                });
            }
            arena.floats.totals[token][row + lane() / (WARP / FLOAT_STRIP)] = warp_sums(sums);
        }
    }
}

// The block multiplies `rows` rows. The totals last until it multiplies again.
template <typename Dots> INLINE const Totals &multiply(const Matrix &matrix, u32 first_row, u32 rows, const Batch &batch) {
    __shared__ Arena arena;
    const auto [octet_bytes, extra] = packing_of(matrix.format);
    __syncthreads();
    if (octet_bytes) multiply_quantized<Dots>(matrix, octet_bytes, extra, first_row, rows, batch, arena);
    else multiply_floats(matrix, first_row, rows, batch, arena);
    __syncthreads();
    return arena.floats.totals;
}
