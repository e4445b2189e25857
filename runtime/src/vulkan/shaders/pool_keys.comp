// A workgroup takes one of the pools that the pass finishes. `angles` has those of each one's first position.
#include "common.glsl"
#include "cache.glsl"
#include "rope.glsl"
#include "ring.glsl"

PARAMETERS {
    Ring raw;
    uint pool;
    Floats norm;
    float epsilon;
    Floats angles;
    uint rotated, adjacent_pairs;
    uint64_t index;
    uint format;
};

shared float mean[MAX_ATTENTION_HEAD];

void main() {
    const uint first_position = raw.position.at[0], number = first_position / pool + GROUP.x, width = raw.width;
    if ((number + 1) * pool > first_position + raw.rows) return;
    for (uint i = thread(); i < width; i += THREADS) {
        float sum = 0;
        for (uint k = 0; k < pool; k++) sum += ring_row(raw, first_position, number * pool + k).at[i];
        mean[i] = sum * divide(1.0, float(pool));
    }
    barrier();
    float total = 0;
    for (uint i = lane(); i < width; i += WARP) total = fma(mean[i], mean[i], total);
    const float scale = rms_factor(warp_sum(total), width, epsilon);
    for (uint first = 0; first < width; first += THREADS) {
        const uint i = min(first + thread(), width - 1);
        const Pairing pairing = pairing_of(i, rotated, adjacent_pairs);
        float value = mean[i] * scale * norm.at[i];
        if (i < rotated) value = turn(pairing, value, mean[pairing.partner] * scale * norm.at[pairing.partner], after(angles, GROUP.x * rotated));
        store_cached(format, index + uint64_t(number) * head_bytes(format, width), i, value, first + thread() < width);
    }
}
