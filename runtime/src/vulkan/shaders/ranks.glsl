// Ordering scores.
#ifndef RANKS_GLSL
#define RANKS_GLSL

#include "exact.glsl"

// Orders by score, then by lower number. Even NaN scores give distinct ranks, and none is zero.
uint64_t rank(float score, uint number) {
    const uint bits = floatBitsToUint(score);
    return joined(bits > SIGN ? ~bits : bits | SIGN, ~number & ~SIGN);
}

uint number_of(uint64_t ranked) { return ~uint(ranked) & ~SIGN; }

float score_of(uint64_t ranked) {
    const uint high = uint(ranked >> 32);
    return uintBitsToFloat(high >= SIGN ? high & ~SIGN : ~high);
}

#endif
