// `GROUP.z` picks the gate or up, so both are read at once. Each expert has two rows of `hidden`.
#include "common.glsl"

const uint FLOAT_LOADS = LOADS / 2;

#include "expert_vectors.glsl"

PARAMETERS {
    Matrix gate, up, shared_gate, shared_up;
    Tiles tiles;
    Header bounds;
    uint used, block_rows;
    Floats values;
    Blocks blocks;
    Floats hidden;
    uint hidden_stride;
};

float input_at(uint index) { return values.at[index]; }
Block own_block(uint run, uint width) { return blocks.at[run]; }

void main() {
    const Tile expert = own_expert(tiles, bounds, used);
    const Matrix matrix = GROUP.y == used ? (GROUP.z == 0 ? shared_gate : shared_up) : GROUP.z == 0 ? gate : up;
    multiply_expert(matrix, expert, block_rows, after(hidden, (2 * expert.first + GROUP.z) * hidden_stride));
}
