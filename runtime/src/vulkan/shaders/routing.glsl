// Choosing each row's experts, and sorting the choices by who computes them. The including shader has
// `routing` among its parameters, whose types are in `routes.glsl`.
const uint KEPT = 8;

#include "best.glsl"
#include "scan.glsl"

// Who computes an expert, in the order of the sorted lists.
const uint MISSED = 0, CACHED = 1, STAGED = 2, KINDS = 3;

uint first_score;

uint64_t rank_of(uint expert) { return rank(routing.scores.at[first_score + expert], expert); }

// A subgroup picks a row's best experts, best first, and weighs them by a softmax over those.
void choose_rows(uint first_row) {
    const uint own = gl_SubgroupInvocationID, stride = gl_SubgroupSize, used = routing.used;
    for (uint row = first_row + gl_SubgroupID; row < min(first_row + WARPS, routing.rows); row += gl_NumSubgroups) {
        first_score = row * routing.score_width;
        keep_ranks(own, stride, routing.experts);
        uint64_t best = ~0ul;
        float top = 0, total = 0;
        // A thread has every `stride`-th place, and the last such stays in its registers.
        Choice last = Choice(0, 0.0);
        for (uint place = 0; place < used; place++) {
            best = subgroup_best(best_below(best, own, stride, routing.experts));
            if (place == 0) top = score_of(best);
            const float weight = exponential(score_of(best) - top);
            total += weight;
            if (place % stride == own) {
                if (place >= stride) routing.choices.at[row * used + place - stride] = last;
                last = Choice(number_of(best), weight);
            }
        }
        for (uint place = own; place < used; place += stride) {
            Choice choice = last;
            if (place + stride < used) choice = routing.choices.at[row * used + place];
            routing.choices.at[row * used + place] = Choice(choice.expert, divide(choice.weight, total));
        }
    }
}

void export_rows(Export form, uint first_row) {
    const uint cells = uint(form.cells), end = min(first_row + WARPS, routing.rows) * cells;
    for (uint i = first_row * cells + thread(); i < end; i += THREADS) form.target.at[i] = form.source.at[i];
}

// How many chose each expert, and then where the next of those goes.
shared uint tally[MAX_EXPERTS];
const uint PLACED = SIGN;

// One workgroup sorts the choices by kind and expert.
void sort_choices() {
    const uint experts = routing.experts, choices = routing.rows * routing.used;
    const uint64_t first_slot = routing.slots.at[min(thread(), experts - 1)];
    for (uint expert = thread(); expert < experts; expert += THREADS) tally[expert] = 0;
    memoryBarrierBuffer();
    barrier();
    const uint first_chosen = routing.choices.at[min(thread(), choices - 1)].expert;
    for (uint i = thread(); i < choices; i += THREADS) atomicAdd(tally[i < THREADS ? first_chosen : routing.choices.at[i].expert], 1);
    barrier();

    // As in `Bounds`: groups, choices and tiles.
    uvec3 total = uvec3(0);
    uint misses = 0;
    for (uint kind = MISSED; kind < KINDS; kind++) {
        const uint first_group = total.x;
        for (uint first = 0; first < experts; first += THREADS) {
            const uint expert = first + thread(), chosen = expert < experts ? tally[expert] : PLACED;
            const uint64_t slot = first > 0 && expert < experts ? routing.slots.at[expert] : first_slot;
            const uint own_kind = slot != 0 ? CACHED : chosen >= routing.staged_from ? STAGED : MISSED;
            const bool is_listed = chosen < PLACED && own_kind == kind && (chosen > 0 || kind == STAGED);
            const uint tiles = kind == MISSED ? 0 : parts(chosen, TILE_TOKENS);
            const uvec3 start = sum_before(is_listed ? uvec3(1, chosen, tiles) : uvec3(0), total);
            if (is_listed) {
                // A group has the size of the bounds that it follows: its expert, its first choice and their count.
                routing.verdict.at[KINDS + start.x] = Bounds(expert, start.y, chosen);
                tally[expert] = PLACED | start.y;
                const uint64_t address = slot != 0 ? slot : routing.staging + uint64_t(start.x - first_group) * routing.slot_bytes;
                for (uint tile = 0; tile < tiles; tile++) {
                    routing.tiles.at[start.z + tile] = Tile(address, start.y + tile * TILE_TOKENS, min(TILE_TOKENS, chosen - tile * TILE_TOKENS));
                }
            }
        }
        if (kind == MISSED) misses = total.y;
        if (thread() == 0) routing.bounds.at[kind] = routing.verdict.at[kind] = Bounds(total.x, total.y, total.z);
    }
    barrier();

    // The order within a group varies from run to run, but no result depends on it.
    for (uint i = thread(); i < choices; i += THREADS) {
        const uint place = atomicAdd(tally[i < THREADS ? first_chosen : routing.choices.at[i].expert], 1) & ~PLACED, row = i / routing.used;
        routing.places.at[i] = place, routing.members.at[place] = row;
        if (place < misses) routing.missed_members.at[place] = row;
    }
}
