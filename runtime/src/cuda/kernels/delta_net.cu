// Gated DeltaNet: in one kernel for a few rows, and step by step for more.
#include "delta_net.cuh"

template <u32 COUNT> struct Count {
    static constexpr u32 CELLS = COUNT;
};

template <typename Run> INLINE void with_width(DeltaNet &net, Run run) {
    specialised<WHOLE_HEAD>(net.width, [&](u32 width) { net.width = width, run(); });
}

// Calls `use` with the cells that each lane needs to hold a head.
template <typename Use> INLINE void with_cells(DeltaNet &net, Use use) {
    with_width(net, [&] { net.width <= 32 ? use(Count<1>{}) : net.width <= 128 ? use(Count<4>{}) : use(Count<8>{}); });
}

// A warp takes one query, key or value head of row `blockIdx.x`.
KERNEL convolve(DeltaNet net, float *prepared) {
    const u32 head = blockIdx.y * WARPS + warp();
    if (head >= net.heads()) return;
    prepared += u64(blockIdx.x) * net.prepared_width();
    with_cells(net, [&](auto count) { net.convolve<count.CELLS>(blockIdx.x, head, prepared + head * net.width); });
    if (head < 2 * net.keys || lane() > 0) return;
    float *own = prepared + net.channels() + head - 2 * net.keys;
    const float2 gates = net.gates(net.raw_gates(blockIdx.x, head - 2 * net.keys));
    own[0] = gates.x, own[net.values] = gates.y;
}

// A warp takes a head.
KERNEL remember(DeltaNet net) {
    const u32 head = blockIdx.x * WARPS + warp();
    if (head < net.heads()) net.remember<8>(head);
}

template <u32 CELLS> INLINE void scan_rows(const DeltaNet &net, u32 head, u32 first, const float *prepared, bool commit, float *out) {
    // A step takes far less time than a load, so this many tokens are on their way.
    constexpr u32 AHEAD = CELLS > 4 ? 1 : 4;
    const u32 width = net.width, key_head = head % net.keys;
    StateRows<SCAN_ROWS, CELLS> state(net, head, first);
    Token<CELLS> ahead[AHEAD], next[AHEAD];
    const auto fetch = [&](u32 from) {
#pragma unroll
        for (u32 k = 0; k < AHEAD; k++) {
            const float *row = prepared + u64(min(from + k, net.rows - 1)) * net.prepared_width(), *gates = row + net.channels() + head;
            next[k] = {raw_cells<CELLS>(row + key_head * width, width), raw_cells<CELLS>(row + (net.keys + key_head) * width, width),
                       row[(2 * net.keys + head) * width + state.own()], gates[0], gates[net.values]};
        }
        keep_loads_above();
    };
    fetch(0);
    const float scale = 1.0f / sqrtf(float(width));
#pragma unroll 1
    for (u32 from = 0; from < net.rows; from += AHEAD) {
#pragma unroll
        for (u32 k = 0; k < AHEAD; k++) ahead[k] = next[k], ahead[k].query.trim(width), ahead[k].key.trim(width);
        fetch(from + AHEAD);
#pragma unroll
        for (u32 k = 0; k < AHEAD; k++) {
            if (from + k >= net.rows) break;
            const float result = state.step(ahead[k]) * scale;
            if (state.speaks()) out[u64(from + k) * padded(net.values * width) + head * width + state.own()] = result;
        }
    }
    if (commit) state.store();
}

// `blockIdx.y` is the value head.
KERNEL scan(DeltaNet net, const float *prepared, u32 commit, float *out) {
    const u32 first = (blockIdx.x * WARPS + warp()) * SCAN_ROWS;
    with_cells(net, [&](auto count) {
        if (first < net.width) scan_rows<count.CELLS>(net, blockIdx.y, first, prepared, commit, out);
    });
}

// A warp takes, in place, `span` values of row `blockIdx.x`: the fewest that are whole heads and whole blocks.
KERNEL gated_norm(DeltaNet net, u32 span, float *values, Block *blocks) {
    const u32 length = net.values * net.width, first = (blockIdx.y * WARPS + warp()) * span;
    if (first >= length) return;
    with_width(net, [&] { net.gated_norm(blockIdx.x, first, span, values + u64(blockIdx.x) * padded(length) + first, values, blocks); });
}

// The parts of a value head's input.
enum Part : u32 { QUERY, KEY, VALUE, PARTS };

struct HeadRows {
    float convolved[WARPS][PARTS][WHOLE_HEAD], results[WARPS][WHOLE_HEAD];
    float2 gates[WARPS];
};

INLINE void whole_head(const DeltaNet &net, HeadRows &rows, float *record, u32 *tickets, float *values, Block *blocks) {
    constexpr u32 CELLS = WHOLE_HEAD / WARP;
    auto &[convolved, results, gates] = rows;
    const u32 head = blockIdx.x, width = net.width;
    const auto head_of = [&](u32 part) { return part * net.keys + (part == VALUE ? head : head % net.keys); };
    StateRows<WHOLE_HEAD / WARPS, CELLS> state(net, head, warp() * (WHOLE_HEAD / WARPS));

    const float4 raw_gates = net.raw_gates(min(lane(), net.rows - 1), head);
    prefetch(net.norm + min(thread(), width - 1));
    keep_loads_above();
#pragma unroll 1
    for (u32 task = warp(); task < PARTS * net.rows; task += WARPS) {
        net.convolve<CELLS>(task / PARTS, head_of(task % PARTS), convolved[task / PARTS][task % PARTS]);
    }
    // The last warp has the least to convolve.
    if (warp() == WARPS - 1 && lane() < net.rows) gates[lane()] = net.gates(raw_gates);
    __syncthreads();

    const float scale = 1.0f / sqrtf(float(width));
#pragma unroll 1
    for (u32 row = 0; row < net.rows; row++) {
        const Token<CELLS> token = {lane_cells<CELLS>(convolved[row][QUERY], width), lane_cells<CELLS>(convolved[row][KEY], width),
                                    convolved[row][VALUE][state.own()], gates[row].x, gates[row].y};
        const float result = state.step(token) * scale;
        if (state.speaks()) results[row][state.own()] = result;
    }
    __syncthreads();
    if (!record) state.store();
    if (warp() < net.rows) net.gated_norm(warp(), head * width, width, results[warp()], values, blocks);

    const u32 part = WARPS - 1 - warp();
    if (record) {
        const auto load = [&](u32 i) { return net.projected[i]; };
        const u32 share = (net.rows * net.projected_width() + gridDim.x - 1) / gridDim.x;
        const u32 end = min((head + 1) * share, net.rows * net.projected_width());
        in_batches<16, THREADS>(head * share + threadIdx.x, end, load, [&](float value, u32 i) { record[i] = value; });
    } else if (part < PARTS) {
        // Several blocks read a query's or a key's history, so the last of them moves it on.
        const bool moves = part == VALUE || lane() == 0 && is_last(tickets + head_of(part), net.values / net.keys);
        if (__shfl_sync(ALL_LANES, moves, 0)) net.remember<CELLS>(head_of(part));
    }
}

// All of the kernels above, for no more rows than a block has warps, and heads of whole blocks. A block
// takes a value head. With a `record`, the projected rows are kept there and nothing else is changed.
ROOMY_KERNEL delta_net(DeltaNet net, float *record, u32 *tickets, float *values, Block *blocks) {
    __shared__ HeadRows rows;
    with_width(net, [&] { whole_head(net, rows, record, tickets, values, blocks); });
}
