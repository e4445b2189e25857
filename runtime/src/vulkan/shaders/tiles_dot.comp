// Quantised tiles by integer dot products. A thread has a row of each strip, and every eighth token.
#include "common.glsl"

const uint FIRST_INPUT = 11 * THREADS, ARENA_WORDS = FIRST_INPUT + 11 * THREADS / 2;

#include "quantized_tiles.glsl"

const uint STRIPS = TILE_ROWS / WARP, OWN_TOKENS = TILE_TOKENS / WARPS;

vec4 sums[OWN_TOKENS];

void put_run(uint row, uint run, Run own) { put_piece(PIECE * (run * TILE_ROWS + row), own.low, own.high, header_of(own)); }
void put_block(uint token, uint run, Block block) { put_piece(FIRST_INPUT + PIECE * (token * STEP + run), block.low, block.high, block.header.xyw); }

void accumulate(uint run, uint rows) {
    if (warp() >= product.tile.count) return;
    Run own[STRIPS];
    UNROLLED(strip, STRIPS) own[strip] = run_at(PIECE * (run * TILE_ROWS + strip * WARP + lane()));
    UNROLLED(t, OWN_TOKENS) if (t * WARPS + warp() < product.tile.count) {
        const Block block = block_at(FIRST_INPUT + PIECE * ((t * WARPS + warp()) * STEP + run));
        UNROLLED(strip, STRIPS) sums[t][strip] = add_terms(matrix.format, sums[t][strip], terms_of(matrix.format, own[strip], block));
    }
}

void keep_strip(uint strip) { UNROLLED(t, OWN_TOKENS) keep(t * WARPS + warp(), lane(), sums[t][strip]); }

void main() {
    UNROLLED(t, OWN_TOKENS) sums[t] = vec4(0);
    multiply();
}
