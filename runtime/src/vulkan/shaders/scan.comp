// A workgroup takes some rows of the state of value head `GROUP.y`. A step takes far less time than a load,
// so the next tokens are on their way meanwhile.
#define BLOCK (4 * WARPS * SCAN_ROWS)
#define ROUNDS 1
#include "common.glsl"
#include "recurrence.glsl"

PARAMETERS {
    DeltaNet net;
    Floats prepared;
    uint commit;
    Floats out_;
};

// The threads that bring one token, and the values of each part that one of them brings.
const uint READERS = BLOCK / WARPS, READ = RUNS * WARP / READERS;

void main() {
    const uint head = GROUP.y, row = GROUP.x * QUADS + quad(), token = thread() / READERS, reader = thread() % READERS;
    load_state(0, state_row(net, head, row));
    float ahead[PARTS][READ];
    vec2 gates_ahead;
    // The first turn only fetches.
    for (uint next = 0; next < net.rows + WARPS; next += WARPS) {
        if (next > 0) {
            UNROLLED(part, PARTS) UNROLLED(k, READ) head_parts[token][part][k * READERS + reader] = k * READERS + reader < WIDTH ? ahead[part][k] : 0.0;
            if (reader == 0) gates[token] = gates_ahead;
        }
        barrier();
        Floats source = after(prepared, min(next + token, net.rows - 1) * prepared_width(net));
        UNROLLED(part, PARTS) UNROLLED(k, READ) ahead[part][k] = source.at[head_of(net, part, head) * WIDTH + min(k * READERS + reader, WIDTH - 1)];
        gates_ahead = vec2(source.at[channels(net) + head], source.at[channels(net) + net.values + head]);
        for (uint k = 0; next > 0 && k < min(WARPS, net.rows + WARPS - next); k++) {
            const float result = advance(0, k, row);
            if (corner() == 0 && row < WIDTH) out_.at[(next - WARPS + k) * padded(net.values * WIDTH) + head * WIDTH + row] = result;
        }
        barrier();
    }
    if (commit != 0 && row < WIDTH) store_state(0, state_row(net, head, row));
}
