// A warp takes one query, key or value head of row `GROUP.x`. The norms may be null.
#include "common.glsl"
#include "cache.glsl"
#include "rope.glsl"

PARAMETERS {
    Floats projected;
    uint projected_width, query_heads, query_stride, kv_heads, width;
    Floats query_norm, key_norm;
    float epsilon;
    Floats angles;
    uint rotated, adjacent_pairs;
    Words position;
    Floats queries;
    uint64_t cache;
    uint format;
};

void main() {
    const uint row = GROUP.x, heads = query_heads + 2 * kv_heads, head = min(GROUP.y * WARPS + warp(), heads - 1), kv_head = head - query_heads;
    const bool is_query = head < query_heads, is_value = head >= query_heads + kv_heads;
    Floats raw = after(projected, row * projected_width + (is_query ? head * query_stride : query_heads * query_stride + kv_head * width));
    Floats norm = is_query ? query_norm : key_norm;
    const bool is_normed = GIVEN(norm) && !is_value;
    const uint64_t target = cache + (uint64_t(position.at[0] + row) * 2 * kv_heads + kv_head) * head_bytes(format, width);
    const float scale = rms_scale(raw, width, epsilon, is_normed);
    for (uint first = 0; first < width; first += WARP) {
        const uint i = min(first + lane(), width - 1);
        const bool turns = i < rotated && !is_value, wanted = first + lane() < width && GROUP.y * WARPS + warp() < heads;
        const Pairing pairing = pairing_of(i, rotated, adjacent_pairs);
        const uint partner = turns ? pairing.partner : i;
        vec2 both = vec2(raw.at[i], raw.at[partner]);
        if (is_normed) both = both * scale * vec2(norm.at[i], norm.at[partner]);
        const float value = turns ? turn(pairing, both.x, both.y, after(angles, row * rotated)) : both.x;
        if (wanted && is_query) queries.at[(row * query_heads + head) * width + i] = value;
        store_cached(format, target, i, value, wanted && !is_query);
    }
}
