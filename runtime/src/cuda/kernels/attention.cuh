// Attention over one split of what a row sees. The layouts of the cache and of the partial sums are the
// `kernels` crate's.
#pragma once

#include "cache.cuh"
#include "math.cuh"

// An indexer picks `picks` pools of `pool` positions. Without one, every position is a pool and is picked.
struct Sparsity {
    u32 pool, picks;

    // How many of the first `end` positions the last of them sees.
    INLINE u32 seen(u32 end) const { return min(end / pool, picks) * pool + end % pool; }
};

// Up to WARPS query heads of one KV head, over one split. Each key and value is read once for all.
template <typename Entries> struct Split {
    const float (*queries)[MAX_ATTENTION_HEAD];
    float (*weights)[WARPS];
    u32 heads, width, positions;
    Entries entries;
    float score_scale;
    float *partials;

    template <u32 FORMAT> INLINE void attend() const {
        score<FORMAT>();
        __syncthreads();
        if (warp() < heads) exponentiate(warp());
        __syncthreads();
        sum_values<FORMAT>();
    }

    // A warp takes a few positions at a time, so that it ends with one score in each lane.
    template <u32 FORMAT> INLINE void score() const {
        constexpr u32 AT_ONCE = WARP / WARPS;
        for (u32 first = warp() * AT_ONCE; first < positions; first += WARPS * AT_ONCE) {
            float dots[WARP] = {};
            const auto load = [&](u32 run) {
                // Quantised heads are whole runs.
                const u32 i = FORMAT == Q8_0 ? run * WARP + lane() : min(run * WARP + lane(), width - 1);
                Cells<AT_ONCE> own;
#pragma unroll
                for (u32 next = 0; next < AT_ONCE; next++) own.at[next] = load_cached<FORMAT>(entries.key(min(first + next, positions - 1)), i);
                return own;
            };
            in_batches<8, 1>(0, padded(width) / WARP, load, [&](const Cells<AT_ONCE> &own, u32 run) {
                const u32 i = run * WARP + lane();
                if (FORMAT != Q8_0 && i >= width) return;
#pragma unroll
                for (u32 cell = 0; cell < WARP; cell++) dots[cell] = fmaf(queries[cell % WARPS][i], own.at[cell / WARPS], dots[cell]);
            });
            weights[first + lane() / WARPS][lane() % WARPS] = warp_sums(dots) * score_scale;
        }
    }

    INLINE void exponentiate(u32 head) const {
        float highest = minus_infinity(), total = 0;
#pragma unroll 1
        for (u32 i = lane(); i < positions; i += WARP) highest = max(highest, weights[i][head]);
        highest = warp_max(highest);
#pragma unroll 1
        for (u32 i = lane(); i < positions; i += WARP) {
            total += weights[i][head] = exponential(weights[i][head] - highest);
        }
        total = warp_sum(total);
        if (lane() < 2) partials[head * (width + 2) + width + lane()] = lane() == 0 ? highest : total;
    }

    // A thread takes a channel.
    template <u32 FORMAT> INLINE void sum_values() const {
        for (u32 i = threadIdx.x; i < width; i += THREADS) {
            float sums[WARPS] = {};
            const auto load = [&](u32 position) { return load_cached<FORMAT>(entries.value(position), i); };
            in_batches<Entries::template BATCH<FORMAT>, 1>(0, positions, load, [&](float value, u32 position) {
                const float4 low = ((const float4 *)weights[position])[0], high = ((const float4 *)weights[position])[1];
                const float weight[WARPS] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
#pragma unroll
                for (u32 head = 0; head < WARPS; head++) sums[head] = fmaf(weight[head], value, sums[head]);
            });
#pragma unroll
            for (u32 head = 0; head < WARPS; head++) {
                if (head < heads) partials[head * (width + 2) + i] = sums[head];
            }
        }
    }
};

// The grid is rows from `first_row`, by splits, by runs of query heads.
#define ATTEND_PARAMETERS                                                                                  \
    const float *queries, u32 query_heads, u32 kv_heads, u32 width, float score_scale, const u32 *position, \
        u32 first_row, u32 common_rows, const u8 *cache, u32 format, float *partials, Sparsity sparsity,    \
        const u32 *picks

// The block's row sees `seen(position)` positions. `locate` finds those of its split, from a head's first
// key and the size of a position. Every thread calls it, and then waits for the others.
template <typename Seen, typename Locate>
INLINE void attend_split(const float *queries, u32 query_heads, u32 kv_heads, u32 width, float score_scale, const u32 *position,
                         u32 row, const u8 *cache, u32 format, float *partials, Seen seen, Locate locate) {
    __shared__ float own_queries[WARPS][MAX_ATTENTION_HEAD];
    __shared__ alignas(16) float weights[ATTENTION_SPLIT][WARPS];
    const u32 start = blockIdx.y * ATTENTION_SPLIT, first_position = *position;
    const u32 served = query_heads / kv_heads, runs = gridDim.z / kv_heads;
    const u32 kv_head = blockIdx.z / runs, first_head = blockIdx.z % runs * WARPS;
    const u32 heads = min(WARPS, served - first_head);
    // Spare warps repeat the last head, which keeps tests out of the inner loops.
    const u32 head = kv_head * served + first_head + min(warp(), heads - 1);
    const auto load = [&](u32 i) { return queries[(u64(row) * query_heads + head) * width + i]; };
    in_batches<8, WARP>(lane(), width, load, [&](float value, u32 i) { own_queries[warp()][i] = value; });
    const u32 end = seen(first_position), bytes = head_bytes(format, width);
    if (start >= end) return;
    auto entries = locate(first_position, cache + kv_head * bytes, 2 * kv_heads * bytes);
    __syncthreads();

    const u64 task = (u64(blockIdx.x) * kv_heads + kv_head) * gridDim.y + blockIdx.y;
    const Split<decltype(entries)> split = {own_queries, weights, heads, width, min(ATTENTION_SPLIT, end - start), entries,
                                            score_scale, partials + (task * served + first_head) * (width + 2)};
    switch (format) {
    case F32: return split.template attend<F32>();
    case F16: return split.template attend<F16>();
    case BF16: return split.template attend<BF16>();
    default: return split.template attend<Q8_0>();
    }
}
