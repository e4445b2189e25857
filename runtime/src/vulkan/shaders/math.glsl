// Functions of one value, and the factor of an RMS norm, step for step as in the `kernels` crate's `math` module.
#ifndef MATH_GLSL
#define MATH_GLSL

#include "exact.glsl"

// Adding this rounds a small float to a whole number, which its low bits then hold.
const float ROUNDER = 12582912.0;
const float LN_2_HIGH = 355.0 / 512.0, LN_2_LOW = -2.1219444e-4;

float exponential(float x) {
    const float bounded = x > 88.0 ? 88.0 : x, rounded = fma(bounded, 1.44269504088896, ROUNDER), whole = rounded - ROUNDER;
    const float rest = fma(whole, -LN_2_LOW, fma(whole, -LN_2_HIGH, bounded));
    float series = fma(1.0 / 5040.0, rest, 1.0 / 720.0);
    series = fma(fma(fma(series, rest, 1.0 / 120.0), rest, 1.0 / 24.0), rest, 1.0 / 6.0);
    series = fma(fma(fma(series, rest, 0.5), rest, 1.0), rest, 1.0);
    const float result = series * uintBitsToFloat(floatBitsToUint(rounded) + 127 << 23);
    return x < -80.0 ? 0.0 : result;
}

float sigmoid(float x) { return divide(1.0, 1.0 + exponential(-x)); }
float silu(float x) { return divide(x, 1.0 + exponential(-x)); }
vec4 silu(vec4 x) { return vec4(silu(x.x), silu(x.y), silu(x.z), silu(x.w)); }

// For a finite `x` of at least 1.
float logarithm(float x) {
    float exponent = float(floatBitsToUint(x) >> 23) - 127.0, mantissa = uintBitsToFloat(floatBitsToUint(x) & MANTISSA | 127 * ONE);
    if (mantissa > 1.41421356237310) mantissa *= 0.5, exponent += 1.0;
    const float ratio = divide(mantissa - 1.0, mantissa + 1.0), square = ratio * ratio;
    const float series = fma(fma(fma(fma(2.0 / 9.0, square, 2.0 / 7.0), square, 2.0 / 5.0), square, 2.0 / 3.0), square, 2.0);
    return fma(exponent, LN_2_HIGH, fma(exponent, LN_2_LOW, series * ratio));
}

float softplus(float x) { return x <= 20.0 ? logarithm(1.0 + exponential(x)) : x; }

float inverse_root(float x) { return divide(1.0, root(x)); }

// The factor of an RMS norm, from the sum of `width` squares.
float rms_factor(float squares, uint width, float epsilon) { return inverse_root(divide(squares, float(width)) + epsilon); }

// A lane's share of that sum.
float squares(Floats values, uint width) {
    float sum = 0;
    for (uint first = lane(); first < width; first += LOADS * WARP) {
        float own[LOADS];
        UNROLLED(k, LOADS) own[k] = values.at[min(first + k * WARP, width - 1)];
        UNROLLED(k, LOADS) sum = first + k * WARP < width ? fma(own[k], own[k], sum) : sum;
    }
    return sum;
}

// Each warp gets the factor of its own `values`, if they are `wanted`. The whole workgroup calls it.
float rms_scale(Floats values, uint width, float epsilon, bool wanted) {
    return rms_factor(warp_sum(squares(values, wanted ? width : 0)), width, epsilon);
}

// The same for values that all warps share.
float rms_scale(Floats values, uint width, float epsilon) {
    return rms_factor(quad_sum(exchange(squares(values, warp() == 0 ? width : 0), 0)), width, epsilon);
}

#endif
