// Products of a matrix with a few rows of activations. As for one row, their speed should be that of
// reading the weights: every load is 16 aligned bytes, and a step's are in flight during the step before.

// A step has eight runs of each row of a strip, as in the matrix and then unpacked, and of each token. Q8_0
// needs most cells, and a row may start anywhere in one.
const uint STEP = 8, PACKED_CELLS = 18, FIRST_RUN = WARP * PACKED_CELLS * 4, FIRST_INPUT = FIRST_RUN + 11 * THREADS;
const uint ARENA_WORDS = FIRST_INPUT + 11 * THREADS;
const uint PATCH_ROWS = 4, PATCH_TOKENS = 4, FLOAT_LOADS = 4;

#include "product.glsl"
#include "floats.glsl"

uint weight_word(uint index) { return arena[index]; }

// A thread brings one run of one row and of one token. It then multiplies one row with every eighth token.
void multiply_quantized(uint first_row, uint rows) {
    const uint format = product.matrix.format, runs = product.matrix.width / 32, octet = octet_bytes(format);
    const uint brought = thread() / STEP, run = thread() % STEP, tokens = product.tile.count;
    const uint64_t row = product.matrix.address + uint64_t(first_row + min(brought, rows - 1)) * row_bytes(product.matrix);
    const uint inputs = input_start(brought) / WARP;
    uvec4 cells[3];
    Block block;
    vec4 sums = vec4(0);
    // The first turn only fetches.
    for (uint next = 0; next < runs + STEP; next += STEP) {
        if (next > 0) {
            UNROLLED(k, 3) if (k * STEP + run < PACKED_CELLS) {
                UNROLLED(word, 4) arena[4 * (brought * PACKED_CELLS + k * STEP + run) + word] = cells[k][word];
            }
        }
        barrier();
        if (next > 0 && brought < tokens) put_piece(FIRST_INPUT + PIECE * thread(), block.low, block.high, block.header.xyw);
        if (next < runs) {
            const uint64_t start = row + next / STEP * octet;
            const uint skew = uint(start) % 16, last = (skew + min(STEP, runs - next) * octet / STEP - 1) / 16;
            UNROLLED(k, 3) cells[k] = Cells(start - skew).at[min(k * STEP + run, last)];
            block = product.blocks.at[inputs + min(next + run, runs - 1)];
        }
        const uint count = next > 0 ? min(STEP, runs + STEP - next) : 0;
        if (run < count && brought < rows) {
            const Run own = unpack(format, 16 * PACKED_CELLS * brought + (uint(row) + (next / STEP - 1) * octet) % 16, run);
            put_piece(FIRST_RUN + PIECE * (run * WARP + brought), own.low, own.high, header_of(own));
        }
        barrier();
        for (uint k = 0; k < count && warp() < tokens; k++) {
            const Run own = run_at(FIRST_RUN + PIECE * (k * WARP + lane()));
            UNROLLED(t, 4) {
                const uint token = t * WARPS + warp();
                if (token < tokens) sums[t] = add_terms(format, sums[t], terms_of(format, own, block_at(FIRST_INPUT + PIECE * (token * STEP + k))));
            }
        }
    }
    barrier();
    UNROLLED(t, 4) keep(t * WARPS + warp(), lane(), sums[t]);
}

// Multiplies some rows of the product's matrix, and stores the results.
void multiply(uint first_row, uint rows) {
    for (uint done = 0; done < rows; done += WARP) {
        const uint strip = min(WARP, rows - done);
        if (is_floats(product.matrix.format)) multiply_floats(product.matrix, first_row + done, strip, product.tile.count);
        else multiply_quantized(first_row + done, strip);
        store_strip(first_row + done, strip);
    }
}
