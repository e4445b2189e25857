// The `rules` start with the count of `uses`, and the frequency, presence and repeat penalties. A use is a
// token and its count; or, with the top bit set in the token, the bits of a float to add.
#include "common.glsl"
#include "exact.glsl"

PARAMETERS {
    Words rules, uses;
    Floats logits;
};

void main() {
    const vec3 penalties = uintBitsToFloat(uvec3(rules.at[1], rules.at[2], rules.at[3]));
    for (uint i = GROUP.x * THREADS + thread(); i < rules.at[0]; i += gl_NumWorkGroups.x * THREADS) {
        const uint entry = uses.at[2 * i], token = entry & ~SIGN, count = uses.at[2 * i + 1];
        const float before = logits.at[token], logit = before - penalties.x * float(count) - penalties.y;
        logits.at[token] = entry >= SIGN ? before + uintBitsToFloat(count) : logit < 0.0 ? logit * penalties.z : divide(logit, penalties.z);
    }
}
