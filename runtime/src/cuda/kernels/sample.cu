// The penalties, the mask and the best few tokens of a row of logits, as the sampler finds them.
#include "ranks.cuh"

// A bit for each token follows, set if it is barred, and then the uses.
struct Rules {
    u32 used_tokens;
    float frequency_penalty, presence_penalty, repeat_penalty;
};

// With this bit set in its token, an entry has the bits of a float to add in place of a count.
constexpr u32 BOOSTED = 0x80000000;

struct Use {
    u32 token, count;
};

KERNEL penalize(const Rules *rules, const Use *uses, float *logits) {
    const auto [used_tokens, frequency_penalty, presence_penalty, repeat_penalty] = *rules;
#pragma unroll 1
    for (u32 i = blockIdx.x * THREADS + threadIdx.x; i < used_tokens; i += gridDim.x * THREADS) {
        const Use use = uses[i];
        if (use.token & BOOSTED) {
            logits[use.token & ~BOOSTED] += __uint_as_float(use.count);
            continue;
        }
        const float logit = logits[use.token] - frequency_penalty * float(use.count) - presence_penalty;
        logits[use.token] = logit < 0.0f ? logit * repeat_penalty : logit / repeat_penalty;
    }
}

// Writes the `length` highest of `count` ranks, best first, and zeros if there are too few.
template <u32 KEPT, typename RankOf> INLINE void keep_best(u32 count, RankOf rank_of, u32 length, u64 *out) {
    // Places take the two rows in turn, so one barrier is enough for each.
    __shared__ u64 of_warp[2][WARPS];
    const Ranks<KEPT, THREADS, RankOf> ranks(threadIdx.x, count, rank_of);
    u64 own = ~0ull, top = own;
#pragma unroll 1
    for (u32 place = 0; place < length; place++) {
        // Only the thread whose best was just taken has to look again.
        if (own == top) own = ranks.best_below(top);
        top = warp_max(own);
        if (lane() == 0) of_warp[place % 2][warp()] = top;
        __syncthreads();
#pragma unroll
        for (u32 other = 0; other < WARPS; other++) top = max(top, of_warp[place % 2][other]);
        if (threadIdx.x == 0) out[place] = top;
    }
}

// A block takes a span of the vocabulary. A logit that is not finite comes first, as a NaN.
KERNEL shortlist_spans(const float *logits, u32 vocabulary, const u32 *barred, u32 length, u64 *ranks) {
    const u32 first = blockIdx.x * SHORTLIST_SPAN;
    const auto rank_of = [&](u32 i) -> u64 {
        const u32 token = first + i, bits = __float_as_uint(logits[token]);
        const u64 own = rank(logits[token], token) & u64(barred[token / 32] >> token % 32 & 1) - 1;
        return own | (0xffffffffull << 32 | rank(0, token)) & -u64((bits & 0x7f800000) == 0x7f800000);
    };
    keep_best<SHORTLIST_SPAN / THREADS>(min(SHORTLIST_SPAN, vocabulary - first), rank_of, length, ranks + blockIdx.x * length);
}

// One block joins the spans' lists.
KERNEL shortlist(const u64 *ranks, u32 count, u32 length, u64 *out) {
    keep_best<32>(count, [&](u32 i) { return ranks[i]; }, length, out);
}
