// A workgroup takes a span of the vocabulary. A logit that is not finite comes first, as a NaN.
#include "common.glsl"

const uint KEPT = SHORTLIST_SPAN / THREADS;

#include "shortlist.glsl"

PARAMETERS {
    Floats logits;
    uint vocabulary;
    Words barred;
    uint length_;
    Longs ranks;
};

uint64_t rank_of(uint i) {
    const uint token = GROUP.x * SHORTLIST_SPAN + i, is_barred = barred.at[token / 32] >> token % 32 & 1;
    const float logit = logits.at[token];
    const bool is_finite = (floatBitsToUint(logit) & ~SIGN) < 255 * ONE;
    return !is_finite ? joined(~0u, uint(rank(0.0, token))) : is_barred != 0 ? 0 : rank(logit, token);
}

void main() { keep_best(min(SHORTLIST_SPAN, vocabulary - GROUP.x * SHORTLIST_SPAN), length_, ranks, GROUP.x * length_); }
