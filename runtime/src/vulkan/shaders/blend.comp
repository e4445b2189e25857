// A masked block's stand-in for the recurrence, with the sums of `blend` in the `kernels` crate. A workgroup
// takes value head `GROUP.y` of row `GROUP.x`.
#include "common.glsl"
#include "math.glsl"

PARAMETERS {
    Floats prepared;
    uint key_heads, value_heads, width;
    Floats state, scales, past_biases, past_slopes;
    float log_width;
    uint decays;
    Floats out_;
};

shared float scores[MAX_BLOCK_ROWS + 1], recalled[MAX_DELTA_HEAD];

void main() {
    const uint rows = gl_NumWorkGroups.x, head = GROUP.y, channels = (2 * key_heads + value_heads) * width, stride = channels + 2 * value_heads;
    Floats own = after(prepared, GROUP.x * stride), query = after(own, head % key_heads * width);
    const float scale = scales.at[head], decay = decays != 0 ? own.at[channels + head] : 1.0;
    if (thread() == 0) scores[rows] = fma(past_slopes.at[head], log_width, past_biases.at[head]);
    // A quad takes a row's key, or after those a row of the state.
    for (uint task = quad(); task < rows + width; task += QUADS) {
        Floats other = task < rows ? after(prepared, task * stride + (key_heads + head % key_heads) * width) : after(state, (head * width + task - rows) * width);
        Eight sums = Eight(0);
        for (uint first = 0; first < width; first += WARP) sums = fused(eight(query, first, width), eight(other, first, width), sums);
        const float sum = quad_sum(sums);
        if (corner() == 0 && task < rows) scores[task] = scale * sum;
        if (corner() == 0 && task >= rows) recalled[task - rows] = sum;
    }
    barrier();

    float highest = MINUS_INFINITY;
    for (uint term = lane(); term <= rows; term += WARP) highest = max(highest, scores[term]);
    highest = warp_max(highest);
    for (uint term = thread(); term <= rows; term += THREADS) scores[term] = exponential(scores[term] - highest);
    barrier();

    if (thread() >= width) return;
    Floats channel = after(prepared, (2 * key_heads + head) * width + thread());
    float total = 0, sum = divide(scores[rows] * decay, root(float(width))) * recalled[thread()];
    for (uint first = 0; first < rows; first += LOADS) {
        float values[LOADS];
        UNROLLED(k, LOADS) values[k] = channel.at[min(first + k, rows - 1) * stride];
        UNROLLED(k, LOADS) if (first + k < rows) total += scores[first + k], sum = fma(scores[first + k], values[k], sum);
    }
    out_.at[GROUP.x * padded(value_heads * width) + head * width + thread()] = divide(sum, total + scores[rows]);
}
