// Adds the results of row `GROUP.x` to the residual in router order, then the shared expert's, and norms
// the sum. The choices before `missed` ends are in `missed_results`, which may be the host's memory.
// `shared_results`, `shared_gates` and the norm's weight may be null.
#define COHERENT coherent
#include "common.glsl"
#include "norm.glsl"
#include "sorted.glsl"

PARAMETERS {
    Norm norm;
    Choices choices;
    Words places_;
    uint used;
    Header missed;
    Floats missed_results, results, shared_results, shared_gates;
    uint score_width;
    float scale;
    Floats residual;
};

// The values of a row that a thread sums at once, and the experts that it loads them of.
const uint COLUMNS = 4, TERMS = 9;

shared uint64_t sources[TERMS];
shared float weights[TERMS];

void find(uint term) {
    const uint row = GROUP.x, choice = row * used + min(term, used - 1), place = places_.at[choice];
    Floats source = after(place < missed.at[0].choices ? missed_results : results, place * norm.width);
    float weight = choices.at[choice].weight;
    if (term == used) {
        source = after(shared_results, row * norm.width);
        weight = GIVEN(shared_gates) ? sigmoid(shared_gates.at[row * score_width]) : 1.0;
    }
    sources[thread()] = uint64_t(source), weights[thread()] = weight;
}

void main() {
    Floats row = after(residual, GROUP.x * norm.width);
    const uint terms = used + uint(GIVEN(shared_results));
    for (uint first = 0; first < norm.width; first += COLUMNS * THREADS) {
        const uvec4 at = first + thread() + uvec4(0, 1, 2, 3) * THREADS, i = min(at, norm.width - 1);
        const vec4 before = FOUR(row.at, i);
        vec4 sums = vec4(0);
        for (uint from = 0; from < terms; from += TERMS) {
            if (first == 0 || terms > TERMS) {
                barrier();
                if (thread() < TERMS) find(min(from + thread(), terms - 1));
                barrier();
            }
            vec4 loaded[TERMS];
            UNROLLED(k, TERMS) loaded[k] = FOUR(Floats(sources[k]).at, i);
            UNROLLED(k, TERMS) sums = mix(sums, fma(vec4(weights[k]), loaded[k], sums), bvec4(from + k < terms));
        }
        UNROLLED(c, COLUMNS) if (at[c] < norm.width) row.at[at[c]] = fma(scale, sums[c], before[c]);
    }
    memoryBarrierBuffer();
    barrier();
    if (GIVEN(norm.weight)) norm_row(norm, row, GROUP.x);
}
