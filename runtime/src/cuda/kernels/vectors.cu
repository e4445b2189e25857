// Products of matrices with one row of activations. Their speed should be that of reading the weights.
#include "activations.cuh"
#include "formats.cuh"
#include "math.cuh"

// The most rows of a matrix that a block takes in a step.
constexpr u32 STEP_ROWS = 64;
// The runs that each thread takes in a step.
constexpr u32 ROUNDS = 4;
constexpr u32 STEP_RUNS = ROUNDS * THREADS;

// Room for a step of the format that needs most, Q8_0.
struct Arena {
    uint4 cells[2722];
};

// A row of activations, which a block brings to shared memory in the form that a matrix needs.
struct Stored {
    const float *values;
    const Block *blocks;

    INLINE void stage(u32 width, float *target) const {
        in_batches<8, THREADS>(threadIdx.x, width, [&](u32 i) { return values[i]; }, [&](float value, u32 i) { target[i] = value; });
    }

    INLINE void stage(u32 width, Block *target) const {
        const auto load = [&](u32 i) { return ((const uint4 *)blocks)[i]; };
        in_batches<2, THREADS>(threadIdx.x, width / 32 * 3, load, [&](uint4 cell, u32 i) { ((uint4 *)target)[i] = cell; });
    }
};

// An expert's hidden values, `silu(gate) * up`, which each block works out while its weights arrive.
struct Hidden {
    const float *gate, *up;

    using Pair = Run<float, 2>;

    template <typename Use> INLINE void each(u32 width, Use use) const {
#pragma unroll 1
        for (u32 first = 0; first < width; first += 2 * THREADS) {
            const u32 i = first + 2 * thread(), last = width - 1 & ~1;
            const Pair gates = *(const Pair *)(gate + min(i, last)), ups = *(const Pair *)(up + min(i, last));
            use(Pair{silu(gates.at[0]) * ups.at[0], silu(gates.at[1]) * ups.at[1]}, i);
        }
    }

    INLINE void stage(u32 width, float *target) const {
        each(width, [&](Pair own, u32 i) { *(Pair *)(target + i) = own; });
    }

    INLINE void stage(u32 width, Block *target) const {
        each(width, [&](Pair own, u32 i) { store_block(own, target[i / WARP]); });
    }
};

// What one run adds to its row.
template <bool MINIMUM> struct alignas(8) Term {
    float factor, dot;
};
template <> struct alignas(16) Term<true> {
    float factor, dot;
    float2 minimum;
};

// The formats that a copy of the loop below serves: a common one, or all others that have the same
// kind of term. `most_bytes` is what the largest of them takes.
template <typename Format> struct Only {
    static constexpr bool HAS_MINIMUM = Format::HAS_MINIMUM;
    static constexpr __device__ u32 most_bytes(u32 values) { return Format::bytes(values); }
    template <typename Use> static INLINE void with(u32, Use use) { use(Tag<Format>{}); }
};

template <bool MINIMUM> struct Uncommon {
    static constexpr bool HAS_MINIMUM = MINIMUM;
    static constexpr __device__ u32 most_bytes(u32 values) { return ShortBlock<true, MINIMUM>::bytes(values); }

    template <typename Use> static INLINE void with(u32 format, Use use) {
        with_format(format, [&](auto tag) {
            using Format = typename decltype(tag)::Format;
            if constexpr (Format::IS_QUANTIZED) {
                static_assert(Format::IS_COMMON || Format::HAS_MINIMUM != MINIMUM || Format::bytes(256) <= most_bytes(256));
                if constexpr (!Format::IS_COMMON && Format::HAS_MINIMUM == MINIMUM) use(tag);
            }
        });
    }
};

// Whole rows pass through shared memory in steps, so every load is 16 aligned bytes and the next
// step's are in flight meanwhile. Threads leave each run's term there, and one thread a row then
// adds them up in the order that the CPU does.
template <typename Formats, typename Input>
INLINE void multiply_quantized(const Matrix &matrix, u32 row_bytes, u32 first_row, u32 rows, Input input, Arena &arena,
                               float *totals) {
    using Own = Term<Formats::HAS_MINIMUM>;
    constexpr u32 STAGE = Formats::most_bytes(STEP_RUNS * 32) / sizeof(uint4) + 2, LOADS = (STAGE + THREADS - 1) / THREADS;
    static_assert(STAGE * sizeof(uint4) + (STEP_RUNS + STEP_ROWS) * sizeof(Own) <= sizeof(Arena));
    const u32 runs = matrix.width / 32;
    const u32 at_once = THREADS / runs, step = min(ROUNDS * at_once, STEP_ROWS);
    const u32 run = threadIdx.x % runs, own_row = threadIdx.x / runs;
    // The odd stride keeps the rows of a column in different banks.
    Own *terms = (Own *)(arena.cells + STAGE);
    const u32 stride = runs | 1;

    uint4 ahead[LOADS];
    u32 skew, cells;
    const auto fetch = [&](u32 first) {
        const u8 *start = matrix.row(first_row + first, row_bytes);
        skew = u32(u64(start)) % sizeof(uint4);
        cells = (skew + min(step, rows - first) * row_bytes + 15) / sizeof(uint4);
#pragma unroll
        for (u32 load = 0; load < LOADS; load++) {
            const u32 cell = load * THREADS + threadIdx.x;
            ahead[load] = cell < cells ? ((const uint4 *)(start - skew))[cell] : uint4{};
        }
    };
    fetch(0);

    input.stage(matrix.width, (Block *)arena.cells);
    __syncthreads();
    const Block block = ((const Block *)arena.cells)[run];
    __syncthreads();

#pragma unroll 1
    for (u32 first = 0; first < rows; first += step) {
        const u32 count = min(step, rows - first);
        const u8 *staged = (const u8 *)arena.cells + skew;
#pragma unroll
        for (u32 load = 0; load < LOADS; load++) {
            if (load * THREADS + threadIdx.x < cells) arena.cells[load * THREADS + threadIdx.x] = ahead[load];
        }
        if (first + step < rows) fetch(first + step);
        __syncthreads();

        Formats::with(matrix.format, [&](auto tag) {
            using Format = typename decltype(tag)::Format;
#pragma unroll 1
            for (u32 row = own_row; row < count && own_row < at_once; row += at_once) {
                const Format weights(staged + row * row_bytes, run);
                Term<Format::HAS_MINIMUM> term = {weights.scale * block.scale, float(weights.dot(block))};
                if constexpr (Format::HAS_MINIMUM) term.minimum = weights.minimum_term(block);
                terms[row * stride + run] = term;
            }
        });
        __syncthreads();

        if (threadIdx.x >= count) continue;
        float total = 0;
#pragma unroll 8
        for (u32 i = 0; i < runs; i++) {
            const Own term = terms[threadIdx.x * stride + i];
            total = fmaf(term.factor, term.dot, total);
            if constexpr (Formats::HAS_MINIMUM) total = fmaf(term.minimum.x, term.minimum.y, total);
        }
        totals[first + threadIdx.x] = total;
    }
}

// A warp takes two rows at a time, and its lanes are the 32 strided sums.
template <typename Format, typename Input>
INLINE void multiply_floats(const Matrix &matrix, u32 first_row, u32 rows, Input input, Arena &arena, float *totals) {
    static_assert(VECTOR_WIDTH * sizeof(float) <= sizeof(Arena));
    float *values = (float *)arena.cells;
    input.stage(matrix.width, values);
    __syncthreads();
#pragma unroll 1
    for (u32 row = 2 * warp(); row < rows; row += 2 * WARPS) {
        const u32 other = min(row + 1, rows - 1), row_bytes = Format::bytes(matrix.width);
        const u8 *upper = matrix.row(first_row + row, row_bytes), *lower = matrix.row(first_row + other, row_bytes);
        float sums[2] = {};
        const auto load = [&](u32 i) { return float2{Format::at(upper, i), Format::at(lower, i)}; };
        in_batches<32, WARP>(lane(), matrix.width, load, [&](float2 weights, u32 i) {
            sums[0] = fmaf(weights.x, values[i], sums[0]), sums[1] = fmaf(weights.y, values[i], sums[1]);
        });
        sums[0] = warp_sum(sums[0]), sums[1] = warp_sum(sums[1]);
        if (lane() == 0) totals[row] = sums[0], totals[other] = sums[1];
    }
}

// The block multiplies `rows` rows, and each thread gets the total of the row of its number.
template <typename Input> INLINE float multiply(const Matrix &matrix, u32 first_row, u32 rows, Input input) {
    __shared__ Arena arena;
    __shared__ float totals[VECTOR_ROWS];
    u32 uncommon_row_bytes = 0;
    bool has_minimum = false;
    with_format(matrix.format, [&](auto tag) {
        using Format = typename decltype(tag)::Format;
        const u32 row_bytes = Format::bytes(matrix.width);
        if constexpr (!Format::IS_QUANTIZED) multiply_floats<Format>(matrix, first_row, rows, input, arena, totals);
        else if constexpr (Format::IS_COMMON) multiply_quantized<Only<Format>>(matrix, row_bytes, first_row, rows, input, arena, totals);
        else uncommon_row_bytes = row_bytes, has_minimum = Format::HAS_MINIMUM;
    });
    if (has_minimum) multiply_quantized<Uncommon<true>>(matrix, uncommon_row_bytes, first_row, rows, input, arena, totals);
    else if (uncommon_row_bytes) multiply_quantized<Uncommon<false>>(matrix, uncommon_row_bytes, first_row, rows, input, arena, totals);
    __syncthreads();
    return threadIdx.x < rows ? totals[threadIdx.x] : 0.0f;
}

// Up to four matrices share the grid. Those that are not needed have no rows. A block takes
// `block_rows` rows of a quantised one, or `FLOAT_PAIRS`.
KERNEL project_vector(Matrix first, Matrix second, Matrix third, Matrix fourth, u32 block_rows, const float *values,
                      const Block *blocks, float *out, u32 accumulate, float scale) {
    const Share share = own_share(first, second, third, fourth, block_rows, FLOAT_PAIRS);
    float &target = out[share.matrix.column + share.first_row + min(threadIdx.x, share.rows - 1)];
    const float before = accumulate && threadIdx.x < share.rows ? target : 0.0f;
    const float total = multiply(share.matrix, share.first_row, share.rows, Stored{values, blocks});
    if (threadIdx.x < share.rows) target = accumulate ? fmaf(scale, total, before) : scale * total;
}

// The expert of `blockIdx.y`: one of the `used` that is cached, or after those the shared one.
INLINE Tile own_expert(const Tile *tiles, const Bounds *bounds, u32 used) {
    if (blockIdx.y == used) return {0, used, 1};
    const Tile tile = tiles[blockIdx.y];
    const u32 cached = bounds[1].tiles;
    keep_loads_above();
    return blockIdx.y < cached ? tile : Tile{};
}

// A block takes some rows of one of an `expert`'s matrices, and puts their results in `out`.
template <typename Input> INLINE void multiply_expert(Matrix matrix, Tile expert, u32 block_rows, Input input, float *out) {
    const u32 row = blockIdx.x * block_rows, rows = min(block_rows, matrix.rows - row);
    if (expert.count == 0 || row >= matrix.rows) return;
    matrix.address += expert.address;
    const float total = multiply(matrix, row, rows, input);
    if (threadIdx.x < rows) out[row + threadIdx.x] = total;
}

// `blockIdx.z` picks the gate or up, so both are read at once. Each expert has two rows of `hidden`.
KERNEL open_experts(Matrix gate, Matrix up, Matrix shared_gate, Matrix shared_up, const Tile *tiles,
                    const Bounds *bounds, u32 used, u32 block_rows, const float *values, const Block *blocks,
                    float *hidden, u32 hidden_stride) {
    const Tile expert = own_expert(tiles, bounds, used);
    if (blockIdx.y == used) gate = shared_gate, up = shared_up;
    multiply_expert(blockIdx.z ? up : gate, expert, block_rows, Stored{values, blocks},
                    hidden + (2 * expert.first + blockIdx.z) * hidden_stride);
}

KERNEL close_experts(Matrix down, Matrix shared_down, const Tile *tiles, const Bounds *bounds, u32 used, u32 block_rows,
                     const float *hidden, u32 hidden_stride, float *out) {
    const Tile expert = own_expert(tiles, bounds, used);
    const float *gate = hidden + 2 * expert.first * hidden_stride;
    multiply_expert(blockIdx.y == used ? shared_down : down, expert, block_rows, Hidden{gate, gate + hidden_stride},
                    out + expert.first * down.rows);
}
