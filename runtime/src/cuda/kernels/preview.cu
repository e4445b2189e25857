// What only a preview needs. The sums are those of `blend` and `narrow_to_coreset` in the `kernels` crate.
#include "math.cuh"

constexpr u32 MAX_BLOCK = 256;
constexpr u32 MAX_EXPERTS = 4096;

INLINE float warp_dot(const float *a, const float *b, u32 width) {
    float sum = 0;
#pragma unroll 4
    for (u32 i = lane(); i < width; i += WARP) sum = fmaf(a[i], b[i], sum);
    return warp_sum(sum);
}

// A block takes value head `blockIdx.y` of row `blockIdx.x`, and then a thread takes a channel.
KERNEL blend(const float *prepared, u32 key_heads, u32 value_heads, u32 width, const float *state, const float *scales,
             const float *past_biases, const float *past_slopes, float log_width, u32 decays, float *out) {
    __shared__ float scores[MAX_BLOCK + 1], shares[MAX_BLOCK + 1], recalled[THREADS];
    const u32 rows = gridDim.x, head = blockIdx.y, channels = (2 * key_heads + value_heads) * width;
    const u32 stride = channels + 2 * value_heads;
    const float *own = prepared + blockIdx.x * stride, *query = own + head % key_heads * width;
    const float *keys = prepared + (key_heads + head % key_heads) * width;
#pragma unroll 1
    for (u32 other = warp(); other < rows; other += WARPS) {
        const float dot = warp_dot(query, keys + other * stride, width);
        if (lane() == 0) scores[other] = scales[head] * dot;
    }
    if (threadIdx.x == 0) scores[rows] = fmaf(past_slopes[head], log_width, past_biases[head]);
#pragma unroll 4
    for (u32 channel = warp(); channel < width; channel += WARPS) {
        const float dot = warp_dot(state + (head * width + channel) * width, query, width);
        if (lane() == 0) recalled[channel] = dot;
    }
    __syncthreads();

    float highest = minus_infinity();
    for (u32 slot = lane(); slot <= rows; slot += WARP) highest = max(highest, scores[slot]);
    highest = warp_max(highest);
    for (u32 slot = threadIdx.x; slot <= rows; slot += THREADS) shares[slot] = exponential(scores[slot] - highest);
    __syncthreads();

    if (threadIdx.x >= width) return;
    const float *values = prepared + (2 * key_heads + head) * width + threadIdx.x;
    const float decay = decays ? own[channels + head] : 1.0f;
    float total = 0, sum = shares[rows] * decay / sqrtf(float(width)) * recalled[threadIdx.x];
#pragma unroll 8
    for (u32 other = 0; other < rows; other++) {
        total += shares[other];
        sum = fmaf(shares[other], values[other * stride], sum);
    }
    out[blockIdx.x * padded(value_heads * width) + head * width + threadIdx.x] = sum / (total + shares[rows]);
}

// One block bars the experts outside the coreset. `choices` has an expert and a weight for each.
KERNEL coreset(float *scores, u32 score_width, u32 rows, u32 experts, u32 used, const uint2 *choices, float top_p) {
    __shared__ float tops[MAX_BLOCK], totals[MAX_BLOCK], shares[MAX_EXPERTS];
#pragma unroll 1
    for (u32 row = warp(); row < rows; row += WARPS) {
        const float *own = scores + row * score_width, top = own[choices[row * used].x];
        float total = 0;
        for (u32 expert = lane(); expert < experts; expert += WARP) total += exponential(own[expert] - top);
        total = warp_sum(total);
        if (lane() == 0) tops[row] = top, totals[row] = total;
    }
    __syncthreads();

#pragma unroll 1
    for (u32 expert = threadIdx.x; expert < experts; expert += THREADS) {
        float share = 0;
#pragma unroll 1
        for (u32 row = 0; row < rows; row++) {
            bool is_chosen = false;
#pragma unroll 8
            for (u32 place = 0; place < used; place++) is_chosen |= choices[row * used + place].x == expert;
            if (is_chosen) share += exponential(scores[row * score_width + expert] - tops[row]) / totals[row];
        }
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
