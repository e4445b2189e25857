// A warp takes a head.
#include "common.glsl"
#include "delta_net.glsl"

PARAMETERS {
    DeltaNet net;
};

void main() {
    if (GROUP.x * WARPS + warp() < heads(net)) remember(net, GROUP.x * WARPS + warp());
}
