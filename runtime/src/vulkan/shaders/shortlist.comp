// One workgroup joins the spans' lists.
#include "common.glsl"

const uint KEPT = 16;

#include "shortlist.glsl"

PARAMETERS {
    Longs ranks;
    uint count, length_;
    Longs out_;
};

uint64_t rank_of(uint i) { return ranks.at[i]; }

void main() { keep_best(count, length_, out_, 0); }
