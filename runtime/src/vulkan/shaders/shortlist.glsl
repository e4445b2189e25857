// The best few tokens, as the sampler finds them.
#include "best.glsl"

// Places take the two rows in turn, so one barrier is enough for each.
shared uint64_t of_subgroup[2][QUADS];

// Writes the `wanted` highest of `count` ranks from `first`, best first, and zeros if there are too few.
void keep_best(uint count, uint wanted, Longs list, uint first) {
    keep_ranks(thread(), THREADS, count);
    uint64_t own = ~0ul, top = own;
    for (uint place = 0; place < wanted; place++) {
        // Only the thread whose best was just taken has to look again.
        if (own == top) own = best_below(top, thread(), THREADS, count);
        top = subgroup_best(own);
        if (gl_SubgroupInvocationID == 0) of_subgroup[place % 2][gl_SubgroupID] = top;
        barrier();
        for (uint other = 0; other < gl_NumSubgroups; other++) top = max(top, of_subgroup[place % 2][other]);
        if (thread() == 0) list.at[first + place] = top;
    }
}
