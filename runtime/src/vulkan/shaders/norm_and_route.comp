// The norm, the router's product and `route`, for a few rows. A warp takes a row of the `router`, or after
// those the shared expert's `gate`, and the last workgroup to finish sorts. Every workgroup norms row
// `GROUP.y` for itself. Both matrices are floats.
#include "common.glsl"
#include "matrix.glsl"
#include "norm.glsl"
#include "routes.glsl"

PARAMETERS {
    Norm norm;
    Floats residual;
    Matrix router, gate;
    Routing routing;
    Words ticket;
};

#include "routing.glsl"

shared bool sorts;

void main() {
    const uint score = GROUP.x * WARPS + warp(), width = norm.width;
    const Matrix matrix = score >= router.rows && gate.rows > 0 ? gate : router;
    const uint64_t weights = float_row(matrix, min(score, matrix.rows - 1));
    Floats row = after(residual, GROUP.y * width);
    const float scale = rms_scale(row, width, norm.epsilon);
    float sum = 0;
    for (uint first = lane(); first < width; first += LOADS * WARP) {
        vec3 own[LOADS];
        UNROLLED(k, LOADS) {
            const uint i = min(first + k * WARP, width - 1);
            own[k] = vec3(float_at(matrix.format, weights, i), row.at[i], norm.weight.at[i]);
        }
        UNROLLED(k, LOADS) sum = first + k * WARP < width ? fma(own[k].x, own[k].y * scale * own[k].z, sum) : sum;
    }
    sum = warp_sum(sum);
    if (lane() == 0 && score < routing.score_width) routing.scores.at[GROUP.y * routing.score_width + score] = sum;
    memoryBarrierBuffer();
    barrier();
    if (thread() == 0) sorts = is_last(ticket, 0, gl_NumWorkGroups.x * gl_NumWorkGroups.y);
    barrier();

    // Only later shaders and the host read the normed row, so the sort need not wait for it.
    Norm target = norm;
    for (uint copy = 0; copy < 2 && GROUP.x == 0; copy++) {
        store_normed(target, row, scale, GROUP.y);
        target.values = Floats(routing.values.cells > 0 ? uint64_t(routing.values.target) : 0);
        target.blocks = Blocks(routing.blocks.cells > 0 ? uint64_t(routing.blocks.target) : 0);
    }
    if (sorts) {
        memoryBarrierBuffer();
        choose_rows(0);
        sort_choices();
    }
}
