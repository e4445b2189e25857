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

// The tokens that the registers have room for, the threads that bring one, and the values of each part
// that one of them brings.
const uint STEP = WIDTH > WHOLE_HEAD ? WARPS / 4 : WARPS, READERS = BLOCK / STEP, READ = (RUNS * WARP + READERS - 1) / READERS;

void main() {
    const uint head = GROUP.y, row = GROUP.x * QUADS + quad(), token = thread() / READERS, reader = thread() % READERS;
    load_state(0, state_row(net, head, row));
    float ahead[PARTS][READ];
    vec2 gates_ahead;
    // The first turn only fetches.
    for (uint next = 0; next < net.rows + STEP; next += STEP) {
        if (next > 0) {
            UNROLLED(part, PARTS) UNROLLED(k, READ) {
                const uint i = k * READERS + reader;
                if (k < RUNS * WARP / READERS || i < RUNS * WARP) head_parts[start_of(token, part) + i] = k < WIDTH / READERS || i < WIDTH ? ahead[part][k] : 0.0;
            }
            if (reader == 0) gates[token] = gates_ahead;
        }
        barrier();
        Floats source = after(prepared, min(next + token, net.rows - 1) * prepared_width(net));
        UNROLLED(part, PARTS) {
            Floats whole = after(source, head_of(net, part, head) * WIDTH), own = after(whole, reader);
            UNROLLED(k, READ) ahead[part][k] = k < WIDTH / READERS ? own.at[k * READERS] : whole.at[min(k * READERS + reader, WIDTH - 1)];
        }
        gates_ahead = vec2(source.at[channels(net) + head], source.at[channels(net) + net.values + head]);
        for (uint k = 0; next > 0 && k < min(STEP, net.rows + STEP - next); k++) {
            const float result = advance(0, k, row);
            if (corner() == 0 && row < WIDTH) out_.at[(next - STEP + k) * padded(net.values * WIDTH) + head * WIDTH + row] = result;
        }
        barrier();
    }
    if (commit != 0 && row < WIDTH) store_state(0, state_row(net, head, row));
}
