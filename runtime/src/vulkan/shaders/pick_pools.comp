// A workgroup lists one row's best pools in order. No score is negative, so they are ordered as their bits
// are, and the least that is picked is found a byte at a time. Of equal pools, the earlier wins.
#include "common.glsl"
#include "scan.glsl"
#include "sparsity.glsl"

PARAMETERS {
    Words scores;
    uint stride;
    Words position;
    uint first_row;
    Sparsity sparsity;
    Words picks;
};

shared uint counts[256];
shared uvec2 found;

void main() {
    const uint row = first_row + GROUP.x, pools = (position.at[0] + row + 1) / sparsity.pool, start = GROUP.x * stride;
    if (pools == 0) return;
    uint least = 0, wanted = min(pools, sparsity.picks);
    for (int shift = 24; shift >= 0; shift -= 8) {
        counts[thread()] = 0;
        barrier();
        for (uint first = thread(); first < pools; first += LOADS * THREADS) {
            uint own[LOADS];
            UNROLLED(k, LOADS) own[k] = scores.at[start + min(first + k * THREADS, pools - 1)];
            UNROLLED(k, LOADS) if (first + k * THREADS < pools && (own[k] ^ least) >> shift < 256) atomicAdd(counts[own[k] >> shift & 255], 1);
        }
        barrier();
        const uint byte = 255 - thread(), own = counts[byte];
        uvec3 total = uvec3(0);
        const uint above = sum_before(uvec3(own, 0, 0), total).x;
        if (above < wanted && wanted <= above + own) found = uvec2(least | byte << shift, wanted - above);
        barrier();
        least = found.x, wanted = found.y;
    }

    // A thread takes a run of pools, and counts those above the least and the ties.
    const uint run = parts(pools, THREADS), first = thread() * run, end = min(first + run, pools);
    uvec3 own = uvec3(0), total = uvec3(0);
    for (uint pool = first; pool < end; pool++) own.xy += uvec2(scores.at[start + pool] > least, scores.at[start + pool] == least);
    uvec2 before = sum_before(own, total).xy;
    for (uint pool = first; pool < end; pool++) {
        const uint score = scores.at[start + pool];
        if (score > least || score == least && before.y < wanted) picks.at[row * sparsity.picks + before.x + min(before.y, wanted)] = pool;
        before += uvec2(score > least, score == least);
    }
}
