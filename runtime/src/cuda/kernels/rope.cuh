#pragma once

#include "common.cuh"

// The part that one value of a head has in RoPE.
struct Pairing {
    bool is_second;
    u32 pair, partner;

    INLINE Pairing(u32 i, u32 rotated, bool adjacent) {
        const u32 half = rotated / 2;
        is_second = adjacent ? i % 2 : i >= half;
        pair = adjacent ? i / 2 : is_second ? i - half : i;
        partner = adjacent ? i ^ 1 : is_second ? pair : i + half;
    }

    INLINE float turn(float own, float other, float2 angle) const {
        const float turned = other * angle.y;
        return is_second ? own * angle.x + turned : own * angle.x - turned;
    }
};
