// The RMS norm of the residual stream.
#include "activations.glsl"

struct Norm {
    Floats weight, values;
    Blocks blocks;
    uint width;
    float epsilon;
};

// Stores the values of `source`, times their `scale` and their weights, as this `row`.
void store_normed(Norm norm, Floats source, float scale, uint row) {
    for (uint first = quad() * WARP; first < norm.width; first += QUADS * WARP) {
        Eight own = matrixCompMult(eight(source, first, norm.width) * scale, eight(norm.weight, first, norm.width));
        UNROLLED(side, 2) own[side] = within(own[side], first + places(side), norm.width);
        store_block(own, row * padded(norm.width) + first, norm.values, norm.blocks);
    }
}

void norm_row(Norm norm, Floats source, uint row) { store_normed(norm, source, rms_scale(source, norm.width, norm.epsilon), row); }
