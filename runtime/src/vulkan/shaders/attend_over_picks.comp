// Every row sees its `picks`, and then its unfinished pool.
#include "common.glsl"
#include "attend.glsl"

shared uint positions[ATTENTION_SPLIT];

uint position_of(uint number) { return positions[number]; }

void main() {
    const uint row = first_row + GROUP.x, end = position.at[0] + row + 1, pool = sparsity.pool;
    const uint number = GROUP.y * ATTENTION_SPLIT + thread(), finished = end / pool;
    const bool is_picked = number / pool < min(finished, sparsity.picks);
    positions[thread()] = (is_picked ? picks.at[row * sparsity.picks + number / pool] : finished) * pool + number % pool;
    attend(row, seen(sparsity, end));
}
