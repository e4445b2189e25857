// The part that one value of a head has in RoPE.
struct Pairing {
    bool is_second;
    uint pair, partner;
};

Pairing pairing_of(uint i, uint rotated, uint adjacent) {
    const uint middle = rotated / 2;
    if (adjacent != 0) return Pairing(i % 2 == 1, i / 2, i ^ 1);
    return i >= middle ? Pairing(true, i - middle, i - middle) : Pairing(false, i, i + middle);
}

// `angles` has the cosine and the sine of each pair.
float turn(Pairing pairing, float own, float other, Floats angles) {
    const float kept = own * angles.at[2 * pairing.pair], turned = other * angles.at[2 * pairing.pair + 1];
    return pairing.is_second ? kept + turned : kept - turned;
}
