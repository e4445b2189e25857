// A workgroup norms a row.
#include "common.glsl"
#include "norm.glsl"

PARAMETERS {
    Norm norm;
    Floats residual;
};

void main() { norm_row(norm, after(residual, GROUP.x * norm.width), GROUP.x); }
