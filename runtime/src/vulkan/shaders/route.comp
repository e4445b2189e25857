// One workgroup sorts the choices, and makes them first if the rows are few.
#include "common.glsl"
#include "routes.glsl"

PARAMETERS {
    Routing routing;
};

#include "routing.glsl"

void main() {
    if (routing.rows <= WARPS) export_rows(routing.values, 0), export_rows(routing.blocks, 0), choose_rows(0);
    sort_choices();
}
