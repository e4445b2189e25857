// The steps of Gated DeltaNet. The layouts of projected and prepared rows are the `kernels` crate's.
#include "activations.glsl"

// It stands in for the `width` of a `DeltaNet`.
layout(constant_id = 3) const uint WIDTH = 128;
const uint RUNS = (WIDTH + WARP - 1) / WARP;

// A layer's sizes, weights and memory. `lookahead` is null but in a masked block.
struct DeltaNet {
    Floats projected, state, history, convolution, lookahead, rates, step_biases, norm;
    uint rows, keys, values, width, taps, rates_are_logarithms_and_sigmoid_gate;
    float key_epsilon, norm_epsilon;
};

uint heads(DeltaNet net) { return 2 * net.keys + net.values; }
uint channels(DeltaNet net) { return heads(net) * WIDTH; }
uint prepared_width(DeltaNet net) { return channels(net) + 2 * net.values; }
uint projected_width(DeltaNet net) { return prepared_width(net) + net.values * WIDTH; }
Floats row_of(DeltaNet net, uint number) { return after(net.projected, number * projected_width(net)); }

// The `slot`-th oldest inputs of the convolution: the history's, and then the pass's.
Floats inputs_of(DeltaNet net, uint slot) {
    Floats kept = after(net.history, slot * channels(net)), fresh = row_of(net, slot + 1 - net.taps);
    return slot < net.taps - 1 ? kept : fresh;
}

// A lane's share of a head: every 32nd channel.
float convolved[RUNS];

// A warp convolves one query, key or value head of a row, and norms it unless it is a value. The whole
// workgroup calls it.
void convolve(DeltaNet net, uint number, uint head, bool wanted) {
    const uint past = net.taps - 1, ahead = GIVEN(net.lookahead) ? min(past, net.rows - 1 - number) : 0, taps = wanted ? net.taps + ahead : 0;
    float total = 0;
    UNROLLED(run, RUNS) convolved[run] = 0;
    for (uint first = 0; first < taps; first += 4) {
        vec2 own[4][RUNS];
        UNROLLED(k, 4) {
            const uint tap = min(first + k, taps - 1), stride = tap < net.taps ? net.taps : past;
            Floats causal = after(net.convolution, tap), further = after(net.lookahead, tap - net.taps);
            Floats weights = tap < net.taps ? causal : further, inputs = inputs_of(net, number + tap);
            Floats own_inputs = after(inputs, head * WIDTH + lane());
            UNROLLED(run, RUNS) {
                const uint channel = head * WIDTH + min(run * WARP + lane(), WIDTH - 1);
                own[k][run] = vec2(weights.at[channel * stride], run < WIDTH / WARP ? own_inputs.at[run * WARP] : inputs.at[channel]);
            }
        }
        UNROLLED(k, 4) UNROLLED(run, RUNS) convolved[run] = first + k < taps ? fma(own[k][run].x, own[k][run].y, convolved[run]) : convolved[run];
    }
    UNROLLED(run, RUNS) convolved[run] = run * WARP + lane() < WIDTH ? silu(convolved[run]) : 0.0, total = fma(convolved[run], convolved[run], total);
    const float scale = inverse_root(warp_sum(total) + net.key_epsilon);
    if (head < 2 * net.keys) UNROLLED(run, RUNS) convolved[run] *= scale;
}

// A value head's decay and strength in a row.
vec2 gates_of(DeltaNet net, uint number, uint head) {
    Floats raw = after(row_of(net, number), projected_width(net) - 2 * net.values + head);
    const float rate = net.rates.at[head], biased = raw.at[0] + net.step_biases.at[head], strength = raw.at[net.values];
    const bool is_logarithm = (net.rates_are_logarithms_and_sigmoid_gate & 1) != 0;
    return vec2(exponential((is_logarithm ? -exponential(rate) : rate) * softplus(biased)), sigmoid(strength));
}

// A warp moves the pass's inputs of one head into the history, pushing out the oldest.
void remember(DeltaNet net, uint head) {
    for (uint first = 0; first < net.taps - 1; first += 3) {
        float own[3][RUNS];
        UNROLLED(k, 3) UNROLLED(run, RUNS) {
            own[k][run] = inputs_of(net, min(first + k, net.taps - 2) + net.rows).at[head * WIDTH + min(run * WARP + lane(), WIDTH - 1)];
        }
        UNROLLED(k, 3) UNROLLED(run, RUNS) if (first + k < net.taps - 1 && run * WARP + lane() < WIDTH) {
            net.history.at[(first + k) * channels(net) + head * WIDTH + run * WARP + lane()] = own[k][run];
        }
    }
}

// Value `i` of a row's result, from what it is after the norm's factor.
float gated(DeltaNet net, uint number, uint i, float normed) {
    const float gate = row_of(net, number).at[channels(net) + i];
    return normed * net.norm.at[i % WIDTH] * divide(net.rates_are_logarithms_and_sigmoid_gate >> 16 != 0 ? 1.0 : gate, 1.0 + exponential(-gate));
}
