// What shaders with cooperative matrices share.
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require

// The driver's shape, in rows, columns and depth, and the width of its subgroups.
layout(constant_id = 4) const uint M = 16;
layout(constant_id = 5) const uint N = 16;
layout(constant_id = 6) const uint K = 16;
layout(constant_id = 7) const uint SUBGROUP = 32;

// What a thread has of a patch of M by N sums.
const uint ELEMENTS = M * N / SUBGROUP;

// The row and column of each. Only the driver knows them, so a shader loads a patch that counts from zero.
uvec2 places_of[ELEMENTS];

void note_place(uint element, uint number) { places_of[element] = uvec2(number / N, number % N); }
