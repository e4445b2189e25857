// A warp takes one query, key or value head of row `GROUP.x`.
#include "common.glsl"
#include "delta_net.glsl"

PARAMETERS {
    DeltaNet net;
    Floats prepared;
};

void main() {
    const uint head = GROUP.y * WARPS + warp();
    Floats row = after(prepared, GROUP.x * prepared_width(net));
    convolve(net, GROUP.x, head, head < heads(net));
    if (head >= heads(net)) return;
    UNROLLED(run, RUNS) if (run * WARP + lane() < WIDTH) row.at[head * WIDTH + run * WARP + lane()] = convolved[run];
    if (head < 2 * net.keys || lane() > 0) return;
    const uint value_head = head - 2 * net.keys;
    const vec2 gates = gates_of(net, GROUP.x, value_head);
    row.at[channels(net) + value_head] = gates.x, row.at[channels(net) + net.values + value_head] = gates.y;
}
