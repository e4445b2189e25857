// A workgroup writes a row's streams with their shares added, each under its part of any `weight`. If it
// `keeps` the sums, the update is used up.
#define COHERENT coherent
#include "common.glsl"
#include "streams.glsl"

PARAMETERS {
    Streams streams;
    Floats weight;
    float epsilon;
    uint keeps;
    Floats values;
    Blocks blocks;
};

const uint BATCH = 8;

shared float gains[MAX_STREAMS], scales[MAX_STREAMS];

void main() {
    const uint width = streams.width, all = streams.count * width;
    const bool has_streams = GIVEN(streams.values);
    Floats update = after(streams.update, GROUP.x * width), sums = after(values, GROUP.x * padded(all));
    Floats before = has_streams ? after(streams.values, GROUP.x * all) : update;
    if (has_streams && thread() < streams.count) gains[thread()] = 2.0 * sigmoid(streams.gains.at[GROUP.x * streams.count + thread()]);
    barrier();
    for (uint first = thread(); first < all; first += BATCH * THREADS) {
        vec2 own[BATCH];
        UNROLLED(k, BATCH) {
            const uint i = min(first + k * THREADS, all - 1);
            own[k] = vec2(update.at[i % width], before.at[i]);
        }
        UNROLLED(k, BATCH) if (first + k * THREADS < all) {
            const uint i = first + k * THREADS;
            const float sum = sums.at[i] = has_streams ? fma(gains[i / width], own[k].x, own[k].y) : own[k].x;
            if (keeps != 0) before.at[i] = sum;
        }
    }
    memoryBarrierBuffer();
    barrier();
    for (uint first = 0; first < streams.count && GIVEN(weight); first += WARPS) {
        const uint stream = first + warp();
        const float scale = rms_scale(after(sums, stream * width), width, epsilon, stream < streams.count);
        if (lane() == 0) scales[stream] = scale;
    }
    barrier();
    for (uint first = quad() * WARP; first < all; first += QUADS * WARP) {
        Eight own = eight(sums, first, all);
        if (GIVEN(weight)) {
            const Eight weights = eight(weight, first, all);
            UNROLLED(side, 2) {
                const uvec4 at = first + places(side), stream = min(at, all - 1) / width;
                own[side] = within(own[side] * FOUR(scales, stream) * weights[side], at, all);
            }
        }
        store_block(own, GROUP.x * padded(all) + first, values, blocks);
    }
}
