// Attention: filling the cache, reading it in splits, and merging those.
#include "attention.cuh"
#include "rope.cuh"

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
    const u32 turning = is_value ? 0 : rotated;

    struct Channel {
        float2 own, partner, angle;
    };
    // What a channel has no use for is read from `raw`, so that no load needs a branch.
    const auto weighed = [&](u32 i) { return float2{raw[i], (norm ? norm : raw)[i]}; };
    const auto load = [&](u32 i) {
        const Pairing pairing(i, rotated, adjacent_pairs);
        const float *angle = i < turning ? angles + u64(row) * rotated + 2 * pairing.pair : raw;
        return Channel{weighed(i), weighed(i < turning ? pairing.partner : i), {angle[0], angle[1]}};
    };
    const auto normed = [&](float2 value) { return norm ? value.x * scale * value.y : value.x; };
    in_batches<8, WARP>(lane(), width, load, [&](const Channel &channel, u32 i) {
        float value = normed(channel.own);
        if (i < turning) value = Pairing(i, rotated, adjacent_pairs).turn(value, normed(channel.partner), channel.angle);
        if (is_query) queries[(u64(row) * query_heads + head) * width + i] = value;
        else store_cached(format, cache + (u64(first_position + row) * 2 * kv_heads + kv_head) * head_bytes(format, width), i, value);
    });
}

// Positions that follow each other.
struct Consecutive {
    // As many values as the registers hold, for even batches of a split. A quantised one takes two.
    template <u32 FORMAT> static constexpr u32 BATCH = FORMAT == Q8_0 ? 37 : 52;
    const u8 *keys;
    u32 entry_bytes;

    INLINE const u8 *key(u32 position) const { return keys + position * entry_bytes; }
    INLINE const u8 *value(u32 position) const { return keys + entry_bytes / 2 + position * entry_bytes; }
};

// Every row sees all before it, and the pass's first `common_rows`, which in a masked block are all of them.
KERNEL attend_over_all(ATTEND_PARAMETERS) {
    const u32 row = first_row + blockIdx.x;
    const auto seen = [&](u32 first) { return first + max(row + 1, common_rows); };
    const auto locate = [](u32, const u8 *keys, u32 bytes) { return Consecutive{keys + u64(blockIdx.y * ATTENTION_SPLIT) * bytes, bytes}; };
    attend_split(queries, query_heads, kv_heads, width, score_scale, position, row, cache, format, partials, seen, locate);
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
                    const u32 *position, u32 first_row, u32 common_rows, Sparsity sparsity, const float *gates,
                    u32 projected_width, float *values, Block *blocks) {
    const u32 row = first_row + blockIdx.x, index = blockIdx.y * THREADS + threadIdx.x;
    const u32 stride = padded(query_heads * width);
    if (index >= stride) return;
    const u32 head = index / width, i = index % width, served = query_heads / kv_heads;
    float value = 0;
    if (head < query_heads) {
        const u32 filled = (sparsity.seen(*position + max(row + 1, common_rows)) - 1) / span + 1, step = served * (width + 2);
        const u64 task = (u64(blockIdx.x) * kv_heads + head / served) * splits;
        const float *first = partials + (task * served + head % served) * (width + 2);
        // A prompt has many rows of few splits, and a token the reverse.
        value = filled <= 2 ? merge<2>(first, filled, step, width, i) : merge<24>(first, filled, step, width, i);
        if (gates) value *= sigmoid(gates[u64(row) * projected_width + head * 2 * width + i]);
    }
    store_activation(value, u64(row) * stride + index, values, blocks);
}
