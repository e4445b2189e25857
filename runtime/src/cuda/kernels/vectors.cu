// Products of matrices with one row of activations. Their speed is that of reading the weights.
#include "formats.cuh"
#include "math.cuh"

// The most rows of a matrix that a block takes.
constexpr u32 VECTOR_ROWS = 64;
// A wider row would have more runs of 32 weights than a block has threads.
constexpr u32 VECTOR_WIDTH = 8192;
// The runs that each thread takes in a step.
constexpr u32 ROUNDS = 4;
constexpr u32 STEP_RUNS = ROUNDS * THREADS;

// Room for a step of the format that needs most, Q8_0.
struct Arena {
    uint4 cells[2722];
};

struct Input {
    const float *values;
    const Block *blocks;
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
template <typename Formats>
INLINE void multiply_quantized(const Matrix &matrix, u32 row_bytes, u32 first_row, u32 rows, Input input, Arena &arena,
                               float *totals) {
    using Own = Term<Formats::HAS_MINIMUM>;
    constexpr u32 STAGE = Formats::most_bytes(STEP_RUNS * 32) / sizeof(uint4) + 2, LOADS = (STAGE + THREADS - 1) / THREADS;
    static_assert(STAGE * sizeof(uint4) + (STEP_RUNS + VECTOR_ROWS) * sizeof(Own) <= sizeof(Arena));
    const u32 runs = matrix.width / 32;
    const u32 at_once = THREADS / runs, step = min(ROUNDS * at_once, VECTOR_ROWS);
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

#pragma unroll 1
    for (u32 cell = threadIdx.x; cell < runs * 3; cell += THREADS) arena.cells[cell] = ((const uint4 *)input.blocks)[cell];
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
template <typename Format>
INLINE void multiply_floats(const Matrix &matrix, u32 first_row, u32 rows, Input input, Arena &arena, float *totals) {
    static_assert(VECTOR_WIDTH * sizeof(float) <= sizeof(Arena));
    float *values = (float *)arena.cells;
    for (u32 i = threadIdx.x; i < matrix.width; i += THREADS) values[i] = input.values[i];
    __syncthreads();
#pragma unroll 1
    for (u32 row = 2 * warp(); row < rows; row += 2 * WARPS) {
        const u32 other = min(row + 1, rows - 1), row_bytes = Format::bytes(matrix.width);
        const u8 *upper = matrix.row(first_row + row, row_bytes), *lower = matrix.row(first_row + other, row_bytes);
        float sums[2] = {};
#pragma unroll 8
        for (u32 i = lane(); i < matrix.width; i += WARP) {
            sums[0] = fmaf(Format::at(upper, i), values[i], sums[0]);
            sums[1] = fmaf(Format::at(lower, i), values[i], sums[1]);
        }
        sums[0] = warp_sum(sums[0]), sums[1] = warp_sum(sums[1]);
        if (lane() == 0) totals[row] = sums[0], totals[other] = sums[1];
    }
}

// The block multiplies `rows` rows, and each thread gets the total of the row of its number.
INLINE float multiply(const Matrix &matrix, u32 first_row, u32 rows, Input input) {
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

// Up to four matrices share the grid. Those that are not needed have no rows.
KERNEL project_vector(Matrix first, Matrix second, Matrix third, Matrix fourth, u32 block_rows, const float *values,
                      const Block *blocks, float *out, u32 accumulate, float scale) {
    Matrix matrix = first;
    u32 row = blockIdx.x * block_rows;
    const auto pass_on = [&](const Matrix &next) {
        if (row >= matrix.rows) row -= (matrix.rows + block_rows - 1) / block_rows * block_rows, matrix = next;
    };
    pass_on(second), pass_on(third), pass_on(fourth);
    const u32 rows = min(block_rows, matrix.rows - row);
    const float total = multiply(matrix, row, rows, {values, blocks});
    if (threadIdx.x >= rows) return;
    float &target = out[matrix.column + row + threadIdx.x];
    target = accumulate ? fmaf(scale, total, target) : scale * total;
}

// The expert of `blockIdx.y`: one of the `used` that is cached, or after those the shared one.
INLINE Tile own_expert(const Tile *tiles, const Bounds *bounds, u32 used) {
    if (blockIdx.y == used) return {0, used, 1};
    return blockIdx.y < bounds[1].tiles ? tiles[blockIdx.y] : Tile{};
}

INLINE Matrix in_slot(Matrix matrix, Tile expert) {
    matrix.address += expert.address;
    return matrix;
}

// A block makes 32 of an expert's hidden values, `silu(gate) * up`.
KERNEL open_experts(Matrix gate, Matrix up, Matrix shared_gate, Matrix shared_up, const Tile *tiles,
                    const Bounds *bounds, u32 used, const float *values, const Block *blocks, float *hidden_values,
                    Block *hidden_blocks, u32 hidden_stride) {
    const Tile expert = own_expert(tiles, bounds, used);
    if (blockIdx.y == used) gate = shared_gate, up = shared_up;
    const u32 row = blockIdx.x * WARP;
    if (expert.count == 0 || row >= gate.rows) return;
    float gated = 0, total = 0;
#pragma unroll 1
    for (u32 part = 0; part < 2; part++, gate = up) {
        gated = total;
        total = multiply(in_slot(gate, expert), row, min(WARP, gate.rows - row), {values, blocks});
    }
    if (warp() > 0) return;
    store_activation(silu(gated) * total, expert.first * hidden_stride + row + lane(), hidden_values, hidden_blocks);
}

// A block takes some rows of an expert's down matrix.
KERNEL close_experts(Matrix down, Matrix shared_down, const Tile *tiles, const Bounds *bounds, u32 used, u32 block_rows,
                     const float *hidden_values, const Block *hidden_blocks, u32 hidden_stride, float *out) {
    const Tile expert = own_expert(tiles, bounds, used);
    if (expert.count == 0) return;
    if (blockIdx.y == used) down = shared_down;
    const u32 row = blockIdx.x * block_rows, rows = min(block_rows, down.rows - row), start = expert.first * hidden_stride;
    const float total = multiply(in_slot(down, expert), row, rows, {hidden_values + start, hidden_blocks + start / 32});
    if (threadIdx.x < rows) out[expert.first * down.rows + row + threadIdx.x] = total;
}
