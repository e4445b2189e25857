// Products of a matrix with one row of activations. Their speed should be that of reading the weights. The
// including shader says how many `FLOAT_LOADS` of a row of floats are issued together.
#include "dots.glsl"

// The cells that a thread loads in a step, and the runs that a step has room for.
const uint STEP_LOADS = 4, STAGED_WORDS = 4 * STEP_LOADS * THREADS, STEP_RUNS = 3 * THREADS;
const uint PATCH_ROWS = 2, PATCH_TOKENS = 1;

shared uint arena[STAGED_WORDS];
shared float terms[4][STEP_RUNS], totals[VECTOR_ROWS];

#include "floats.glsl"

// The whole workgroup calls this, which the including shader defines. It may use the `arena`.
Block own_block(uint run, uint width);

uint weight_word(uint index) { return arena[index]; }
uint input_start(uint token) { return 0; }
void keep(uint token, uint row, float total) { totals[row] = total; }

uvec4 ahead[STEP_LOADS];

void fetch(uint64_t start, uint bytes) {
    const uint skew = uint(start) % 16, last = (skew + bytes - 1) / 16;
    UNROLLED(k, STEP_LOADS) ahead[k] = Cells(start - skew).at[min(k * THREADS + thread(), last)];
}

// Whole rows pass through shared memory in steps, so every load is 16 aligned bytes and the next step's
// are in flight meanwhile. Threads leave each run's terms there, and one thread a row then adds them up
// in the order that the CPU does.
void multiply_quantized(Matrix matrix, uint first_row, uint rows) {
    // The odd stride keeps the rows of a column in different banks.
    const uint format = matrix.format, bytes = row_bytes(matrix), runs = matrix.width / 32, stride = runs | 1;
    const uint at_once = THREADS / runs, step_rows = min((4 * STAGED_WORDS - 15) / bytes, STEP_RUNS / stride), run = thread() % runs;
    uint64_t start = matrix.address + uint64_t(first_row) * bytes;
    fetch(start, min(step_rows, rows) * bytes);
    const Block block = own_block(run, matrix.width);

    for (uint first = 0; first < rows; first += step_rows) {
        const uint count = min(step_rows, rows - first), skew = uint(start) % 16;
        UNROLLED(k, STEP_LOADS) {
            const uint cell = k * THREADS + thread();
            if (16 * cell < skew + count * bytes) UNROLLED(word, 4) arena[4 * cell + word] = ahead[k][word];
        }
        start += count * bytes;
        if (first + count < rows) fetch(start, min(step_rows, rows - first - count) * bytes);
        barrier();

        for (uint row = thread() < at_once * runs ? thread() / runs : count; row < count; row += at_once) {
            const vec4 own = terms_of(format, unpack(format, skew + row * bytes, run), block);
            terms[0][row * stride + run] = own.x, terms[1][row * stride + run] = own.y;
            if (has_second_term(format)) terms[2][row * stride + run] = own.z, terms[3][row * stride + run] = own.w;
        }
        barrier();

        if (thread() < count) {
            float total = 0;
            for (uint from = 0; from < runs; from += 4) {
                vec4 own[4];
                UNROLLED(k, 4) UNROLLED(part, 4) own[k][part] = terms[part][thread() * stride + min(from + k, runs - 1)];
                UNROLLED(k, 4) total = from + k < runs ? add_terms(format, total, own[k]) : total;
            }
            totals[first + thread()] = total;
        }
    }
}

// The workgroup multiplies `rows` rows, and each thread gets the total of the row of its number.
float multiply(Matrix matrix, uint first_row, uint rows) {
    if (is_floats(matrix.format)) multiply_floats(matrix, first_row, rows, 1);
    else multiply_quantized(matrix, first_row, rows);
    barrier();
    return totals[min(thread(), rows - 1)];
}
