// A thread writes `silu(scale * x)` for one of the `width` values that start row `GROUP.x`, times the one
// that is as far on again if it `has_ups`. The rows are `stride` apart.
#include "common.glsl"
#include "activations.glsl"

PARAMETERS {
    Floats input_;
    uint stride, width;
    float scale;
    uint has_ups;
    Floats values;
    Blocks blocks;
};

void main() {
    const uint first = GROUP.y * THREADS, i = first + thread(), at = GROUP.x * stride + min(i, width - 1);
    const float gate = input_.at[at], up = input_.at[at + has_ups * width];
    const float value = silu(scale * gate) * (has_ups != 0 ? up : 1.0);
    store_activations(i < width ? value : 0.0, GROUP.x * padded(width) + first, width - first, values, blocks);
}
