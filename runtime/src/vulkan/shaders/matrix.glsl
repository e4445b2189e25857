// Matrices, and their formats.
#ifndef MATRIX_GLSL
#define MATRIX_GLSL

#include "exact.glsl"

// A bit for each format of the model's matrices, by its number modulo 32. No other is compiled.
layout(constant_id = 0) const uint FORMATS = ~0u;

const uint Q4_0 = 2, Q4_1 = 3, Q5_0 = 6, Q5_1 = 7, Q2_K = 10, Q3_K = 11, Q4_K = 12, Q5_K = 13, Q6_K = 14;
const uint IQ2_XXS = 16, IQ2_XS = 17, IQ2_S = 22, IQ3_XXS = 18, IQ3_S = 21, IQ4_NL = 20, IQ4_XS = 23, MXFP4 = 39;

#define IS(FORMAT) ((FORMATS >> FORMAT % 32 & 1) != 0 && format == FORMAT)

// `column` is where its results start. A routed expert's differs: see `of_expert`.
struct Matrix {
    uint64_t address;
    uint format, width, rows, column;
};

// A routed expert's address is an offset into its `slot`. Experts that are read where they lie in the
// file are `column` bytes apart, and their slots count from one.
Matrix of_expert(Matrix matrix, uint64_t slot) {
    matrix.address += matrix.column == 0 ? slot : (slot - 1) * matrix.column;
    matrix.column = 0;
    return matrix;
}

bool is_floats(uint format) { return IS(F32) || IS(F16) || IS(BF16); }

// Where a row of floats starts.
uint64_t float_row(Matrix matrix, uint row) { return matrix.address + uint64_t(row) * (matrix.width * (matrix.format == F32 ? 4 : 2)); }

// One load serves every format, so that no branch parts it from the next.
float float_at(uint format, uint64_t row, uint i) {
    const uint64_t address = row + (IS(F16) || IS(BF16) ? 2 * i : 4 * i);
    const uint word = word_at(address).at[0], bits = word >> uint(address) % 4 * 8;
    const float widened = from_half(bits);
    return IS(F16) ? widened : uintBitsToFloat(IS(BF16) ? bits << 16 : word);
}

// Some rows of a matrix.
struct Share {
    Matrix matrix;
    uint first_row, rows;
};

// What workgroup `GROUP.x` takes of four matrices: `block_rows` rows of a quantised one, or `float_rows`.
Share own_share(Matrix matrices[4], uint block_rows, uint float_rows) {
    Share own;
    uint number = GROUP.x;
    UNROLLED(k, 4) {
        const uint rows = is_floats(matrices[k].format) ? float_rows : block_rows, count = parts(matrices[k].rows, rows);
        // Past its own matrix, the number wraps around.
        if (k == 0 || number < count) own = Share(matrices[k], number * rows, min(rows, matrices[k].rows - number * rows));
        number -= count;
    }
    return own;
}

#endif
