// One workgroup bars the experts outside a masked block's coreset, as `narrow_to_coreset` does in the
// `kernels` crate.
#include "common.glsl"
#include "math.glsl"
#include "ranks.glsl"
#include "sorted.glsl"

PARAMETERS {
    Floats scores;
    uint score_width, rows, experts, used;
    Choices choices;
    float top_p;
};

shared float tops[MAX_BLOCK_ROWS], totals[MAX_BLOCK_ROWS], shares[MAX_EXPERTS];
// The rank of each row's last choice.
shared uint64_t floors[MAX_BLOCK_ROWS];

void main() {
    for (uint row = quad(); row < rows; row += QUADS) {
        Floats own = after(scores, row * score_width);
        const uint last = choices.at[(row + 1) * used - 1].expert;
        const float top = own.at[choices.at[row * used].expert];
        Eight sums = Eight(0);
        for (uint first = 0; first < experts; first += WARP) {
            Eight terms = eight(own, first, experts);
            UNROLLED(side, 2) {
                UNROLLED(k, 4) terms[side][k] = exponential(terms[side][k] - top);
                sums[side] += within(terms[side], first + places(side), experts);
            }
        }
        const float total = quad_sum(sums);
        if (corner() == 0) tops[row] = top, totals[row] = total, floors[row] = rank(own.at[last], last);
    }
    barrier();

    for (uint expert = thread(); expert < experts; expert += THREADS) {
        float share = 0;
        for (uint row = 0; row < rows; row++) {
            const float score = scores.at[row * score_width + expert];
            if (rank(score, expert) >= floors[row]) share += divide(exponential(score - tops[row]), totals[row]);
        }
        shares[expert] = share;
    }
    barrier();

    for (uint expert = thread(); expert < experts; expert += THREADS) {
        const uint64_t own = rank(shares[expert], expert);
        float total = 0, ahead = 0;
        for (uint other = 0; other < experts; other++) {
            total += shares[other];
            if (rank(shares[other], other) > own) ahead += shares[other];
        }
        if (shares[expert] != 0.0 && !(divide(ahead, total) >= top_p)) continue;
        for (uint row = 0; row < rows; row++) scores.at[row * score_width + expert] = MINUS_INFINITY;
    }
}
