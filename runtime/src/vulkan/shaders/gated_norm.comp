// A warp takes, in place, `span` values of row `GROUP.x`: the fewest that are whole heads and whole blocks.
#include "common.glsl"
#include "delta_net.glsl"

PARAMETERS {
    DeltaNet net;
    uint span;
    Floats values;
    Blocks blocks;
};

shared float scales[WARPS][WARP];

void main() {
    const uint all = net.values * WIDTH, start = GROUP.x * padded(all), first = (GROUP.y * WARPS + warp()) * span;
    for (uint head = 0; head < span / WIDTH; head++) {
        const float scale = rms_scale(after(values, start + first + head * WIDTH), WIDTH, net.norm_epsilon, first + head * WIDTH < all);
        if (lane() == 0) scales[warp()][head] = scale;
    }
    barrier();
    for (uint done = 0; done < WARPS * span; done += THREADS) {
        const uint from = GROUP.y * WARPS * span + done, own = done + thread(), i = from + thread();
        const float value = i < all ? gated(net, GROUP.x, i, values.at[start + i] * scales[own / span][own % span / WIDTH]) : 0.0;
        store_activations(value, start + from, all - min(from, all), values, blocks);
    }
}
