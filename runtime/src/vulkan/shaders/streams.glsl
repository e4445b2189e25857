// Several residual streams.
#include "activations.glsl"

// Rows of `count` streams, with the last step's result, which they have yet to take. If there are no
// `values`, that `update` is the one stream.
struct Streams {
    Floats values, update, gains;
    uint count, width;
};
