// A thread joins the splits, of `span` positions each, of one value of row `first_row + GROUP.x`. `gates` may
// be null.
#include "common.glsl"
#include "activations.glsl"
#include "sparsity.glsl"

PARAMETERS {
    Floats partials;
    uint splits, span, query_heads, kv_heads, width;
    Words position;
    uint first_row, common_rows;
    Sparsity sparsity;
    Floats gates;
    uint projected_width;
    Floats values;
    Blocks blocks;
};

const uint BATCH = 8;

// One value of a head, from its sums over `filled` splits that lie `stride` apart.
float merge(Floats sums, uint filled, uint stride, uint i) {
    float highest = MINUS_INFINITY, total = 0, value = 0;
    for (uint first = 0; first < filled; first += BATCH) UNROLLED(k, BATCH) highest = max(highest, sums.at[min(first + k, filled - 1) * stride + width]);
    for (uint first = 0; first < filled; first += BATCH) {
        vec3 own[BATCH];
        UNROLLED(k, BATCH) {
            const uint at = min(first + k, filled - 1) * stride;
            own[k] = vec3(sums.at[at + width], sums.at[at + width + 1], sums.at[at + i]);
        }
        UNROLLED(k, BATCH) if (first + k < filled) {
            const float weight = exponential(own[k].x - highest);
            total = fma(weight, own[k].y, total), value = fma(weight, own[k].z, value);
        }
    }
    return divide(value, total);
}

void main() {
    const uint row = first_row + GROUP.x, first = GROUP.y * THREADS, served = query_heads / kv_heads;
    const uint head = (first + thread()) / width, i = (first + thread()) % width;
    float value = 0;
    if (head < query_heads) {
        const uint filled = parts(seen(sparsity, position.at[0] + max(row + 1, common_rows)), span), task = (GROUP.x * kv_heads + head / served) * splits;
        value = merge(after(partials, (task * served + head % served) * (width + 2)), filled, served * (width + 2), i);
        if (GIVEN(gates)) value *= sigmoid(gates.at[row * projected_width + head * 2 * width + i]);
    }
    store_activations(value, row * padded(query_heads * width) + first, query_heads * width - first, values, blocks);
}
