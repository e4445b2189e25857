// `GROUP.y` picks the shared expert, if it has rows, and then the tiles between `bounds[0]` and `bounds[1]`.
// The shared expert's `tokens` rows follow those of all `choices`.
//
// With `out_blocks` it opens: `matrix` is the gate, the input has a row for each token, and a workgroup makes
// 32 hidden values, `silu(gate) * up`. Without, it is the down matrix, and the input is those values.
#include "common.glsl"
#include "batches.glsl"

PARAMETERS {
    Matrix matrix, up, shared_matrix, shared_up;
    Tiles tiles;
    Header bounds;
    Words members;
    uint tokens, choices;
    Floats values;
    Blocks blocks;
    uint hidden_stride;
    Floats out_;
    Blocks out_blocks;
};

void main() {
    const bool opens = GIVEN(out_blocks), has_shared = shared_matrix.rows > 0, is_shared = has_shared && GROUP.y == 0;
    const uint index = bounds.at[0].tiles + GROUP.y - uint(has_shared);
    if (!is_shared && index >= bounds.at[1].tiles) return;
    Tile tile = Tile(0, choices, tokens);
    if (!is_shared) tile = tiles.at[index];
    const Matrix own = is_shared ? shared_matrix : matrix;
    const uint share = opens ? WARP : BATCH_ROWS, first_row = GROUP.x * share;
    if (tile.count == 0 || first_row >= own.rows) return;

    product = Product(of_expert(own, tile.slot), tile, Words(0ul), values, blocks, hidden_stride, out_, out_blocks, own.rows, REPLACE, 1.0);
    if (opens) {
        product.input_stride = padded(own.width), product.result_stride = hidden_stride;
        if (is_shared) product.tile.first = 0, product.results = after(out_, choices * hidden_stride);
        if (is_shared) product.result_blocks = Blocks(uint64_t(out_blocks) + uint64_t(choices * hidden_stride / WARP) * BLOCK_BYTES);
        else product.members = members;
    }
    for (uint part = 0; part <= uint(opens); part++) {
        multiply(first_row, min(share, own.rows - first_row));
        product.matrix = of_expert(is_shared ? shared_up : up, tile.slot), product.ending = ACTIVATE;
    }
}
