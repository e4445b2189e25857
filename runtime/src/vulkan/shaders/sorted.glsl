// Choices of experts, and the lists that they are sorted into.
#ifndef SORTED_GLSL
#define SORTED_GLSL

struct Choice {
    uint expert;
    float weight;
};

// A run of sorted choices, and the slot of the expert that they fell on.
struct Tile {
    uint64_t slot;
    uint first, count;
};

// Where one kind of expert ends in the sorted lists. The next kind starts there.
struct Bounds {
    uint groups, choices, tiles;
};

coherent ARRAY(Choices, Choice, 8);
ARRAY(Tiles, Tile, 16);
ARRAY(Header, Bounds, 4);

const Tile NO_TILE = Tile(0, 0, 0);

#endif
