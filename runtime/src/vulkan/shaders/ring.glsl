// A history that is indexed by position, so that taking back a draft costs nothing.

// The latest `length_` rows are `kept`, each at its position modulo that. A pass's are `stride` apart.
struct Ring {
    Floats kept, fresh;
    Words position;
    uint length_, rows, stride, width;
};

// The row at `position`, when the pass starts at `first`.
Floats ring_row(Ring ring, uint first, uint position) {
    return position >= first ? after(ring.fresh, (position - first) * ring.stride) : after(ring.kept, position % ring.length_ * ring.width);
}
