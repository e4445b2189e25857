// The steps of a quantised tile. In each, a thread brings one run of one row, and some bring a block of a token.
#include "tiles.glsl"

const uint STEP = THREADS / TILE_ROWS;

// The including shader lays a step out in the arena, multiplies it, and keeps a strip of its sums.
void put_run(uint row, uint run, Run own);
void put_block(uint token, uint run, Block block);
void accumulate(uint run, uint rows);
void keep_strip(uint strip);

void multiply() {
    if (!begin()) return;
    const uint runs = matrix.width / 32, bytes = row_bytes(matrix), brought = thread() / STEP, run = thread() % STEP;
    const uint first_row = GROUP.y * TILE_ROWS, rows = min(TILE_ROWS, matrix.rows - first_row), inputs = input_start(brought) / WARP;
    const uint64_t start = product.matrix.address + uint64_t(first_row) * bytes;
    origin = word_at(start);
    Run own;
    Block block;
    // The first turn only fetches. Spare threads repeat the last row, token or run.
    for (uint next = 0; next < runs + STEP; next += STEP) {
        if (next > 0) {
            put_run(brought, run, own);
            if (brought < TILE_TOKENS) put_block(brought, run, block);
        }
        barrier();
        if (next < runs) {
            if (brought < TILE_TOKENS) block = blocks.at[inputs + min(next + run, runs - 1)];
            own = unpack(matrix.format, uint(start) % 4 + min(brought, rows - 1) * bytes, min(next + run, runs - 1));
        }
        for (uint k = 0; next > 0 && k < min(STEP, runs + STEP - next); k++) accumulate(k, rows);
        barrier();
    }
    for (uint strip = 0; strip * WARP < rows; strip++) {
        keep_strip(strip);
        store_strip(first_row + strip * WARP, min(WARP, rows - strip * WARP));
    }
}
