// What the router's shaders are given.
#include "math.glsl"
#include "sorted.glsl"

// Another workgroup may have just written them.
coherent ARRAY(Scores, float, 4);

// The host's copy of one form of the normed rows, which are `cells` long. It is unwanted if that is zero.
struct Export {
    Cells source, target;
    uint64_t cells;
};

// An expert without a slot that at least `staged_from` rows chose is given the next slot of `staging`.
// `verdict`, `missed_members` and the exports are for the host, and are its own memory if it maps any.
// The verdict has the bounds again, and then the groups.
struct Routing {
    Scores scores;
    Choices choices;
    Longs slots;
    uint64_t staging;
    Words places, members;
    Header bounds;
    Tiles tiles;
    Header verdict;
    Words missed_members;
    Export values, blocks;
    uint score_width, rows, experts, used, staged_from, slot_bytes;
};
