// A workgroup takes a stream of one of the `states`. It writes its row's embedding and then the stream, each
// under its norm.
#include "common.glsl"
#include "activations.glsl"

PARAMETERS {
    Floats embeddings, states;
    uint count, width;
    Floats embedding_norm, state_norm;
    float epsilon;
    Floats values;
    Blocks blocks;
};

void main() {
    const uint row = GROUP.x / count, start = GROUP.x % count * width;
    Floats embedding = after(embeddings, row * width), state = after(states, row * padded(count * width) + start);
    const vec2 scales = vec2(rms_scale(embedding, width, epsilon), rms_scale(state, width, epsilon));
    for (uint first = 0; first < 2 * width; first += THREADS) {
        const uint i = first + thread();
        float value = 0;
        if (i < width) value = embedding.at[i] * scales.x * embedding_norm.at[i];
        else if (i < 2 * width) value = state.at[i - width] * scales.y * state_norm.at[start + i - width];
        store_activations(value, GROUP.x * padded(2 * width) + first, 2 * width - first, values, blocks);
    }
}
