// Attention over one split of what a row sees, for up to `WARPS` query heads of one KV head. Each key and value
// is read once for all. The layout of the partial sums is the `kernels` crate's.
#include "cache.glsl"
#include "sparsity.glsl"

// These stand in for the parameters `format` and `width`.
layout(constant_id = 1) const uint KV = F16;
layout(constant_id = 2) const uint HEAD = 256;

// The grid is rows from `first_row`, by splits, by runs of query heads.
PARAMETERS {
    Floats queries;
    uint query_heads, kv_heads, width;
    float score_scale;
    Words position;
    uint first_row, common_rows;
    uint64_t cache;
    uint format;
    Floats partials;
    Sparsity sparsity;
    Words picks;
};

const uint RUNS = (HEAD + WARP - 1) / WARP;

shared vec4 own_queries[WARPS][RUNS * WARP / 4];
shared float weights[ATTENTION_SPLIT][WARPS];

// The including shader says which position the split's `number`-th is.
uint position_of(uint number);

// The row sees `end` positions.
void attend(uint row, uint end) {
    const uint start = GROUP.y * ATTENTION_SPLIT, served = query_heads / kv_heads, runs = gl_NumWorkGroups.z / kv_heads;
    if (start >= end) return;
    const uint kv_head = GROUP.z / runs, first_head = GROUP.z % runs * WARPS, heads = min(WARPS, served - first_head);
    const uint count = min(ATTENTION_SPLIT, end - start), bytes = head_bytes(KV, HEAD), entry_bytes = 2 * kv_heads * bytes;
    const uint64_t keys = cache + kv_head * bytes, values = keys + kv_heads * bytes;
    Floats results = after(partials, (((GROUP.x * kv_heads + kv_head) * gl_NumWorkGroups.y + GROUP.y) * served + first_head) * (HEAD + 2));

    Floats query = after(queries, (row * query_heads + kv_head * served + first_head + warp()) * HEAD);
    for (uint cell = lane(); cell < RUNS * WARP / 4 && warp() < heads; cell += WARP) {
        const uvec4 at = 4 * cell + uvec4(0, 1, 2, 3), i = min(at, HEAD - 1);
        own_queries[warp()][cell] = within(FOUR(query.at, i), at, HEAD);
    }
    barrier();

    // A quad has a whole key in its registers.
    for (uint number = quad(); number < count; number += QUADS) {
        Eight key[RUNS];
        UNROLLED(run, RUNS) key[run] = cached_eight(KV, keys + uint64_t(position_of(number)) * entry_bytes, run * WARP, HEAD);
        for (uint head = 0; head < heads; head++) {
            Eight sums = Eight(0);
            UNROLLED(run, RUNS) sums = fused(Eight(own_queries[head][8 * run + corner()], own_queries[head][8 * run + 4 + corner()]), key[run], sums);
            const float score = quad_sum(sums) * score_scale;
            if (corner() == 0) weights[number][head] = score;
        }
    }
    barrier();

    // A warp takes a head.
    const uint own_count = warp() < heads ? count : 0;
    float highest = MINUS_INFINITY, total = 0;
    for (uint i = lane(); i < own_count; i += WARP) highest = max(highest, weights[i][warp()]);
    highest = warp_max(highest);
    for (uint i = lane(); i < own_count; i += WARP) total += weights[i][warp()] = exponential(weights[i][warp()] - highest);
    total = warp_sum(total);
    if (lane() < 2 && warp() < heads) results.at[warp() * (HEAD + 2) + HEAD + lane()] = lane() == 0 ? highest : total;

    // A thread takes a channel.
    for (uint i = thread(); i < HEAD; i += THREADS) {
        float sums[WARPS];
        UNROLLED(head, WARPS) sums[head] = 0;
        for (uint first = 0; first < count; first += LOADS) {
            float own[LOADS];
            UNROLLED(k, LOADS) own[k] = cached(KV, values + uint64_t(position_of(min(first + k, count - 1))) * entry_bytes, i);
            UNROLLED(k, LOADS) if (first + k < count) UNROLLED(head, WARPS) sums[head] = fma(weights[first + k][head], own[k], sums[head]);
        }
        UNROLLED(head, WARPS) if (head < heads) results.at[head * (HEAD + 2) + i] = sums[head];
    }
}
