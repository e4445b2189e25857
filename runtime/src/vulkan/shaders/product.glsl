// What products with several rows of activations share: their operands, and the way that results leave,
// a strip of 32 rows at a time. The including shader defines the size of the `arena`.
#include "dots.glsl"
#include "sorted.glsl"

// What becomes of a result. To activate, the output must hold the gate's.
const uint REPLACE = 0, ADD = 1, ACTIVATE = 2;

// `members`, if given, maps a token of the tile to its row of the input.
struct Product {
    Matrix matrix;
    Tile tile;
    Words members;
    Floats values;
    Blocks blocks;
    uint input_stride;
    Floats results;
    Blocks result_blocks;
    uint result_stride, ending;
    float scale;
} product;

shared uint arena[ARENA_WORDS];

// A strip's totals lie at the arena's end, by token and row. The spare word keeps tokens in different banks.
const uint FIRST_TOTAL = ARENA_WORDS - TILE_TOKENS * (WARP + 1);

void keep(uint token, uint row, float total) { arena[FIRST_TOTAL + token * (WARP + 1) + row] = floatBitsToUint(total); }

// Where a token's input starts, in values. Those beyond the tile repeat its last.
uint input_start(uint token) {
    const uint place = product.tile.first + min(token, product.tile.count - 1);
    return (GIVEN(product.members) ? product.members.at[place] : place) * product.input_stride;
}

float input_at(uint index) { return product.values.at[index]; }

// A quad takes a token, so each result is always in the hands of the same thread.
void store_strip(uint first_row, uint rows) {
    barrier();
    const uint token = quad(), first = (product.tile.first + token) * product.result_stride + product.matrix.column + first_row;
    if (token < product.tile.count) {
        Eight own, before = Eight(0);
        if (product.ending != REPLACE) before = eight(after(product.results, first), 0, rows);
        UNROLLED(side, 2) {
            UNROLLED(k, 4) own[side][k] = uintBitsToFloat(arena[FIRST_TOTAL + token * (WARP + 1) + places(side)[k]]);
        }
        if (product.ending == ACTIVATE) {
            UNROLLED(side, 2) own[side] = within(silu(before[side]) * own[side], places(side), rows);
            store_block(own, first, product.results, product.result_blocks);
        } else {
            own = product.ending == ADD ? fused(Eight(vec4(product.scale), vec4(product.scale)), own, before) : own * product.scale;
            UNROLLED(side, 2) UNROLLED(k, 4) if (places(side)[k] < rows) product.results.at[first + places(side)[k]] = own[side][k];
        }
    }
    barrier();
}

// Runs and blocks in the arena take an odd number of words, which keeps neighbours in different banks.
const uint PIECE = 11;

uvec4 arena_cell(uint at) { return uvec4(arena[at], arena[at + 1], arena[at + 2], arena[at + 3]); }

void put_piece(uint at, uvec4 low, uvec4 high, uvec3 rest) {
    UNROLLED(k, 4) arena[at + k] = low[k], arena[at + 4 + k] = high[k];
    UNROLLED(k, 3) arena[at + 8 + k] = rest[k];
}

uvec3 header_of(Run run) { return uvec3(floatBitsToUint(vec2(run.scale, run.minimum)), run.factors.x & 0xffff | run.factors.y << 16); }

Run run_at(uint at) {
    return Run(arena_cell(at), arena_cell(at + 4), uintBitsToFloat(arena[at + 8]), uintBitsToFloat(arena[at + 9]), shorts_of(arena[at + 10]));
}

Block block_at(uint at) { return Block(arena_cell(at), arena_cell(at + 4), uvec4(arena[at + 8], arena[at + 9], 0, arena[at + 10])); }
