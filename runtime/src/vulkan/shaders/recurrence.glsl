// DeltaNet's recurrence. A quad has as many rows of a head's state in its registers as the including
// shader has `ROUNDS`.
#include "delta_net.glsl"

// What up to `WARPS` tokens give the head: its parts with zeros beyond them, and its decay and strength.
const uint QUERY = 0, KEY = 1, VALUE = 2, PARTS = 3;
shared float head_parts[WARPS][PARTS][RUNS * WARP];
shared vec2 gates[WARPS];

uint head_of(DeltaNet net, uint part, uint head) { return part * net.keys + (part == VALUE ? head : head % net.keys); }

// Rows beyond the head repeat its last.
Floats state_row(DeltaNet net, uint head, uint row) { return after(net.state, (head * WIDTH + min(row, WIDTH - 1)) * WIDTH); }

Eight states[ROUNDS][RUNS];

void load_state(uint which, Floats row) { UNROLLED(run, RUNS) states[which][run] = eight(row, run * WARP, WIDTH); }

void store_state(uint which, Floats row) {
    UNROLLED(run, RUNS) UNROLLED(side, 2) UNROLLED(k, 4) {
        const uint i = run * WARP + places(side)[k];
        if (i < WIDTH) row.at[i] = states[which][run][side][k];
    }
}

Eight part_of(uint token, uint part, uint run) {
    const uvec4 low = run * WARP + places(0), high = low + 16;
    return Eight(FOUR(head_parts[token][part], low), FOUR(head_parts[token][part], high));
}

// Gives the row's result for a token.
float advance(uint which, uint token, uint row) {
    const float decay = gates[token].x, strength = gates[token].y;
    Eight key[RUNS], sums = Eight(0);
    UNROLLED(run, RUNS) key[run] = part_of(token, KEY, run), sums = fused(states[which][run], key[run], sums);
    const vec4 correction = vec4(strength * (head_parts[token][VALUE][min(row, WIDTH - 1)] - decay * quad_sum(sums)));
    sums = Eight(0);
    UNROLLED(run, RUNS) {
        states[which][run] = fused(Eight(correction, correction), key[run], states[which][run] * decay);
        sums = fused(states[which][run], part_of(token, QUERY, run), sums);
    }
    return quad_sum(sums) * inverse_root(float(WIDTH));
}
