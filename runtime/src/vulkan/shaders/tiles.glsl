// Products of a matrix with many rows of activations. `GROUP.x` picks a tile of tokens, and `GROUP.y` some
// rows of the matrix.
#include "product.glsl"

// Without `tiles` the tokens are `0..tokens`. With them, a workgroup takes one of those between `bounds[0]`
// and `bounds[1]`.
PARAMETERS {
    Matrix matrix;
    Tiles tiles;
    Header bounds;
    uint tokens;
    Words members;
    Floats values;
    Blocks blocks;
    uint input_stride;
    Floats out_;
    Blocks out_blocks;
    uint out_stride, ending;
    float scale;
};

// Weights are unpacked straight from the matrix, counting from the word with the workgroup's first.
Words origin;

uint weight_word(uint index) { return origin.at[index]; }

// Whether the workgroup has any tokens.
bool begin() {
    product = Product(matrix, NO_TILE, members, values, blocks, input_stride, out_, out_blocks, out_stride, ending, scale);
    if (!GIVEN(tiles)) {
        product.tile = Tile(0, GROUP.x * TILE_TOKENS, min(TILE_TOKENS, tokens - GROUP.x * TILE_TOKENS));
    } else if (bounds.at[0].tiles + GROUP.x < bounds.at[1].tiles) {
        product.tile = tiles.at[bounds.at[0].tiles + GROUP.x];
        product.matrix = of_expert(matrix, product.tile.slot);
    }
    return product.tile.count > 0;
}
