// Quotients, roots and half floats as IEEE 754 defines them. Vulkan lets a driver miss each by a few
// units, so its result is only a first guess here, which integers then put right.
#ifndef EXACT_GLSL
#define EXACT_GLSL

const uint SIGN = 0x80000000u, MANTISSA = 0x007fffffu, ONE = 1u << 23;

bool is_normal(int exponent) { return exponent > 0 && exponent < 255; }

float divide(float a, float b) {
    const uint x = floatBitsToUint(a), y = floatBitsToUint(b), bottom = y & MANTISSA | ONE;
    const uint shift = uint((x & MANTISSA) < (y & MANTISSA)), top = (x & MANTISSA | ONE) << shift;
    const int above = int(x >> 23 & 255), below = int(y >> 23 & 255), exponent = above - below + 127 - int(shift);
    const float inverse = 1.0 / float(bottom);
    uint quotient = uint(float(top) * inverse * float(ONE));
    // The remainder is small, so it does not matter that both products overflow.
    quotient += int(floor(float(int((top << 23) - quotient * bottom)) * inverse));
    quotient += uint(2 * int((top << 23) - quotient * bottom) > int(bottom));
    const float exact = uintBitsToFloat((x ^ y) & SIGN | (uint(exponent - 1) << 23) + quotient);
    return is_normal(above) && is_normal(below) && is_normal(exponent) ? exact : a / b;
}

float root(float value) {
    const uint x = floatBitsToUint(value), exponent = x >> 23, square = (x & MANTISSA | ONE) << (~exponent & 1);
    uint guess = uint(sqrt(float(square) * float(ONE)));
    guess += int(floor(float(int((square << 23) - guess * guess)) / float(2 * guess)));
    guess += uint(int((square << 23) - guess * guess) > int(guess));
    return is_normal(int(exponent)) ? uintBitsToFloat(((exponent + 125) / 2 << 23) + guess) : sqrt(value);
}

// Of the low 16 bits. Many scales are subnormal, which a driver's own conversion may flush to zero.
float from_half(uint bits) {
    const uint size = bits & 0x7fff, widened = (size << 13) + (size < 0x7c00 ? 112 * ONE : 224 * ONE);
    return uintBitsToFloat(bits << 16 & SIGN | (size < 0x400 ? floatBitsToUint(float(size) * (1.0 / 16777216.0)) : widened));
}

uint to_half(float value) {
    const uint bits = floatBitsToUint(value), size = bits & ~SIGN;
    const uint normal = size - 112 * ONE + 0xfff + (size >> 13 & 1) >> 13;
    const uint subnormal = floatBitsToUint(uintBitsToFloat(size) + 0.5) - floatBitsToUint(0.5);
    return bits >> 16 & 0x8000 | (size > 255 * ONE ? 0x7e00 : size >= 143 * ONE ? 0x7c00 : size < 113 * ONE ? subnormal : normal);
}

uint to_bfloat(float value) {
    const uint bits = floatBitsToUint(value);
    return (bits & ~SIGN) > 255 * ONE ? 0x7fc0 : bits + 0x7fff + (bits >> 16 & 1) >> 16;
}

#endif
