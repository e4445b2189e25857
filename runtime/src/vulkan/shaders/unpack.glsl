// Reading 32 quantised weights. The `kernels` crate's `plain` module describes the layouts.
#include "codebooks.glsl"
#include "matrix.glsl"

// The including shader says where the bytes are.
uint weight_word(uint index);

// Signed bytes, and what a format has beside them.
struct Run {
    uvec4 low, high;
    float scale, minimum;
    ivec2 factors;
};

// A weight is `scale * byte`, and then: less `minimum`; times the one of `factors` that goes with its 16; or
// less `minimum` times that factor.
bool has_minimum(uint format) { return IS(Q4_K) || IS(Q5_K) || IS(Q4_1) || IS(Q5_1); }
bool has_factors(uint format) { return IS(Q6_K) || IS(Q3_K) || IS(IQ2_XS) || IS(IQ2_S); }
bool has_half_minima(uint format) { return IS(Q2_K); }

// What eight runs take.
uint octet_bytes(uint format) {
    return IS(Q8_0) ? 272 : IS(Q6_K) ? 210 : IS(Q5_1) ? 192 : IS(Q5_K) || IS(Q5_0) ? 176 : IS(Q4_1) ? 160
         : IS(IQ4_XS) || IS(MXFP4) ? 136 : IS(Q3_K) || IS(IQ3_S) ? 110 : IS(IQ3_XXS) ? 98 : IS(Q2_K) ? 84
         : IS(IQ2_S) ? 82 : IS(IQ2_XS) ? 74 : IS(IQ2_XXS) ? 66 : 144;
}

uint row_bytes(Matrix matrix) { return matrix.width / 32 * octet_bytes(matrix.format) / 8; }

const uint NIBBLES = 0x0f0f0f0f, PAIRS = 0x03030303, ONES = 0x01010101;
const uvec4 EACH = uvec4(0, 1, 2, 3);

// Most blocks are aligned to less than a word, so words are read and shifted. No word is read that has
// none of the bytes.
uint byte_at(uint at) { return weight_word(at / 4) >> at % 4 * 8 & 255; }
uint short_at(uint at) { return weight_word(at / 4) >> at % 4 * 8 & 0xffff; }
uint word_at(uint at) { return weight_word(at / 4) >> at % 4 * 8 | weight_word((at + 3) / 4) << 1 << 31 - at % 4 * 8; }

uvec4 aligned_at(uint at) { return uvec4(weight_word(at / 4), weight_word(at / 4 + 1), weight_word(at / 4 + 2), weight_word(at / 4 + 3)); }

uvec4 cell_at(uint at) {
    const uvec4 words = aligned_at(at);
    return words >> at % 4 * 8 | uvec4(words.yzw, weight_word((at + 15) / 4)) << 1 << 31 - at % 4 * 8;
}

// The lowest four bits of each word, one to a byte.
uvec4 spread(uvec4 bits) { return (bits & 15) * 0x00204081 & ONES; }

// Adding first keeps a borrow from crossing bytes.
void centre(inout Run run, uint offset) {
    run.low = run.low + (128 - offset) * ONES ^ 0x80808080u, run.high = run.high + (128 - offset) * ONES ^ 0x80808080u;
}

// Q4_0, Q4_1, Q5_0 and Q5_1.
void short_block(inout Run run, uint format, uint block) {
    const bool has_fifths = IS(Q5_0) || IS(Q5_1), has_least = IS(Q4_1) || IS(Q5_1);
    const uint body = block + (has_least ? 4 : 2);
    const uvec4 nibbles = cell_at(has_fifths ? body + 4 : body);
    run.scale = from_half(short_at(block));
    run.low = nibbles & NIBBLES, run.high = nibbles >> 4 & NIBBLES;
    if (has_fifths) {
        const uvec4 fifths = uvec4(word_at(body)) >> 4 * EACH;
        run.low |= spread(fifths) << 4, run.high |= spread(fifths >> 16) << 4;
    }
    if (has_least) run.minimum = -from_half(short_at(block + 2));
    else centre(run, has_fifths ? 16 : 8);
}

// Q4_K and Q5_K.
void long_block(inout Run run, uint format, uint block, uint part) {
    const uvec4 header = aligned_at(block);
    const uvec3 own = header.yzw >> part % 4 * 8;
    const uvec2 factors = part < 4 ? own.xy & 63 : uvec2(own.z, own.z >> 4) & 15 | own.xy >> 2 & 48;
    run.scale = from_half(header.x) * float(factors.x), run.minimum = from_half(header.x >> 16) * float(factors.y);
    const uint nibbles = block + (IS(Q5_K) ? 48 : 16) + part / 2 * 32;
    run.low = aligned_at(nibbles) >> part % 2 * 4 & NIBBLES, run.high = aligned_at(nibbles + 16) >> part % 2 * 4 & NIBBLES;
    if (IS(Q5_K)) run.low |= (aligned_at(block + 16) >> part & ONES) << 4, run.high |= (aligned_at(block + 32) >> part & ONES) << 4;
}

void six_bits(inout Run run, uint block, uint part) {
    const uint low = block + part / 4 * 64 + part % 2 * 32, high = block + 128 + part / 4 * 32, quarter = part % 4;
    run.scale = from_half(short_at(block + 208));
    run.factors = ivec2(short_at(block + 192 + 2 * part)) << ivec2(24, 16) >> 24;
    run.low = cell_at(low) >> quarter / 2 * 4 & NIBBLES | (cell_at(high) >> quarter * 2 & PAIRS) << 4;
    run.high = cell_at(low + 16) >> quarter / 2 * 4 & NIBBLES | (cell_at(high + 16) >> quarter * 2 & PAIRS) << 4;
    centre(run, 32);
}

void three_bits(inout Run run, uint block, uint part) {
    const uint low = block + 32 + part / 4 * 32;
    const uint both = short_at(block + 96 + part % 4 * 2) >> part / 4 * 4 & 0x0f0f | (short_at(block + 104 + part % 2 * 2) >> part / 2 * 2 & 0x0303) << 4;
    run.scale = from_half(short_at(block + 108));
    run.factors = ivec2(both & 255, both >> 8) - 32;
    run.low = cell_at(low) >> part % 4 * 2 & PAIRS | (cell_at(block) >> part & ONES) << 2;
    run.high = cell_at(low + 16) >> part % 4 * 2 & PAIRS | (cell_at(block + 16) >> part & ONES) << 2;
    centre(run, 4);
}

// A weight times its factor still fits a byte.
void two_bits(inout Run run, uint block, uint part) {
    const uint nibbles = short_at(block + 2 * part), pairs = block + 16 + part / 4 * 32;
    run.scale = from_half(short_at(block + 80)), run.minimum = from_half(short_at(block + 82));
    run.factors = ivec2(nibbles >> 4 & 15, nibbles >> 12);
    run.low = (aligned_at(pairs) >> part % 4 * 2 & PAIRS) * (nibbles & 15);
    run.high = (aligned_at(pairs + 16) >> part % 4 * 2 & PAIRS) * (nibbles >> 8 & 15);
}

// IQ4_NL, IQ4_XS and MXFP4. An entry of the table has the values of a byte's two nibbles, 16 bits apart.
void nibble_codes(inout Run run, uint format, uint block, uint part) {
    const uvec4 nibbles = cell_at(block + (IS(MXFP4) ? 1 : IS(IQ4_XS) ? 8 + 16 * part : 2));
    UNROLLED(q, 4) {
        const uvec4 bytes = (uvec4(nibbles[q]) >> 8 * EACH & 255) + (IS(MXFP4) ? 256 : 0);
        const uint first = NIBBLE_PAIRS[bytes.x] | NIBBLE_PAIRS[bytes.y] << 8, second = NIBBLE_PAIRS[bytes.z] | NIBBLE_PAIRS[bytes.w] << 8;
        run.low[q] = first & 0xffff | second << 16, run.high[q] = first >> 16 | second & 0xffff0000u;
    }
    if (IS(MXFP4)) {
        const uint exponent = byte_at(block);
        run.scale = uintBitsToFloat(exponent < 2 ? 1u << 21 + exponent : exponent - 1 << 23);
        return;
    }
    run.scale = from_half(short_at(block));
    if (IS(IQ4_XS)) run.scale *= float(int(word_at(block + 4) >> 4 * part & 15 | (short_at(block + 2) >> 2 * part & 3) << 4) - 32);
}

// The factors of the grid formats are the odd numbers.
int odd(uint bits) { return int(2 * (bits & 15) + 1); }

// Four sets of seven signs, to each of which an eighth makes the number of negative values even.
uint with_eighth_signs(uvec4 sevens) {
    const uvec4 bytes = (sevens & 127 | uvec4(bitCount(sevens & 127) & 1) << 7) << 8 * EACH;
    return bytes.x | bytes.y | bytes.z | bytes.w;
}

// Negates the values whose bit of `signs` is set. None is zero, so no carry crosses bytes.
void give_signs(inout Run run, uint signs) {
    const uvec4 low = spread(uvec4(signs) >> 4 * EACH), high = spread(uvec4(signs) >> 16 + 4 * EACH);
    run.low = (run.low ^ low * 255) + low, run.high = (run.high ^ high * 255) + high;
}

uvec4 bytes_at(uint at) { return uvec4(word_at(at)) >> 8 * EACH & 255; }

// IQ3_XXS and IQ3_S, whose points share a table.
void grid_of_four(inout Run run, uint format, uint block, uint part) {
    uvec4 low = bytes_at(block + 2 + 8 * part), high = bytes_at(block + 6 + 8 * part);
    uint signs = word_at(block + (IS(IQ3_S) ? 74 : 66) + 4 * part);
    run.scale = from_half(short_at(block));
    if (IS(IQ3_S)) {
        const uvec4 ninths = uvec4(byte_at(block + 66 + part)) >> EACH;
        low += IQ3_S_FIRST + ((ninths & 1) << 8), high += IQ3_S_FIRST + ((ninths & 16) << 4);
        run.scale *= float(odd(byte_at(block + 106 + part / 2) >> part % 2 * 4));
    } else {
        run.scale = run.scale * 0.25 * float(odd(signs >> 28));
        signs = with_eighth_signs(uvec4(signs) >> 7 * EACH);
    }
    UNROLLED(q, 4) run.low[q] = IQ3_POINTS[low[q]], run.high[q] = IQ3_POINTS[high[q]];
    give_signs(run, signs);
}

// IQ2_XXS, IQ2_XS and IQ2_S, whose points share a table.
void grid_of_eight(inout Run run, uint format, uint block, uint part) {
    uvec4 points;
    uint signs;
    run.scale = from_half(short_at(block)) * 0.125;
    if (IS(IQ2_XXS)) {
        const uint last = word_at(block + 6 + 8 * part);
        points = bytes_at(block + 2 + 8 * part), signs = with_eighth_signs(uvec4(last) >> 7 * EACH);
        run.scale *= float(odd(last >> 28));
    } else {
        if (IS(IQ2_XS)) {
            const uvec4 codes = uvec2(word_at(block + 2 + 8 * part), word_at(block + 6 + 8 * part)).xxyy >> uvec4(0, 16, 0, 16);
            points = IQ2_XS_FIRST + (codes & 511), signs = with_eighth_signs(codes >> 9);
        } else {
            points = IQ2_S_FIRST + (bytes_at(block + 2 + 4 * part) | (uvec4(byte_at(block + 66 + part)) >> 2 * EACH & 3) << 8);
            signs = word_at(block + 34 + 4 * part);
        }
        const uint nibbles = byte_at(block + (IS(IQ2_XS) ? 66 : 74) + part);
        run.factors = ivec2(odd(nibbles), odd(nibbles >> 4));
    }
    uvec2 found[4];
    UNROLLED(k, 4) found[k] = IQ2_POINTS[points[k]];
    run.low = uvec4(found[0], found[1]), run.high = uvec4(found[2], found[3]);
    give_signs(run, signs);
}

// The `index`-th run of the row that starts at byte `row`.
Run unpack(uint format, uint row, uint index) {
    const uint bytes = octet_bytes(format), single = row + index * (bytes / 8), block = row + index / 8 * bytes, part = index % 8;
    Run run = Run(uvec4(0), uvec4(0), 0.0, 0.0, ivec2(1));
    if (IS(Q8_0)) run.scale = from_half(short_at(single)), run.low = cell_at(single + 2), run.high = cell_at(single + 18);
    else if (IS(Q4_0) || IS(Q4_1) || IS(Q5_0) || IS(Q5_1)) short_block(run, format, single);
    else if (IS(Q4_K) || IS(Q5_K)) long_block(run, format, block, part);
    else if (IS(Q6_K)) six_bits(run, block, part);
    else if (IS(Q3_K)) three_bits(run, block, part);
    else if (IS(Q2_K)) two_bits(run, block, part);
    else if (IS(IQ4_NL) || IS(IQ4_XS) || IS(MXFP4)) nibble_codes(run, format, IS(IQ4_XS) ? block : single, part);
    else if (IS(IQ3_XXS) || IS(IQ3_S)) grid_of_four(run, format, block, part);
    else if (IS(IQ2_XXS) || IS(IQ2_XS) || IS(IQ2_S)) grid_of_eight(run, format, block, part);
    return run;
}
