// Each workgroup works out its expert's hidden values, `silu(gate) * up`, while its weights arrive.
#include "common.glsl"

// Each comes with a copy of `silu`.
const uint FLOAT_LOADS = 4;

#include "expert_vectors.glsl"

PARAMETERS {
    Matrix down, shared_down;
    Tiles tiles;
    Header bounds;
    uint used, block_rows;
    Floats hidden;
    uint hidden_stride;
    Floats out_;
};

Floats gates, ups;

float input_at(uint index) { return silu(gates.at[index]) * ups.at[index]; }

Block own_block(uint run, uint width) {
    for (uint number = quad(); number < width / WARP; number += QUADS) {
        Eight own;
        UNROLLED(side, 2) {
            const uint i = (number * WARP + places(side).x) / 4;
            own[side] = silu(Fours(gates).at[i]) * Fours(ups).at[i];
        }
        const uvec3 words = quantize(own);
        UNROLLED(k, 3) arena[12 * number + 4 * k + corner()] = words[k];
    }
    barrier();
    const Block block = Block(aligned_at(48 * run), aligned_at(48 * run + 16), aligned_at(48 * run + 32));
    barrier();
    return block;
}

void main() {
    const Tile expert = own_expert(tiles, bounds, used);
    gates = after(hidden, 2 * expert.first * hidden_stride), ups = after(gates, hidden_stride);
    multiply_expert(GROUP.y == used ? shared_down : down, expert, block_rows, after(out_, expert.first * down.rows));
}
