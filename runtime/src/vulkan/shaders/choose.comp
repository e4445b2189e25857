// For more rows than `route` takes.
#include "common.glsl"
#include "routes.glsl"

PARAMETERS {
    Routing routing;
};

#include "routing.glsl"

void main() {
    export_rows(routing.values, GROUP.x * WARPS), export_rows(routing.blocks, GROUP.x * WARPS);
    choose_rows(GROUP.x * WARPS);
}
