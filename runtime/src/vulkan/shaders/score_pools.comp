// The grid is runs of pools, by rows from `first_row`. Each row has `stride` scores to itself, and a quad
// takes a pool.
#include "common.glsl"
#include "cache.glsl"

PARAMETERS {
    Floats queries;
    uint heads, width;
    Words position;
    uint first_row, pool;
    uint64_t index;
    uint format;
    Floats scores;
    uint stride;
};

void main() {
    const uint row = first_row + GROUP.y, own = GROUP.x * SCORED_POOLS + quad();
    if (own >= (position.at[0] + row + 1) / pool) return;
    const uint64_t key = index + uint64_t(own) * head_bytes(format, width);
    float sum = 0;
    for (uint head = 0; head < heads; head++) {
        Floats query = after(queries, (row * heads + head) * width);
        Eight sums = Eight(0);
        for (uint first = 0; first < width; first += WARP) sums = fused(eight(query, first, width), cached_eight(format == F32 ? F32 : F16, key, first, width), sums);
        const float term = quad_sum(sums);
        sum += term > 0 ? term : 0.0;
    }
    if (corner() == 0) scores.at[GROUP.y * stride + own] = sum;
}
