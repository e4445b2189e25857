// Ordering scores.
#ifndef RANKS_GLSL
#define RANKS_GLSL

#include "exact.glsl"

// Orders by score, then by lower number. Even NaN scores give distinct ranks, and none is zero.
uint64_t rank(float score, uint number) {
    const uint bits = floatBitsToUint(score);
    return packUint2x32(uvec2(~number & ~SIGN, bits > SIGN ? ~bits : bits | SIGN));
}

uint number_of(uint64_t ranked) { return ~uint(ranked) & ~SIGN; }

float score_of(uint64_t ranked) {
    const uint high = uint(ranked >> 32);
    return uintBitsToFloat(high >= SIGN ? high & ~SIGN : ~high);
}

#endif
