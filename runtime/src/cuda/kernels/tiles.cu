// The products of many rows that need no tensor cores.
#include "tiles.cuh"

struct ByteDots {
    static constexpr bool ON_TENSOR_CORES = false;
    const Step &step;
    u32 run;

    INLINE ByteDots(const Step &step, u32 run) : step(step), run(run) {}

    template <bool APART> INLINE void add(u32 group, int (&dots)[2][2][2]) const {
#pragma unroll
        for (u32 cell = 0; cell < 8; cell++) {
            const u32 half = cell / 4, r = cell / 2 % 2, t = cell % 2;
            int &dot = dots[APART * half][r][t];
            dot = dot_bytes(step.weights[own_row(r)][2 * run + half], step.input(own_token(group, t), run).halves[half], dot);
        }
    }
};

TILE_KERNEL(tiles_dp4a, multiply_quantized<ByteDots>)

// A warp takes a few rows and a group of tokens at a time. Its lanes are the 32 strided sums of each.
template <typename Format> INLINE void multiply_floats(const Product &product, Totals<FLOAT_ROWS> &totals) {
    constexpr u32 ROWS = FLOAT_ROWS / WARPS;
    const Matrix &matrix = product.matrix;
    const u32 first_row = blockIdx.y * FLOAT_ROWS + warp() * ROWS;
    if (first_row >= matrix.rows) return;
#pragma unroll 1
    for (u32 first = 0; first < product.tile.count; first += GROUP) {
        const float *inputs[GROUP];
#pragma unroll
        for (u32 token = 0; token < GROUP; token++) inputs[token] = product.values + product.input(first + token);
        float sums[GROUP * ROWS] = {};
        const auto load = [&](u32 i) {
            Cells<ROWS + GROUP> cells;
#pragma unroll
            for (u32 row = 0; row < ROWS; row++) cells.at[row] = Format::at(matrix.row(min(first_row + row, matrix.rows - 1), Format::bytes(matrix.width)), i);
#pragma unroll
            for (u32 token = 0; token < GROUP; token++) cells.at[ROWS + token] = inputs[token][i];
            return cells;
        };
        in_batches<4, WARP>(lane(), matrix.width, load, [&](const Cells<ROWS + GROUP> &cells, u32) {
#pragma unroll
            for (u32 cell = 0; cell < GROUP * ROWS; cell++) sums[cell] = fmaf(cells.at[cell % ROWS], cells.at[ROWS + cell / ROWS], sums[cell]);
        });
        totals[first + lane() / ROWS][warp() * ROWS + lane() % ROWS] = warp_sums(sums);
    }
}

INLINE void multiply_any_floats(const Product &product) {
    __shared__ Totals<FLOAT_ROWS> totals;
    with_floats(product.matrix.format, [&](auto format) { multiply_floats<decltype(format)>(product, totals); });
    product.store<FLOAT_ROWS>(totals);
}

TILE_KERNEL(tiles_float, multiply_any_floats)
