// A prompt's attention by cooperative matrices, with an online softmax. Queries, keys, values and weights are
// rounded to half floats, so the result is close to `attend_over_all`'s but not equal. The partial sums have the
// same layout, for `merge_splits`.
#define LANES 4
#include "common.glsl"
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#include "cooperative.glsl"
#include "cache.glsl"

layout(constant_id = 1) const uint KV = F16;
layout(constant_id = 2) const uint HEAD = 256;

// The grid is runs of rows, by splits of `span` positions, by slices of KV heads. The `tokens` start at
// `position`. A row is a token and one of the `served` query heads.
PARAMETERS {
    Floats queries;
    uint tokens, served;
    float score_scale;
    uint position, span;
    uint64_t cache;
    uint format;
    Floats partials;
};

// Shared memory has room for this many rows at a time, with a step of as many positions.
const uint ROWS = 32, STEP = 32;
const uint SLICE = HEAD < VALUE_SLICE ? HEAD : VALUE_SLICE, SLICES = HEAD / SLICE;

// Half floats, in fours. A spare pair of those keeps rows in different banks. Keys come a slice at a time, and
// then the values take their place.
const uint QUERY_STRIDE = HEAD / 4 + 2, STAGED_STRIDE = SLICE / 4 + 2, WEIGHT_STRIDE = STEP / 4 + 2;
shared uvec2 own_queries[ROWS * QUERY_STRIDE], staged[STEP * STAGED_STRIDE], weights[ROWS * WEIGHT_STRIDE];
shared float scores[ROWS * STEP], shrinks[ROWS];

#define Left coopmat<float16_t, gl_ScopeSubgroup, M, K, gl_MatrixUseA>
#define Right coopmat<float16_t, gl_ScopeSubgroup, K, N, gl_MatrixUseB>
#define Sums coopmat<float, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator>

// Subgroups share out the patches of M rows by N columns, of the scores and of the results.
const uint SUBGROUPS = THREADS / SUBGROUP, SCORE_PATCHES = ROWS / M * (STEP / N), RESULT_PATCHES = ROWS / M * (SLICE / N);
const uint OWN_SCORES = (SCORE_PATCHES + SUBGROUPS - 1) / SUBGROUPS, OWN_RESULTS = (RESULT_PATCHES + SUBGROUPS - 1) / SUBGROUPS;

uvec2 corner_of(uint own) {
    const uint number = own * SUBGROUPS + gl_SubgroupID;
    return uvec2(number % (ROWS / M) * M, number / (ROWS / M) * N);
}

uvec2 to_halves(vec4 values) { return uvec2(to_half(values.x) | to_half(values.y) << 16, to_half(values.z) | to_half(values.w) << 16); }

// Brings a slice of the heads at `head` of a step's positions. Those after `last` repeat it: what lies there in
// the cache is not even a number.
void stage(uint64_t head, uint channel, uint entry_bytes, uint first, uint last) {
    const uint RUNS = SLICE / WARP, ROUNDS = STEP * RUNS / QUADS;
    uvec2 own[ROUNDS][2];
    UNROLLED(k, ROUNDS) {
        const uint task = k * QUADS + quad(), from = channel + task % RUNS * WARP;
        const uint64_t source = head + uint64_t(min(first + task / RUNS, last)) * entry_bytes;
        if (KV == F16) {
            UNROLLED(side, 2) own[k][side] = WordPairs(source).at[(from + places(side).x) / 4];
        } else {
            const Eight values = cached_eight(KV, source, from, HEAD);
            UNROLLED(side, 2) own[k][side] = to_halves(values[side]);
        }
    }
    barrier();
    UNROLLED(k, ROUNDS) UNROLLED(side, 2) {
        const uint task = k * QUADS + quad();
        staged[task / RUNS * STAGED_STRIDE + (task % RUNS * WARP + places(side).x) / 4] = own[k][side];
    }
    barrier();
}

void score(uint64_t keys, uint entry_bytes, uint first, uint last) {
    Sums sums[OWN_SCORES];
    UNROLLED(own, OWN_SCORES) sums[own] = Sums(0.0);
    for (uint channel = 0; channel < HEAD; channel += SLICE) {
        stage(keys, channel, entry_bytes, first, last);
        UNROLLED(own, OWN_SCORES) if (corner_of(own).y < STEP) UNROLLED(k, SLICE / K) {
            Left left;
            Right right;
            coopMatLoad(left, own_queries, corner_of(own).x * QUERY_STRIDE + (channel + k * K) / 4, QUERY_STRIDE, gl_CooperativeMatrixLayoutRowMajor);
            coopMatLoad(right, staged, corner_of(own).y * STAGED_STRIDE + k * K / 4, STAGED_STRIDE, gl_CooperativeMatrixLayoutColumnMajor);
            sums[own] = coopMatMulAdd(left, right, sums[own]);
        }
    }
    UNROLLED(own, OWN_SCORES) if (corner_of(own).y < STEP) {
        coopMatStore(sums[own], scores, corner_of(own).x * STEP + corner_of(own).y, STEP, gl_CooperativeMatrixLayoutRowMajor);
    }
    barrier();
}

// A quad has a row's greatest score so far, and the sum of its weights. The row sees the step's positions up to `reach`.
void weigh(int reach, inout float highest, inout float total) {
    Eight own;
    UNROLLED(side, 2) {
        const uvec4 at = quad() * STEP + places(side);
        own[side] = mix(vec4(MINUS_INFINITY), FOUR(scores, at) * score_scale, lessThanEqual(ivec4(places(side)), ivec4(reach)));
    }
    // A row may see none of this split. Its sums are then never read.
    const float top = max(highest, quad_max(own)), shrink = exponential(highest - top);
    UNROLLED(side, 2) {
        UNROLLED(k, 4) own[side][k] = exponential(own[side][k] - top);
        weights[quad() * WEIGHT_STRIDE + places(side).x / 4] = to_halves(own[side]);
    }
    highest = top, total = fma(total, shrink, quad_sum(own));
    if (corner() == 0) shrinks[quad()] = shrink;
}

void main() {
    const uint kv_heads = gl_NumWorkGroups.z / SLICES, kv_head = GROUP.z / SLICES, channel = GROUP.z % SLICES * SLICE;
    const uint rows = tokens * served, start = GROUP.y * span, bytes = head_bytes(KV, HEAD), entry_bytes = 2 * kv_heads * bytes;
    const uint64_t keys = cache + kv_head * bytes, values = keys + kv_heads * bytes;

    for (uint i = thread(); i < M * N; i += THREADS) scores[i] = float(i);
    barrier();
    Sums numbers;
    coopMatLoad(numbers, scores, 0, N, gl_CooperativeMatrixLayoutRowMajor);
    UNROLLED(i, ELEMENTS) note_place(i, uint(numbers[i]));

    // The workgroups with the most to read start first.
    const uint own_first = (gl_NumWorkGroups.x - 1 - GROUP.x) * QUERY_ROWS;
    for (uint first_row = own_first; first_row < min(own_first + QUERY_ROWS, rows); first_row += ROWS) {
        const uint last = min(position + (min(first_row + ROWS, rows) - 1) / served, start + span - 1);
        if (start > last) continue;
        for (uint cell = thread(); cell < ROWS * HEAD / 4; cell += THREADS) {
            const uint row = min(first_row + cell / (HEAD / 4), rows - 1), head = (row / served * kv_heads + kv_head) * served + row % served;
            own_queries[cell / (HEAD / 4) * QUERY_STRIDE + cell % (HEAD / 4)] = to_halves(Fours(queries).at[head * (HEAD / 4) + cell % (HEAD / 4)]);
        }

        Sums sums[OWN_RESULTS];
        UNROLLED(own, OWN_RESULTS) sums[own] = Sums(0.0);
        float highest = MINUS_INFINITY, total = 0;
        for (uint first = start; first <= last; first += STEP) {
            score(keys, entry_bytes, first, last);
            if (quad() < ROWS) weigh(int(position + min(first_row + quad(), rows - 1) / served - first), highest, total);
            stage(values, channel, entry_bytes, first, last);
            UNROLLED(own, OWN_RESULTS) if (corner_of(own).y < SLICE) {
                UNROLLED(i, ELEMENTS) sums[own][i] *= shrinks[corner_of(own).x + places_of[i].x];
                UNROLLED(k, STEP / K) {
                    Left left;
                    Right right;
                    coopMatLoad(left, weights, corner_of(own).x * WEIGHT_STRIDE + k * K / 4, WEIGHT_STRIDE, gl_CooperativeMatrixLayoutRowMajor);
                    coopMatLoad(right, staged, k * K * STAGED_STRIDE + corner_of(own).y / 4, STAGED_STRIDE, gl_CooperativeMatrixLayoutRowMajor);
                    sums[own] = coopMatMulAdd(left, right, sums[own]);
                }
            }
        }

#define PARTIAL(row) after(partials, (((row / served * kv_heads + kv_head) * gl_NumWorkGroups.y + GROUP.y) * served + row % served) * (HEAD + 2))
        UNROLLED(own, OWN_RESULTS) UNROLLED(i, ELEMENTS) {
            const uint row = first_row + corner_of(own).x + places_of[i].x, column = corner_of(own).y + places_of[i].y;
            if (row < rows && column < SLICE) PARTIAL(row).at[channel + column] = sums[own][i];
        }
        const uint row = first_row + quad();
        if (channel == 0 && quad() < ROWS && row < rows && corner() < 2) PARTIAL(row).at[HEAD + corner()] = corner() == 0 ? highest : total;
    }
}
