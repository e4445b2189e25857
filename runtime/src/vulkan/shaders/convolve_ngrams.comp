// A thread adds SiLU of the convolution over the gains' norms to one channel of row `GROUP.x`. The matrix has a
// row of `taps` for each, which are `dilation` positions apart.
#include "common.glsl"
#include "math.glsl"
#include "matrix.glsl"
#include "ring.glsl"

PARAMETERS {
    Ring inputs;
    Matrix taps;
    uint dilation;
    Floats streams;
};

void main() {
    const uint channel = GROUP.y * THREADS + thread(), first = inputs.position.at[0], position = first + GROUP.x, last = taps.width - 1;
    if (channel >= inputs.width) return;
    float sum = 0;
    for (uint tap = last - min(last, position / dilation); tap <= last; tap++) {
        sum = fma(float_at(taps.format, float_row(taps, channel), tap), ring_row(inputs, first, position - (last - tap) * dilation).at[channel], sum);
    }
    streams.at[GROUP.x * inputs.width + channel] += silu(sum);
}
