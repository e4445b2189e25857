// What a run of weights and a block of activations add to a sum.
#extension GL_EXT_integer_dot_product : require

#include "activations.glsl"
#include "unpack.glsl"

int dot_bytes(uvec4 a, uvec4 b) {
    return dotPacked4x8EXT(int(a.x), int(b.x)) + dotPacked4x8EXT(int(a.y), int(b.y)) + dotPacked4x8EXT(int(a.z), int(b.z)) + dotPacked4x8EXT(int(a.w), int(b.w));
}

ivec2 shorts_of(uint word) { return ivec2(word) << ivec2(16, 0) >> 16; }
bool has_second_term(uint format) { return has_minimum(format) || has_half_minima(format); }

// Two pairs of factors, from the integer dots of the two `halves`. Only formats with minima have the second.
vec4 terms_of(uint format, Run run, uvec4 header, ivec2 halves) {
    const float scale = uintBitsToFloat(header.x);
    if (has_factors(format)) halves *= run.factors;
    vec2 minimum = vec2(-run.minimum, uintBitsToFloat(header.y));
    if (has_half_minima(format)) {
        const ivec2 sums = run.factors * shorts_of(header.w);
        minimum = vec2(-(run.minimum * scale), float(sums.x + sums.y));
    }
    return vec4(run.scale * scale, float(halves.x + halves.y), minimum);
}

vec4 terms_of(uint format, Run run, Block block) {
    return terms_of(format, run, block.header, ivec2(dot_bytes(run.low, block.low), dot_bytes(run.high, block.high)));
}

float add_terms(uint format, float sum, vec4 terms) {
    sum = fma(terms.x, terms.y, sum);
    const float both = fma(terms.z, terms.w, sum);
    return has_second_term(format) ? both : sum;
}
