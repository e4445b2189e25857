// Keeps a pass's last rows, in place of the oldest. `GROUP.x` counts back from its end.
#include "common.glsl"
#include "ring.glsl"

PARAMETERS {
    Ring ring;
};

void main() {
    const uint i = GROUP.y * THREADS + thread(), row = ring.rows - 1 - GROUP.x;
    if (i < ring.width) ring.kept.at[(ring.position.at[0] + row) % ring.length_ * ring.width + i] = ring.fresh.at[row * ring.stride + i];
}
