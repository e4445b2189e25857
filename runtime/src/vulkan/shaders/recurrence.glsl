// DeltaNet's recurrence. A quad has as many rows of a head's state in its registers as the including
// shader has `ROUNDS`.
#include "delta_net.glsl"

// What up to `WARPS` tokens give the head: its parts with zeros beyond them, and its decay and strength.
const uint QUERY = 0, KEY = 1, VALUE = 2, PARTS = 3;
shared float head_parts[WARPS * PARTS * RUNS * WARP];
shared vec2 gates[WARPS];

uint start_of(uint token, uint part) { return (token * PARTS + part) * RUNS * WARP; }
uint head_of(DeltaNet net, uint part, uint head) { return part * net.keys + (part == VALUE ? head : head % net.keys); }

// Rows beyond the head repeat its last.
Floats state_row(DeltaNet net, uint head, uint row) { return after(net.state, (head * WIDTH + min(row, WIDTH - 1)) * WIDTH); }

Eight states[ROUNDS][RUNS];

// Whole runs lie at constant offsets from one address, which saves a pair of registers for each value.
void load_state(uint which, Floats row) {
    Floats own = after(row, corner() * 4);
    UNROLLED(run, RUNS) {
        const uvec4 low = run * WARP + uvec4(0, 1, 2, 3), high = low + 16;
        states[which][run] = run < WIDTH / WARP ? Eight(FOUR(own.at, low), FOUR(own.at, high)) : eight(row, run * WARP, WIDTH);
    }
}

void store_state(uint which, Floats row) {
    Floats own = after(row, corner() * 4);
    UNROLLED(run, RUNS) UNROLLED(side, 2) UNROLLED(k, 4) {
        const uint i = run * WARP + side * 16 + k;
        if (run < WIDTH / WARP || corner() * 4 + i < WIDTH) own.at[i] = states[which][run][side][k];
    }
}

// Beside so much state, 128 registers have no room for a whole key. The fence keeps a compiler from holding it.
const bool IS_CROWDED = ROUNDS * RUNS > 4;

Eight part_of(uint token, uint part, uint run) {
    if (IS_CROWDED) memoryBarrierShared();
    // With the constant added last, all reads of a token share a register for their address.
    const uvec4 low = start_of(token, 0) + corner() * 4 + (start_of(0, part) + run * WARP + uvec4(0, 1, 2, 3)), high = low + 16;
    return Eight(FOUR(head_parts, low), FOUR(head_parts, high));
}

// Gives the row's result for a token.
float advance(uint which, uint token, uint row) {
    const float decay = gates[token].x, strength = gates[token].y;
    Eight key[RUNS], sums = Eight(0);
    UNROLLED(run, RUNS) key[run] = part_of(token, KEY, run), sums = fused(states[which][run], key[run], sums);
    const vec4 correction = vec4(strength * (head_parts[start_of(token, VALUE) + min(row, WIDTH - 1)] - decay * quad_sum(sums)));
    sums = Eight(0);
    UNROLLED(run, RUNS) {
        if (IS_CROWDED) key[run] = part_of(token, KEY, run);
        states[which][run] = fused(Eight(correction, correction), key[run], states[which][run] * decay);
        sums = fused(states[which][run], part_of(token, QUERY, run), sums);
    }
    return quad_sum(sums) * inverse_root(float(WIDTH));
}
