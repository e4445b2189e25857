// Attention. The layouts of the cache and of the partial sums are the `kernels` crate's.
#include "cache.cuh"
#include "math.cuh"

constexpr u32 SPLIT = 256;
constexpr u32 MAX_WIDTH = 512;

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
    const float scale = norm ? rms_scale(raw, width, epsilon) : 1.0f;
    const auto normed = [&](u32 i) { return norm ? raw[i] * scale * norm[i] : raw[i]; };

    for (u32 i = lane(); i < width; i += WARP) {
        float value = normed(i);
        if (!is_value && i < rotated) {
            const u32 half = rotated / 2;
            const bool second = adjacent_pairs ? i % 2 : i >= half;
            const u32 pair = adjacent_pairs ? i / 2 : second ? i - half : i;
            const u32 partner = adjacent_pairs ? i ^ 1 : second ? pair : i + half;
            const float *angle = angles + u64(row) * rotated + 2 * pair;
            const float turned = normed(partner) * angle[1];
            value = second ? value * angle[0] + turned : value * angle[0] - turned;
        }
        if (is_query) {
            queries[(u64(row) * query_heads + head) * width + i] = value;
        } else {
            const u64 place = u64(*position + row) * 2 * kv_heads + kv_head;
            store_cached(format, cache + place * head_bytes(format, width), i, value);
        }
    }
}

// Up to WARPS query heads of one KV head, over one split. Each key and value is read once for all.
struct Split {
    const float (*queries)[MAX_WIDTH];
    float (*weights)[WARPS];
    u32 heads, width, positions;
    const u8 *keys, *values;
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
#pragma unroll 4
            for (u32 i = lane(); i < width; i += WARP) {
#pragma unroll
                for (u32 next = 0; next < AT_ONCE; next++) {
                    const float key = load_cached<FORMAT>(keys + min(first + next, positions - 1) * entry_bytes, i);
#pragma unroll
                    for (u32 head = 0; head < WARPS; head++) {
                        dots[next * WARPS + head] = fmaf(queries[head][i], key, dots[next * WARPS + head]);
                    }
                }
            }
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
#pragma unroll 16
            for (u32 position = 0; position < positions; position++) {
                const float value = load_cached<FORMAT>(values + position * entry_bytes, i);
                const float4 low = ((const float4 *)weights[position])[0], high = ((const float4 *)weights[position])[1];
                const float weight[WARPS] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
#pragma unroll
                for (u32 head = 0; head < WARPS; head++) sums[head] = fmaf(weight[head], value, sums[head]);
            }
#pragma unroll
            for (u32 head = 0; head < WARPS; head++) {
                if (head < heads) partials[head * (width + 2) + i] = sums[head];
            }
        }
    }
};

// The grid is rows from `first_row`, by splits, by runs of query heads. Every row sees the pass's
// first `common_rows`, which in a preview are all of them.
KERNEL attend(const float *queries, u32 query_heads, u32 kv_heads, u32 width, float score_scale, const u32 *position,
              u32 first_row, u32 common_rows, const u8 *cache, u32 format, float *partials) {
    __shared__ float own_queries[WARPS][MAX_WIDTH];
    __shared__ alignas(16) float weights[SPLIT][WARPS];
    const u32 row = first_row + blockIdx.x, start = blockIdx.y * SPLIT, end = *position + max(row + 1, common_rows);
    if (start >= end) return;
    const u32 served = query_heads / kv_heads, runs = gridDim.z / kv_heads;
    const u32 kv_head = blockIdx.z / runs, first_head = blockIdx.z % runs * WARPS;
    const u32 heads = min(WARPS, served - first_head);
    // Spare warps repeat the last head, which keeps tests out of the inner loops.
    const u32 head = kv_head * served + first_head + min(warp(), heads - 1);
    for (u32 i = lane(); i < width; i += WARP) own_queries[warp()][i] = queries[(u64(row) * query_heads + head) * width + i];
    __syncthreads();

    const u32 bytes = head_bytes(format, width);
    const u8 *keys = cache + (u64(start) * 2 * kv_heads + kv_head) * bytes;
    const u64 task = (u64(blockIdx.x) * kv_heads + kv_head) * gridDim.y + blockIdx.y;
    const Split split = {own_queries, weights, heads, width, min(SPLIT, end - start), keys, keys + kv_heads * bytes,
                         2 * kv_heads * bytes, score_scale, partials + (task * served + first_head) * (width + 2)};
    switch (format) {
    case F32: return split.attend<F32>();
    case F16: return split.attend<F16>();
    case BF16: return split.attend<BF16>();
    default: return split.attend<Q8_0>();
    }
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
        float highest = minus_infinity(), total = 0;
#pragma unroll 16
        for (u32 split = 0; split < filled; split++) highest = max(highest, first[split * step + width]);
#pragma unroll 8
        for (u32 split = 0; split < filled; split++) {
            const float *partial = first + split * step;
            const float weight = exponential(partial[width] - highest);
            total = fmaf(weight, partial[width + 1], total);
            value = fmaf(weight, partial[i], value);
        }
        value /= total;
        if (gates) value *= sigmoid(gates[u64(row) * projected_width + head * 2 * width + i]);
    }
    store_activation(value, u64(row) * stride + index, values, blocks);
}
