// Gated DeltaNet. The layouts of projected and prepared rows are the `kernels` crate's.
#include "math.cuh"

struct Heads {
    u32 keys, values, width;

    INLINE u32 channels() const { return (2 * keys + values) * width; }
    INLINE u32 prepared_width() const { return channels() + 2 * values; }
    INLINE u32 projected_width() const { return prepared_width() + values * width; }
};

// Moves one channel of `rows` rows into the history, pushing out the oldest.
INLINE void remember_channel(const float *projected, u32 projected_width, u32 rows, u32 channels, u32 past,
                             float *history) {
#pragma unroll 1
    for (u32 slot = 0; slot < past; slot++) {
        const u32 source = slot + rows;
        history[slot * channels] =
            source < past ? history[source * channels] : projected[u64(source - past) * projected_width];
    }
}

// A warp takes one query, key or value head of row `blockIdx.x`. Only a lone row can also be
// `remembered` here: no other reads the history. `lookahead` is null but in a preview.
KERNEL convolve(const float *projected, float *history, u32 key_heads, u32 value_heads, u32 width, u32 taps,
                const float *convolution, const float *lookahead, const float *rates, u32 rates_are_logarithms,
                const float *step_biases, float epsilon, u32 remembered, float *prepared) {
    const Heads heads = {key_heads, value_heads, width};
    const u32 row = blockIdx.x, head = blockIdx.y * WARPS + warp(), past = taps - 1;
    if (head >= 2 * key_heads + value_heads) return;
    prepared += u64(row) * heads.prepared_width();
    const u32 first = head * width + lane(), end = (head + 1) * width;

    float squares = 0;
    for (u32 channel = first; channel < end; channel += WARP) {
        float sum = 0;
#pragma unroll 4
        for (u32 tap = 0; tap < taps; tap++) {
            const float *inputs = row + tap >= past ? projected + u64(row + tap - past) * heads.projected_width()
                                                    : history + (row + tap) * heads.channels();
            sum = fmaf(convolution[channel * taps + tap], inputs[channel], sum);
        }
#pragma unroll 1
        for (u32 tap = 0; lookahead && tap < min(past, gridDim.x - 1 - row); tap++) {
            sum = fmaf(lookahead[channel * past + tap], projected[u64(row + 1 + tap) * heads.projected_width() + channel], sum);
        }
        const float value = prepared[channel] = silu(sum);
        squares = fmaf(value, value, squares);
        if (remembered) remember_channel(projected + channel, 0, 1, heads.channels(), past, history + channel);
    }
    if (head < 2 * key_heads) {
        const float scale = 1.0f / sqrtf(warp_sum(squares) + epsilon);
        for (u32 channel = first; channel < end; channel += WARP) prepared[channel] *= scale;
    } else if (lane() == 0) {
        const u32 own = head - 2 * key_heads;
        const float *raw = projected + u64(row + 1) * heads.projected_width() - 2 * value_heads;
        const float rate = rates_are_logarithms ? -exponential(rates[own]) : rates[own];
        prepared[heads.channels() + own] = exponential(rate * softplus(raw[own] + step_biases[own]));
        prepared[heads.channels() + value_heads + own] = sigmoid(raw[value_heads + own]);
    }
}

// A thread takes a channel.
KERNEL remember(const float *projected, u32 projected_width, u32 rows, u32 channels, u32 past, float *history) {
    const u32 channel = blockIdx.x * THREADS + threadIdx.x;
    if (channel < channels) remember_channel(projected + channel, projected_width, rows, channels, past, history + channel);
}

// The rows of a head's state that a warp takes. They share each token's query and key.
constexpr u32 SCAN_ROWS = 4;

// Rows from `first` of `head`'s state stay in a warp's registers for the whole pass.
template <u32 CELLS>
INLINE void scan_rows(Heads heads, u32 head, u32 first, const float *prepared, u32 tokens, float *state, bool commit,
                      float *out) {
    constexpr u32 LANES = WARP / SCAN_ROWS;
    const u32 width = heads.width, key_head = head % heads.keys;
    // Rows beyond the head repeat its last. Each row's scalars are worked out by `LANES` lanes.
    const auto index = [&](u32 row) { return head * width + min(first + row, width - 1); };
    const u32 own = index(lane() / LANES);
    const auto load = [&](const float *source, float(&target)[CELLS]) {
#pragma unroll
        for (u32 c = 0; c < CELLS; c++) target[c] = c * WARP + lane() < width ? source[c * WARP + lane()] : 0.0f;
    };
    struct Token {
        float query[CELLS], key[CELLS], value, decay, strength;
    };
    const auto read = [&](u32 number) {
        const float *row = prepared + u64(number) * heads.prepared_width(), *gates = row + heads.channels() + head;
        Token token;
        load(row + key_head * width, token.query);
        load(row + (heads.keys + key_head) * width, token.key);
        token.value = row[2 * heads.keys * width + own], token.decay = gates[0], token.strength = gates[heads.values];
        return token;
    };
    float cells[SCAN_ROWS][CELLS];
    const auto dot = [&](const float(&other)[CELLS]) {
        float sums[SCAN_ROWS] = {};
#pragma unroll
        for (u32 i = 0; i < SCAN_ROWS * CELLS; i++) {
            sums[i / CELLS] = fmaf(cells[i / CELLS][i % CELLS], other[i % CELLS], sums[i / CELLS]);
        }
        return warp_sums(sums);
    };

#pragma unroll
    for (u32 row = 0; row < SCAN_ROWS; row++) load(state + index(row) * width, cells[row]);
    const float scale = 1.0f / sqrtf(float(width));
    Token next = read(0);
#pragma unroll 1
    for (u32 number = 0; number < tokens; number++) {
        const Token token = next;
        if (number + 1 < tokens) next = read(number + 1);
        const float own_correction = token.strength * (token.value - token.decay * dot(token.key));
#pragma unroll
        for (u32 row = 0; row < SCAN_ROWS; row++) {
            const float correction = __shfl_sync(ALL_LANES, own_correction, row * LANES);
#pragma unroll
            for (u32 c = 0; c < CELLS; c++) cells[row][c] = fmaf(correction, token.key[c], cells[row][c] * token.decay);
        }
        const float result = dot(token.query) * scale;
        if (lane() % LANES == 0) out[u64(number) * padded(heads.values * width) + own] = result;
    }
#pragma unroll
    for (u32 i = 0; i < SCAN_ROWS * CELLS; i++) {
        const u32 row = i / CELLS, column = i % CELLS * WARP + lane();
        if (commit && column < width) state[index(row) * width + column] = cells[row][i % CELLS];
    }
}

// `blockIdx.y` is the value head.
KERNEL scan(const float *prepared, u32 rows, u32 key_heads, u32 value_heads, u32 width, float *state, u32 commit,
            float *out) {
    const Heads heads = {key_heads, value_heads, width};
    const u32 first = (blockIdx.x * WARPS + warp()) * SCAN_ROWS;
    if (first >= width) return;
    if (width <= 32) return scan_rows<1>(heads, blockIdx.y, first, prepared, rows, state, commit, out);
    if (width <= 128) return scan_rows<4>(heads, blockIdx.y, first, prepared, rows, state, commit, out);
    scan_rows<8>(heads, blockIdx.y, first, prepared, rows, state, commit, out);
}

// A block norms and gates, in place, `span` values of row `blockIdx.x`: the fewest that are both
// whole heads and whole blocks, and so at most 32 heads.
KERNEL gated_norm(const float *gates, u32 projected_width, u32 heads, u32 width, u32 span, const float *weight,
                  float epsilon, float *values, Block *blocks) {
    __shared__ float scales[32];
    const u32 length = heads * width, first = blockIdx.y * span;
    const u64 row = u64(blockIdx.x) * padded(length);
    for (u32 head = warp(); head * width < min(span, length - first); head += WARPS) {
        const float scale = rms_scale(values + row + first + head * width, width, epsilon);
        if (lane() == 0) scales[head] = scale;
    }
    __syncthreads();
    for (u32 i = threadIdx.x; i < min(span, padded(length) - first); i += THREADS) {
        float value = 0;
        if (first + i < length) {
            const float gate = gates[u64(blockIdx.x) * projected_width + first + i];
            value = values[row + first + i] * scales[i / width] * weight[i % width] * silu(gate);
        }
        store_activation(value, row + first + i, values, blocks);
    }
}
