#include "common.glsl"

const uint PATCH_ROWS = 4, PATCH_TOKENS = 4, FLOAT_LOADS = 2;
const uint ARENA_WORDS = PATCH_ROWS * PATCH_TOKENS * THREADS + TILE_TOKENS * (WARP + 1);

#include "tiles.glsl"
#include "floats.glsl"

void main() {
    if (!begin()) return;
    const uint first_row = GROUP.y * FLOAT_ROWS, rows = min(FLOAT_ROWS, matrix.rows - first_row);
    multiply_floats(product.matrix, first_row, rows, product.tile.count);
    store_strip(first_row, rows);
}
