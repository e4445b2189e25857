// How the projections and the experts of a few rows are shared out among blocks.
#pragma once

#include "batches.cuh"
#include "math.cuh"

// Up to four matrices share the grid. Those that are not needed have no rows. A block takes
// `block_rows` rows of a quantised one, or a strip of floats.
#define PROJECT_BATCH_PARAMETERS                                                                       \
    Matrix first, Matrix second, Matrix third, Matrix fourth, u32 block_rows, u32 tokens,              \
        const float *values, const Block *blocks, float *out, u32 out_stride, u32 accumulate, float scale

template <typename Dots> INLINE void project_batch(PROJECT_BATCH_PARAMETERS) {
    Matrix matrix = first;
    u32 block = blockIdx.x;
    const auto share = [&] { return matrix.format == F32 || matrix.format == F16 || matrix.format == BF16 ? FLOAT_STRIP : block_rows; };
    const auto pass_on = [&](const Matrix &next) {
        if (block * share() >= matrix.rows) block -= (matrix.rows + share() - 1) / share(), matrix = next;
    };
    pass_on(second), pass_on(third), pass_on(fourth);
    const u32 first_row = block * share(), rows = min(share(), matrix.rows - first_row);
    const Totals &totals = multiply<Dots>(matrix, first_row, rows, {values, blocks, nullptr, 0, tokens, padded(matrix.width)});
#pragma unroll 1
    for (u32 i = threadIdx.x; i < tokens * rows; i += THREADS) {
        float &target = out[u64(i / rows) * out_stride + matrix.column + first_row + i % rows];
        target = accumulate ? fmaf(scale, totals[i / rows][i % rows], target) : scale * totals[i / rows][i % rows];
    }
}

// `blockIdx.y` picks the shared expert, if it has rows, and then the tiles between `bounds[0]` and
// `bounds[1]`. The shared expert's `tokens` rows follow those of all `choices`.
//
// With `members`, `matrix` is the gate, the input has a row for each token, and a block makes 32 hidden
// values, `silu(gate) * up`. Without, it is the down matrix, and the input is those values.
#define EXPERTS_BATCH_PARAMETERS                                                                       \
    Matrix matrix, Matrix up, Matrix shared_matrix, Matrix shared_up, const Tile *tiles,               \
        const Bounds *bounds, const u32 *members, u32 tokens, u32 choices, const float *values,        \
        const Block *blocks, u32 hidden_stride, float *out, Block *out_blocks

template <typename Dots> INLINE void experts_batch(EXPERTS_BATCH_PARAMETERS) {
    const bool opens = members, has_shared = shared_matrix.rows > 0, is_shared = has_shared && blockIdx.y == 0;
    Tile tile = {0, choices, tokens};
    if (is_shared) {
        matrix = shared_matrix, up = shared_up;
    } else {
        const u32 index = bounds[0].tiles + blockIdx.y - has_shared;
        if (index >= bounds[1].tiles) return;
        tile = tiles[index];
    }
    const u32 share = opens ? WARP : BATCH_ROWS, first_row = blockIdx.x * share;
    if (first_row >= matrix.rows) return;
    const u32 rows = min(share, matrix.rows - first_row);
    const Batch batch = {values, blocks, is_shared ? nullptr : members, opens && is_shared ? 0 : tile.first, tile.count,
                         opens ? padded(matrix.width) : hidden_stride};

    float gates[GROUPS] = {};
#pragma unroll 1
    for (u32 part = 0; part <= opens; part++, matrix = up) {
        matrix.address += tile.address;
        const Totals &totals = multiply<Dots>(matrix, first_row, rows, batch);
#pragma unroll
        for (u32 group = 0; group < GROUPS; group++) {
            const u32 token = group * GROUP + warp();
            if (token >= tile.count) break;
            const u64 place = tile.first + token;
            if (opens) {
                const float total = lane() < rows ? totals[token][lane()] : 0.0f;
                if (part == 0) gates[group] = total;
                else store_activation(silu(gates[group]) * total, place * hidden_stride + first_row + lane(), out, out_blocks);
            } else {
#pragma unroll 1
                for (u32 row = lane(); row < rows; row += WARP) out[place * matrix.rows + first_row + row] = totals[token][row];
            }
        }
    }
}

#define BATCH_KERNELS(suffix, Dots)                                                                    \
    KERNEL project_batch_##suffix(PROJECT_BATCH_PARAMETERS) {                                          \
        project_batch<Dots>(first, second, third, fourth, block_rows, tokens, values, blocks, out,     \
                            out_stride, accumulate, scale);                                            \
    }                                                                                                  \
    ROOMY_KERNEL experts_batch_##suffix(EXPERTS_BATCH_PARAMETERS) {                                    \
        experts_batch<Dots>(matrix, up, shared_matrix, shared_up, tiles, bounds, members, tokens,      \
                            choices, values, blocks, hidden_stride, out, out_blocks);                  \
    }
