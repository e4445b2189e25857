// Up to four matrices share the grid. Those that are not needed have no rows. A workgroup takes
// `block_rows` rows of a quantised one, or `FLOAT_PAIRS`.
#include "common.glsl"

const uint FLOAT_LOADS = LOADS;

#include "vectors.glsl"

PARAMETERS {
    Matrix first, second, third, fourth;
    uint block_rows;
    Floats values;
    Blocks blocks;
    Floats out_;
    uint accumulate;
    float scale;
};

float input_at(uint index) { return values.at[index]; }
Block own_block(uint run, uint width) { return blocks.at[run]; }

void main() {
    const Share share = own_share(Matrix[](first, second, third, fourth), block_rows, FLOAT_PAIRS);
    const uint target = share.matrix.column + share.first_row + thread();
    const float before = accumulate != 0 && thread() < share.rows ? out_.at[target] : 0.0;
    const float total = multiply(share.matrix, share.first_row, share.rows);
    if (thread() < share.rows) out_.at[target] = accumulate != 0 ? fma(scale, total, before) : scale * total;
}
