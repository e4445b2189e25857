// What only a masked-block pass needs. The sums are those of `blend` and `narrow_to_coreset` in the `kernels` crate.
#include "math.cuh"
#include "ranks.cuh"

// Calls `keep(dot, row)` in one lane for each of `count` rows that lie `stride` apart. Warps share them out.
template <typename Keep> INLINE void dot_rows(const Cells<8> &query, const float *rows, u32 count, u32 stride, u32 width, Keep keep) {
    in_batches<8, WARPS>(warp(), count, [&](u32 row) { return lane_cells<8>(rows + row * stride, width); }, [&](const Cells<8> &other, u32 row) {
        float sum = 0;
#pragma unroll
        for (u32 c = 0; c < 8; c++) sum = fmaf(query.at[c], other.at[c], sum);
        sum = warp_sum(sum);
        if (lane() == 0) keep(sum, row);
    });
}

// A block takes value head `blockIdx.y` of row `blockIdx.x`, and then a thread takes a channel.
ROOMY_KERNEL blend(const float *prepared, u32 key_heads, u32 value_heads, u32 width, const float *state, const float *scales,
                   const float *past_biases, const float *past_slopes, float log_width, u32 decays, float *out) {
    __shared__ float scores[MAX_BLOCK_ROWS + 1], shares[MAX_BLOCK_ROWS + 1], recalled[THREADS];
    const u32 rows = gridDim.x, head = blockIdx.y, channels = (2 * key_heads + value_heads) * width;
    const u32 stride = channels + 2 * value_heads;
    const float *own = prepared + blockIdx.x * stride;
    const float *keys = prepared + (key_heads + head % key_heads) * width;
    const Cells<8> query = lane_cells<8>(own + head % key_heads * width, width);
    const float scale = scales[head], decay = decays ? own[channels + head] : 1.0f;
    if (threadIdx.x == 0) scores[rows] = fmaf(past_slopes[head], log_width, past_biases[head]);
    dot_rows(query, keys, rows, stride, width, [&](float dot, u32 row) { scores[row] = scale * dot; });
    dot_rows(query, state + head * width * width, width, width, width, [&](float dot, u32 channel) { recalled[channel] = dot; });
    __syncthreads();

    float highest = minus_infinity();
    for (u32 term = lane(); term <= rows; term += WARP) highest = max(highest, scores[term]);
    highest = warp_max(highest);
    for (u32 term = threadIdx.x; term <= rows; term += THREADS) shares[term] = exponential(scores[term] - highest);
    __syncthreads();

    if (threadIdx.x >= width) return;
    const float *values = prepared + (2 * key_heads + head) * width + threadIdx.x;
    float total = 0, sum = shares[rows] * decay / sqrtf(float(width)) * recalled[threadIdx.x];
    in_batches<32, 1>(0, rows, [&](u32 other) { return values[other * stride]; }, [&](float value, u32 other) {
        total += shares[other], sum = fmaf(shares[other], value, sum);
    });
    out[blockIdx.x * padded(value_heads * width) + head * width + threadIdx.x] = sum / (total + shares[rows]);
}

// One block bars the experts outside the coreset.
KERNEL coreset(float *scores, u32 score_width, u32 rows, u32 experts, u32 used, const Choice *choices, float top_p) {
    static_assert(MAX_BLOCK_ROWS <= THREADS);
    __shared__ float tops[MAX_BLOCK_ROWS], totals[MAX_BLOCK_ROWS], shares[MAX_EXPERTS];
    // The rank of each row's last choice.
    __shared__ u64 floors[MAX_BLOCK_ROWS];
    if (const u32 row = threadIdx.x; row < rows) {
        const u32 first = choices[row * used].expert, last = choices[(row + 1) * used - 1].expert;
        tops[row] = scores[row * score_width + first], floors[row] = rank(scores[row * score_width + last], last);
    }
    __syncthreads();
#pragma unroll 1
    for (u32 row = warp(); row < rows; row += WARPS) {
        float total = 0;
        const auto load = [&](u32 expert) { return scores[row * score_width + expert]; };
        in_batches<8, WARP>(lane(), experts, load, [&](float score, u32) { total += exponential(score - tops[row]); });
        total = warp_sum(total);
        if (lane() == 0) totals[row] = total;
    }
    __syncthreads();

#pragma unroll 1
    for (u32 expert = threadIdx.x; expert < experts; expert += THREADS) {
        float share = 0;
        in_batches<32, 1>(0, rows, [&](u32 row) { return scores[row * score_width + expert]; }, [&](float score, u32 row) {
            if (rank(score, expert) >= floors[row]) share += exponential(score - tops[row]) / totals[row];
        });
        shares[expert] = share;
    }
    __syncthreads();

#pragma unroll 1
    for (u32 expert = threadIdx.x; expert < experts; expert += THREADS) {
        const u64 own = rank(shares[expert], expert);
        float all = 0, ahead = 0;
#pragma unroll 4
        for (u32 other = 0; other < experts; other++) {
            all += shares[other];
            if (rank(shares[other], other) > own) ahead += shares[other];
        }
        if (shares[expert] != 0.0f && !(ahead / all >= top_p)) continue;
        for (u32 row = 0; row < rows; row++) scores[row * score_width + expert] = minus_infinity();
    }
}
