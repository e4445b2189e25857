// Up to four matrices share the grid. Those that are not needed have no rows. A workgroup takes
// `block_rows` rows of a quantised one, or a strip of floats.
#include "common.glsl"
#include "batches.glsl"

PARAMETERS {
    Matrix first, second, third, fourth;
    uint block_rows, tokens;
    Floats values;
    Blocks blocks;
    Floats out_;
    uint out_stride, accumulate;
    float scale;
};

void main() {
    const Share share = own_share(Matrix[](first, second, third, fourth), block_rows, FLOAT_STRIP);
    product = Product(share.matrix, Tile(0, 0, tokens), Words(0ul), values, blocks, padded(first.width), out_, Blocks(0ul), out_stride,
                      accumulate != 0 ? ADD : REPLACE, scale);
    multiply(share.first_row, share.rows);
}
