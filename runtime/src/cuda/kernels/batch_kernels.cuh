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
    // In shared memory, this holds no registers while the block multiplies.
    __shared__ Share share;
    if (threadIdx.x == 0) share = own_share(first, second, third, fourth, block_rows, FLOAT_STRIP);
    __syncthreads();
    const Totals &totals = multiply<Dots>(share.matrix, share.first_row, share.rows, {values, blocks, nullptr, tokens, padded(first.width)});
    const u32 rows = share.rows;
    out += share.matrix.column + share.first_row;
    const auto target = [&](u32 i) -> float & { return out[u64(i / rows) * out_stride + i % rows]; };
    const auto total = [&](u32 i) { return totals[i / rows][i % rows]; };
    if (accumulate) {
        in_batches<4, THREADS>(threadIdx.x, tokens * rows, [&](u32 i) { return target(i); },
                               [&](float before, u32 i) { target(i) = fmaf(scale, total(i), before); });
    } else {
#pragma unroll 1
        for (u32 i = threadIdx.x; i < tokens * rows; i += THREADS) target(i) = scale * total(i);
    }
}

// `blockIdx.y` picks the shared expert, if it has rows, and then the tiles between `bounds[0]` and
// `bounds[1]`. The shared expert's `tokens` rows follow those of all `choices`.
//
// To open, `matrix` is the gate, the input has a row for each token, and a block makes 32 hidden values,
// `silu(gate) * up`. To close, it is the down matrix, and the input is those values.
#define EXPERTS_BATCH_PARAMETERS                                                                       \
    Matrix matrix, Matrix up, Matrix shared_matrix, Matrix shared_up, const Tile *tiles,               \
        const Bounds *bounds, const u32 *members, u32 tokens, u32 choices, const float *values,        \
        const Block *blocks, u32 hidden_stride, float *out, Block *out_blocks

template <typename Dots, bool OPENS> INLINE void experts_batch(EXPERTS_BATCH_PARAMETERS) {
    const bool has_shared = shared_matrix.rows > 0, is_shared = has_shared && blockIdx.y == 0;
    __shared__ Matrix parts[2];
    __shared__ Tile tile;
    [[maybe_unused]] __shared__ u32 sources[EXACT_ROWS];
    if (warp() == 0) {
        const u32 index = bounds[0].tiles + blockIdx.y - has_shared, end = bounds[1].tiles;
        const Tile own = is_shared ? Tile{0, choices, tokens} : index < end ? tiles[index] : Tile{};
        if (lane() < own.count) sources[lane()] = !OPENS ? own.first + lane() : is_shared ? lane() : members[own.first + lane()];
        if (is_shared) matrix = shared_matrix, up = shared_up;
        matrix.address += own.address, up.address += own.address;
        if (lane() == 0) tile = own, parts[0] = matrix, parts[1] = up;
    }
    __syncthreads();
    constexpr u32 SHARE = OPENS ? WARP : BATCH_ROWS;
    const u32 first_row = blockIdx.x * SHARE;
    if (tile.count == 0 || first_row >= parts[0].rows) return;

    float gates[GROUPS] = {};
#pragma unroll 1
    for (u32 part = 0; part <= OPENS; part++) {
        const Matrix &own = parts[part];
        const u32 rows = min(SHARE, own.rows - first_row);
        const Totals &totals = multiply<Dots>(own, first_row, rows, {values, blocks, sources, tile.count, OPENS ? padded(own.width) : hidden_stride});
#pragma unroll
        for (u32 group = 0; group < GROUPS; group++) {
            const u32 token = group * GROUP + warp();
            if (token >= tile.count) break;
            const u64 place = tile.first + token;
            if (OPENS) {
                const float total = lane() < rows ? totals[token][lane()] : 0.0f;
                if (part == 0) gates[group] = total;
                else store_activation(silu(gates[group]) * total, place * hidden_stride + first_row + lane(), out, out_blocks);
            } else {
#pragma unroll 1
                for (u32 row = lane(); row < rows; row += WARP) out[place * own.rows + first_row + row] = totals[token][row];
            }
        }
    }
}

#define EXPERTS_BATCH(KIND, name, Dots, OPENS)                                                         \
    KIND name(EXPERTS_BATCH_PARAMETERS) {                                                              \
        experts_batch<Dots, OPENS>(matrix, up, shared_matrix, shared_up, tiles, bounds, members,       \
                                   tokens, choices, values, blocks, hidden_stride, out, out_blocks);   \
    }

#define BATCH_KERNELS(KIND, suffix, Dots)                                                              \
    KIND project_batch_##suffix(PROJECT_BATCH_PARAMETERS) {                                            \
        project_batch<Dots>(first, second, third, fourth, block_rows, tokens, values, blocks, out,     \
                            out_stride, accumulate, scale);                                            \
    }                                                                                                  \
    EXPERTS_BATCH(KIND, experts_batch_open_##suffix, Dots, true)                                       \
    EXPERTS_BATCH(KIND, experts_batch_close_##suffix, Dots, false)
