// Sparse attention: the indexer's keys, scores and picks, and attention over those.
#include "attention.cuh"
#include "ring.cuh"
#include "rope.cuh"
#include "scan.cuh"

// A block takes one of the pools that the pass finishes. `angles` has those of each one's first position.
KERNEL pool_keys(Ring raw, u32 pool, const float *norm, float epsilon, const float *angles, u32 rotated, u32 adjacent_pairs,
                 u8 *index, u32 format) {
    __shared__ float mean[MAX_ATTENTION_HEAD];
    const u32 first_position = *raw.position, number = first_position / pool + blockIdx.x, width = raw.width;
    if ((number + 1) * pool > first_position + raw.rows) return;
#pragma unroll 1
    for (u32 i = thread(); i < width; i += THREADS) {
        float sum = 0;
        in_batches<4, 1>(0, pool, [&](u32 k) { return raw.at(first_position, number * pool + k)[i]; }, [&](float value, u32) { sum += value; });
        mean[i] = sum * (1.0f / float(pool));
    }
    __syncthreads();
    const float scale = rms_scale<4>(mean, width, epsilon);
    const auto normed = [&](u32 i) { return mean[i] * scale * norm[i]; };
#pragma unroll 1
    for (u32 i = thread(); i < width; i += THREADS) {
        float value = normed(i);
        if (i < rotated) {
            const Pairing pairing(i, rotated, adjacent_pairs);
            const float *angle = angles + blockIdx.x * rotated + 2 * pairing.pair;
            value = pairing.turn(value, normed(pairing.partner), {angle[0], angle[1]});
        }
        store_cached(format, index + u64(number) * head_bytes(format, width), i, value);
    }
}

// A warp takes a few pools at a time, and a few heads, so that it ends with one product in each lane.
template <u32 FORMAT> INLINE void score(const float *queries, u32 heads, u32 width, const u8 *index, u32 pools, float *scores) {
    constexpr u32 POOLS = SCORED_POOLS / WARPS, HEADS = WARP / POOLS;
    const u32 first = blockIdx.x * SCORED_POOLS + warp() * POOLS;
    if (first >= pools) return;
    float sum = 0;
#pragma unroll 1
    for (u32 head = 0; head < heads; head += HEADS) {
        float dots[WARP] = {};
        const auto load = [&](u32 run) {
            const u32 i = min(run * WARP + lane(), width - 1);
            Cells<POOLS + HEADS> own;
#pragma unroll
            for (u32 k = 0; k < POOLS; k++) own.at[k] = load_cached<FORMAT>(index + u64(min(first + k, pools - 1)) * head_bytes(FORMAT, width), i);
#pragma unroll
            for (u32 k = 0; k < HEADS; k++) own.at[POOLS + k] = queries[min(head + k, heads - 1) * width + i];
            return own;
        };
        in_batches<4, 1>(0, padded(width) / WARP, load, [&](const Cells<POOLS + HEADS> &own, u32 run) {
            if (run * WARP + lane() >= width) return;
#pragma unroll
            for (u32 cell = 0; cell < WARP; cell++) dots[cell] = fmaf(own.at[POOLS + cell % HEADS], own.at[cell / HEADS], dots[cell]);
        });
        const float dot = warp_sums(dots);
#pragma unroll
        for (u32 k = 0; k < HEADS; k++) {
            const float term = __shfl_sync(ALL_LANES, dot, lane() / HEADS * HEADS + k);
            sum += head + k < heads && term > 0 ? term : 0.0f;
        }
    }
    if (lane() % HEADS == 0 && first + lane() / HEADS < pools) scores[first + lane() / HEADS] = sum;
}

// The grid is runs of pools, by rows from `first_row`. Each has `stride` scores to itself.
KERNEL score_pools(const float *queries, u32 heads, u32 width, const u32 *position, u32 first_row, u32 pool, const u8 *index,
                   u32 format, float *scores, u32 stride) {
    const u32 row = first_row + blockIdx.y, pools = (*position + row + 1) / pool;
    queries += u64(row) * heads * width, scores += u64(blockIdx.y) * stride;
    format == F32 ? score<F32>(queries, heads, width, index, pools, scores) : score<F16>(queries, heads, width, index, pools, scores);
}

// A block lists one row's best pools in order. No score is negative, so they are ordered as their bits
// are, and the least that is picked is found a byte at a time. Of equal pools, the earlier wins.
KERNEL pick_pools(const u32 *scores, u32 stride, const u32 *position, u32 first_row, Sparsity sparsity, u32 *picks) {
    static_assert(THREADS == 256);
    __shared__ u32 counts[THREADS], found[2];
    const u32 row = first_row + blockIdx.x, pools = (*position + row + 1) / sparsity.pool;
    if (pools == 0) return;
    scores += u64(blockIdx.x) * stride, picks += u64(row) * sparsity.picks;
    const auto load = [&](u32 i) { return scores[i]; };
    u32 least = 0, wanted = min(pools, sparsity.picks);
#pragma unroll 1
    for (int shift = 24; shift >= 0; shift -= 8) {
        counts[thread()] = 0;
        __syncthreads();
        in_batches<16, THREADS>(thread(), pools, load, [&](u32 score, u32) {
            if ((score ^ least) >> shift < THREADS) atomicAdd(&counts[score >> shift & 255], 1);
        });
        __syncthreads();
        const u32 byte = 255 - thread(), own = counts[byte];
        u64 total = 0;
        const u32 above = sum_before(own, total);
        if (above < wanted && wanted <= above + own) found[0] = least | byte << shift, found[1] = wanted - above;
        __syncthreads();
        least = found[0], wanted = found[1];
    }

    // A thread takes a run of pools. Those above the least count in the high word, and ties in the low.
    const u32 run = (pools + THREADS - 1) / THREADS, first = thread() * run, end = min(first + run, pools);
    const auto weight = [&](u32 score) { return u64(score > least) << 32 | (score == least); };
    u64 own = 0, total = 0;
    in_batches<16, 1>(first, end, load, [&](u32 score, u32) { own += weight(score); });
    u64 before = sum_before(own, total);
    in_batches<16, 1>(first, end, load, [&](u32 score, u32 pool) {
        if (score > least || score == least && u32(before) < wanted) picks[u32(before >> 32) + min(u32(before), wanted)] = pool;
        before += weight(score);
    });
}

// Positions that lie anywhere.
struct Picked {
    template <u32 FORMAT> static constexpr u32 BATCH = 16;
    const u8 *keys;
    u32 entry_bytes;
    const u32 *positions;

    INLINE const u8 *key(u32 number) const { return keys + u64(positions[number]) * entry_bytes; }
    INLINE const u8 *value(u32 number) const { return key(number) + entry_bytes / 2; }
};

// Every row sees its `picks`, and then its unfinished pool.
KERNEL attend_over_picks(ATTEND_PARAMETERS) {
    static_assert(THREADS == ATTENTION_SPLIT);
    __shared__ u32 positions[ATTENTION_SPLIT];
    const u32 row = first_row + blockIdx.x, pool = sparsity.pool;
    const auto seen = [&](u32 first) { return sparsity.seen(first + row + 1); };
    const auto locate = [&](u32 first, const u8 *keys, u32 bytes) {
        const u32 number = blockIdx.y * ATTENTION_SPLIT + thread(), finished = (first + row + 1) / pool;
        const bool is_picked = number / pool < min(finished, sparsity.picks);
        positions[thread()] = (is_picked ? picks[u64(row) * sparsity.picks + number / pool] : finished) * pool + number % pool;
        return Picked{keys, bytes, positions};
    };
    attend_split(queries, query_heads, kv_heads, width, score_scale, position, row, cache, format, partials, seen, locate);
}
