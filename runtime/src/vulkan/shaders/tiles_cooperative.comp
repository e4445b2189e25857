// Quantised tiles by cooperative matrices. Integer sums are exact, so the bits are those of the dot products.
#include "common.glsl"
#extension GL_EXT_shader_explicit_arithmetic_types_int8 : require
#include "cooperative.glsl"

// The headers of a step's runs, and then of its blocks.
const uint FIRST_INPUT = 3 * THREADS, ARENA_WORDS = TILE_TOKENS * (WARP + 1);

#include "quantized_tiles.glsl"

#define Weights coopmat<int8_t, gl_ScopeSubgroup, M, K, gl_MatrixUseA>
#define Inputs coopmat<int8_t, gl_ScopeSubgroup, K, N, gl_MatrixUseB>
#define Dots coopmat<int, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator>

// A subgroup takes some of the patches, of M rows by N tokens, and a thread has some elements of each.
const uint ACROSS = TILE_TOKENS / N, PATCHES = TILE_ROWS / M * ACROSS * SUBGROUP / THREADS;

// Halves with their own factors have zeros between them, so that either can be multiplied alone.
shared uvec2 weight_bytes[THREADS * 6], input_bytes[TILE_TOKENS * STEP * 6];

float sums[PATCHES * ELEMENTS];

uvec2 corner_of(uint number) {
    const uint first = gl_SubgroupID * PATCHES;
    return uvec2((first / ACROSS + number / ACROSS) * M, (first % ACROSS + number % ACROSS) * N);
}

void put_run(uint row, uint run, Run own) {
    const uint at = 3 * (run * TILE_ROWS + row);
    const uvec4 cells[3] = {own.low, has_factors(matrix.format) ? uvec4(0) : own.high, own.high};
    UNROLLED(k, 3) weight_bytes[2 * (at + k)] = cells[k].xy, weight_bytes[2 * (at + k) + 1] = cells[k].zw;
    UNROLLED(k, 3) arena[at + k] = header_of(own)[k];
}

void put_block(uint token, uint run, Block block) {
    const uint at = 3 * (run * TILE_TOKENS + token);
    const uvec2 eights[4] = {block.low.xy, block.low.zw, block.high.xy, block.high.zw};
    UNROLLED(k, 4) input_bytes[2 * at + k] = eights[k];
    UNROLLED(k, 3) arena[FIRST_INPUT + at + k] = block.header.xyw[k];
}

Dots dots_of(uint weights, uint inputs) {
    Dots dots = Dots(0);
    UNROLLED(k, 32 / K) {
        Weights left;
        Inputs right;
        coopMatLoad(left, weight_bytes, 2 * weights + k * K / 8, 6, gl_CooperativeMatrixLayoutRowMajor);
        coopMatLoad(right, input_bytes, 2 * inputs + k * K / 8, 6, gl_CooperativeMatrixLayoutColumnMajor);
        dots = coopMatMulAdd(left, right, dots);
    }
    return dots;
}

void accumulate(uint run, uint rows) {
    UNROLLED(number, PATCHES) {
        const uvec2 first = corner_of(number);
        if (first.x >= rows || first.y >= product.tile.count) continue;
        const uint weights = 3 * (run * TILE_ROWS + first.x), inputs = 3 * (run * TILE_TOKENS + first.y);
        Dots low = dots_of(weights, inputs), high = Dots(0);
        if (has_factors(matrix.format)) high = dots_of(weights + 1, inputs);
        UNROLLED(i, ELEMENTS) {
            const uint row = weights + 3 * places_of[i].x, token = FIRST_INPUT + inputs + 3 * places_of[i].y;
            const Run own = Run(uvec4(0), uvec4(0), uintBitsToFloat(arena[row]), uintBitsToFloat(arena[row + 1]), shorts_of(arena[row + 2]));
            const vec4 terms = terms_of(matrix.format, own, uvec4(arena[token], arena[token + 1], 0, arena[token + 2]), ivec2(low[i], high[i]));
            sums[number * ELEMENTS + i] = add_terms(matrix.format, sums[number * ELEMENTS + i], terms);
        }
    }
}

void keep_strip(uint strip) {
    UNROLLED(number, PATCHES) UNROLLED(i, ELEMENTS) {
        const uvec2 own = corner_of(number) + places_of[i];
        if (own.x / WARP == strip) keep(own.y, own.x % WARP, sums[number * ELEMENTS + i]);
    }
}

void main() {
    for (uint i = thread(); i < M * N; i += THREADS) arena[i] = i;
    barrier();
    Dots numbers;
    coopMatLoad(numbers, arena, 0, N, gl_CooperativeMatrixLayoutRowMajor);
    UNROLLED(i, ELEMENTS) note_place(i, uint(numbers[i]));
    UNROLLED(i, PATCHES * ELEMENTS) sums[i] = 0;
    barrier();
    multiply();
}
