// A thread takes a value of row `GROUP.x`: the mean of the `normed` streams, each times the logistic function
// of its gate. With `injects`, which are `stride` apart, the streams get ready for a step's result.
#include "common.glsl"
#include "streams.glsl"

PARAMETERS {
    Streams streams;
    Floats normed, gates, injects;
    uint stride;
    Floats values;
    Blocks blocks;
};

void main() {
    const uint width = streams.width, all = streams.count * width, row = GROUP.x, first = GROUP.y * THREADS, i = first + thread();
    const float share = divide(1.0, float(streams.count));
    float sum = 0;
    for (uint from = 0; from < streams.count; from += 4) {
        const uvec4 at = min(from + uvec4(0, 1, 2, 3), streams.count - 1) * width + min(i, width - 1);
        const vec4 own_gates = FOUR(gates.at, row * all + at), own = FOUR(normed.at, row * padded(all) + at);
        UNROLLED(k, 4) if (from + k < streams.count) sum = fma(sigmoid(own_gates[k]), own[k], sum);
    }
    store_activations(i < width ? sum * share : 0.0, row * padded(width) + first, width - first, values, blocks);
    if (GIVEN(injects) && i < width) streams.update.at[row * width + i] = 0;
    if (GIVEN(injects) && i < streams.count) streams.gains.at[row * streams.count + i] = share * injects.at[row * stride + i];
}
