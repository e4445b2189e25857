// Finding the best few of many ranks. A thread takes every `stride`-th of `count`, from `first`. The
// including shader defines the ranks, and how many are `KEPT` in registers.
#include "ranks.glsl"

uint64_t rank_of(uint i);

uint64_t kept[KEPT];

void keep_ranks(uint first, uint stride, uint count) {
    UNROLLED(k, KEPT) kept[k] = rank_of(min(first + k * stride, count - 1));
    UNROLLED(k, KEPT) kept[k] = first + k * stride < count ? kept[k] : 0;
}

// Zero if there is none.
uint64_t best_below(uint64_t ceiling, uint first, uint stride, uint count) {
    uint64_t best = 0;
    UNROLLED(k, KEPT) best = kept[k] < ceiling ? max(best, kept[k]) : best;
    for (uint i = first + KEPT * stride; i < count; i += stride) {
        const uint64_t own = rank_of(i);
        best = own < ceiling ? max(best, own) : best;
    }
    return best;
}

uint64_t subgroup_best(uint64_t own) {
    const uvec2 words = unpackUint2x32(own);
    const uint high = subgroupMax(words.y);
    return joined(high, subgroupMax(words.y == high ? words.x : 0));
}
