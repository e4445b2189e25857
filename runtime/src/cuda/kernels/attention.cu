// Attention. The layouts of the cache and of the partial sums are the `kernels` crate's.
#include "cache.cuh"
#include "math.cuh"

// A warp takes one query, key or value head of row `blockIdx.x`. The norms may be null.
KERNEL rotate_and_cache(const float *projected, u32 projected_width, u32 query_heads, u32 query_stride, u32 kv_heads,
                        u32 width, const float *query_norm, const float *key_norm, float epsilon,
                        const float *angles, u32 rotated, u32 adjacent_pairs, const u32 *position, float *queries,
                        u8 *cache, u32 format) {
    const u32 row = blockIdx.x, head = blockIdx.y * WARPS + warp();
    if (head >= query_heads + 2 * kv_heads) return;
    const bool is_query = head < query_heads, is_value = head >= query_heads + kv_heads;
    const u32 kv_head = head - query_heads;
    const float *raw = projected + u64(row) * projected_width +
                       (is_query ? head * query_stride : query_heads * query_stride + kv_head * width);
    const float *norm = is_query ? query_norm : is_value ? nullptr : key_norm;
    const u32 first_position = *position;
    const float scale = norm ? rms_scale<8>(raw, width, epsilon) : 1.0f;
    const u32 half = rotated / 2, turning = is_value ? 0 : rotated;
    const auto is_second = [&](u32 i) -> bool { return adjacent_pairs ? i % 2 : i >= half; };

    struct Channel {
        float2 own, partner, angle;
    };
    // What a channel has no use for is read from `raw`, so that no load needs a branch.
    const auto weighed = [&](u32 i) { return float2{raw[i], (norm ? norm : raw)[i]}; };
    const auto load = [&](u32 i) {
        const u32 pair = adjacent_pairs ? i / 2 : is_second(i) ? i - half : i;
        const u32 partner = adjacent_pairs ? i ^ 1 : is_second(i) ? pair : i + half;
        const float *angle = i < turning ? angles + u64(row) * rotated + 2 * pair : raw;
        return Channel{weighed(i), weighed(i < turning ? partner : i), {angle[0], angle[1]}};
    };
    const auto normed = [&](float2 value) { return norm ? value.x * scale * value.y : value.x; };
    in_batches<8, WARP>(lane(), width, load, [&](const Channel &channel, u32 i) {
        float value = normed(channel.own);
        if (i < turning) {
            const float turned = normed(channel.partner) * channel.angle.y;
            value = is_second(i) ? value * channel.angle.x + turned : value * channel.angle.x - turned;
        }
        if (is_query) queries[(u64(row) * query_heads + head) * width + i] = value;
        else store_cached(format, cache + (u64(first_position + row) * 2 * kv_heads + kv_head) * head_bytes(format, width), i, value);
    });
}

// Up to WARPS query heads of one KV head, over one split. Each key and value is read once for all.
struct Split {
    const float (*queries)[MAX_ATTENTION_HEAD];
    float (*weights)[WARPS];
    u32 heads, width, positions;
    const u8 *keys;
    u32 entry_bytes;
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
                for (u32 next = 0; next < AT_ONCE; next++) own.at[next] = load_cached<FORMAT>(keys + min(first + next, positions - 1) * entry_bytes, i);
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
            const auto load = [&](u32 position) { return load_cached<FORMAT>(keys + entry_bytes / 2 + position * entry_bytes, i); };
            // As many as the registers hold, for even batches of a split. A quantised value takes two.
            in_batches<FORMAT == Q8_0 ? 37 : 52, 1>(0, positions, load, [&](float value, u32 position) {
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

// The grid is rows from `first_row`, by splits, by runs of query heads. Every row sees the pass's
// first `common_rows`, which in a masked block are all of them.
KERNEL attend(const float *queries, u32 query_heads, u32 kv_heads, u32 width, float score_scale, const u32 *position,
              u32 first_row, u32 common_rows, const u8 *cache, u32 format, float *partials) {
    __shared__ float own_queries[WARPS][MAX_ATTENTION_HEAD];
    __shared__ alignas(16) float weights[ATTENTION_SPLIT][WARPS];
    const u32 row = first_row + blockIdx.x, start = blockIdx.y * ATTENTION_SPLIT, first_position = *position;
    const u32 served = query_heads / kv_heads, runs = gridDim.z / kv_heads;
    const u32 kv_head = blockIdx.z / runs, first_head = blockIdx.z % runs * WARPS;
    const u32 heads = min(WARPS, served - first_head);
    // Spare warps repeat the last head, which keeps tests out of the inner loops.
    const u32 head = kv_head * served + first_head + min(warp(), heads - 1);
    const auto load = [&](u32 i) { return queries[(u64(row) * query_heads + head) * width + i]; };
    in_batches<8, WARP>(lane(), width, load, [&](float value, u32 i) { own_queries[warp()][i] = value; });
    const u32 end = first_position + max(row + 1, common_rows);
    if (start >= end) return;
    __syncthreads();

    const u32 bytes = head_bytes(format, width);
    const u8 *keys = cache + (u64(start) * 2 * kv_heads + kv_head) * bytes;
    const u64 task = (u64(blockIdx.x) * kv_heads + kv_head) * gridDim.y + blockIdx.y;
    const Split split = {own_queries, weights, heads, width, min(ATTENTION_SPLIT, end - start), keys,
                         2 * kv_heads * bytes, score_scale, partials + (task * served + first_head) * (width + 2)};
    switch (format) {
    case F32: return split.attend<F32>();
    case F16: return split.attend<F16>();
    case BF16: return split.attend<BF16>();
    default: return split.attend<Q8_0>();
    }
}

// One value of a head, from its sums over `filled` splits that lie `step` apart.
template <u32 BATCH> INLINE float merge(const float *first, u32 filled, u32 step, u32 width, u32 i) {
    float highest = minus_infinity(), total = 0, value = 0;
    in_batches<2 * BATCH, 1>(0, filled, [&](u32 split) { return first[split * step + width]; }, [&](float top, u32) { highest = max(highest, top); });
    const auto load = [&](u32 split) {
        const float *partial = first + split * step;
        return float3{partial[width], partial[width + 1], partial[i]};
    };
    in_batches<BATCH, 1>(0, filled, load, [&](float3 partial, u32) {
        const float weight = exponential(partial.x - highest);
        total = fmaf(weight, partial.y, total), value = fmaf(weight, partial.z, value);
    });
    return value / total;
}

// A thread joins the splits, of `span` positions each, of one value of row `first_row + blockIdx.x`.
// `gates` may be null.
KERNEL merge_splits(const float *partials, u32 splits, u32 span, u32 query_heads, u32 kv_heads, u32 width,
                    const u32 *position, u32 first_row, u32 common_rows, const float *gates, u32 projected_width,
                    float *values, Block *blocks) {
    const u32 row = first_row + blockIdx.x, index = blockIdx.y * THREADS + threadIdx.x;
    const u32 stride = padded(query_heads * width);
    if (index >= stride) return;
    const u32 head = index / width, i = index % width, served = query_heads / kv_heads;
    float value = 0;
    if (head < query_heads) {
        const u32 filled = (*position + max(row + 1, common_rows) - 1) / span + 1, step = served * (width + 2);
        const u64 task = (u64(blockIdx.x) * kv_heads + head / served) * splits;
        const float *first = partials + (task * served + head % served) * (width + 2);
        // A prompt has many rows of few splits, and a token the reverse.
        value = filled <= 2 ? merge<2>(first, filled, step, width, i) : merge<24>(first, filled, step, width, i);
        if (gates) value *= sigmoid(gates[u64(row) * projected_width + head * 2 * width + i]);
    }
    store_activation(value, u64(row) * stride + index, values, blocks);
}
