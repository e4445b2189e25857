// A `projected` row has a key for each stream, and then a value. Stream `GROUP.y` gains the value as far as its
// key matches its normed self, in `queries`. The norm of that gain replaces the key.
#include "common.glsl"
#include "streams.glsl"

PARAMETERS {
    Streams streams;
    Floats queries, projected, key_norm, convolution_norm;
    float epsilon;
};

const float LEAST_SCORE = 1e-6;

void main() {
    const uint width = streams.width, all = streams.count * width, first = GROUP.y * width, row = GROUP.x, summed = warp() == 0 ? width : 0;
    Floats key = after(projected, row * (all + width) + first), stream = after(streams.values, row * all + first);
    Floats value = after(projected, row * (all + width) + all), query = after(queries, row * padded(all) + first);
    const float scale = rms_scale(key, width, epsilon);
    float sum = 0;
    for (uint from = lane(); from < summed; from += 4 * WARP) {
        const uvec4 at = from + uvec4(0, 1, 2, 3) * WARP, i = min(at, width - 1);
        const vec4 normed = FOUR(key.at, i) * scale * FOUR(key_norm.at, first + i), own = FOUR(query.at, i);
        UNROLLED(k, 4) sum = at[k] < width ? fma(normed[k], own[k], sum) : sum;
    }
    const float score = quad_sum(exchange(sum, 0)) * inverse_root(float(width)), size = root(max(abs(score), LEAST_SCORE));
    const float gate = sigmoid(score == 0 ? 0.0 : score < 0 ? -size : size);
    sum = 0;
    for (uint from = lane(); from < summed; from += 4 * WARP) {
        const uvec4 at = from + uvec4(0, 1, 2, 3) * WARP, i = min(at, width - 1);
        const vec4 own = within(gate * FOUR(value.at, i), at, width);
        UNROLLED(k, 4) sum = fma(own[k], own[k], sum);
    }
    const float gated_scale = rms_factor(quad_sum(exchange(sum, 0)), width, epsilon);
    for (uint i = thread(); i < width; i += THREADS) {
        const float own = gate * value.at[i];
        stream.at[i] += own, key.at[i] = own * gated_scale * convolution_norm.at[first + i];
    }
}
