// Every step, for a few rows and heads of whole blocks. A workgroup takes a value head. With a `record`, the
// projected rows are kept there and nothing else is changed.
#define ROUNDS ((WIDTH + QUADS - 1) / QUADS)
#include "common.glsl"
#include "recurrence.glsl"

PARAMETERS {
    DeltaNet net;
    Floats record;
    Words tickets;
    Floats values;
    Blocks blocks;
};

shared float results[WARPS][WIDTH];
shared bool moves[PARTS];

void main() {
    const uint head = GROUP.x;
    UNROLLED(k, ROUNDS) load_state(k, state_row(net, head, k * QUADS + quad()));
    // The last warp has the least to convolve.
    if (warp() == WARPS - 1 && lane() < net.rows) gates[lane()] = gates_of(net, lane(), head);
    for (uint first = 0; first < PARTS * net.rows; first += WARPS) {
        const uint token = (first + warp()) / PARTS, part = (first + warp()) % PARTS;
        convolve(net, token, head_of(net, part, head), token < net.rows);
        if (token < net.rows) UNROLLED(run, RUNS) head_parts[start_of(token, part) + run * WARP + lane()] = convolved[run];
    }
    barrier();

    for (uint token = 0; token < net.rows; token++) UNROLLED(k, ROUNDS) {
        const float result = advance(k, token, k * QUADS + quad());
        if (corner() == 0 && k * QUADS + quad() < WIDTH) results[token][k * QUADS + quad()] = result;
    }
    // Several workgroups read a query's or a key's history, so the last of them moves it on.
    if (thread() < PARTS) moves[thread()] = !GIVEN(record) && (thread() == VALUE || is_last(tickets, head_of(net, thread(), head), net.values / net.keys));
    barrier();
    UNROLLED(k, ROUNDS) if (!GIVEN(record) && k * QUADS + quad() < WIDTH) store_state(k, state_row(net, head, k * QUADS + quad()));

    for (uint block = quad(); block < net.rows * RUNS; block += QUADS) {
        const uint token = block / RUNS, first = block % RUNS * WARP;
        Eight own, sums = Eight(0);
        UNROLLED(run, RUNS) {
            UNROLLED(side, 2) own[side] = FOUR(results[token], run * WARP + places(side));
            sums = fused(own, own, sums);
        }
        const float scale = rms_factor(quad_sum(sums), WIDTH, net.norm_epsilon);
        UNROLLED(side, 2) UNROLLED(k, 4) {
            const uint i = first + places(side)[k];
            own[side][k] = gated(net, token, head * WIDTH + i, results[token][i] * scale);
        }
        store_block(own, (token * net.values + head) * WIDTH + first, values, blocks);
    }

    const uint part = WARPS - 1 - warp();
    if (part < PARTS && moves[part]) remember(net, head_of(net, part, head));
    const uint recorded = GIVEN(record) ? net.rows * projected_width(net) : 0;
    for (uint i = head * THREADS + thread(); i < recorded; i += net.values * THREADS) record.at[i] = net.projected.at[i];
}
