// The experts of one row.
#include "sorted.glsl"
#include "vectors.glsl"

// The expert of `GROUP.y`: one of the `used` that is cached, or after those the shared one.
Tile own_expert(Tiles tiles, Header bounds, uint used) {
    if (GROUP.y == used) return Tile(0, used, 1);
    const Tile tile = tiles.at[GROUP.y];
    return GROUP.y < bounds.at[1].tiles ? tile : NO_TILE;
}

// A workgroup takes some rows of one of an `expert`'s matrices.
void multiply_expert(Matrix matrix, Tile expert, uint block_rows, Floats results) {
    const uint row = GROUP.x * block_rows, rows = min(block_rows, matrix.rows - row);
    if (expert.count == 0 || row >= matrix.rows) return;
    const float total = multiply(of_expert(matrix, expert.slot), row, rows);
    if (thread() < rows) results.at[row + thread()] = total;
}
