// An indexer picks `picks` pools of `pool` positions. Without one, every position is a pool and is picked.
struct Sparsity {
    uint pool, picks;
};

// How many of the first `end` positions the last of them sees.
uint seen(Sparsity sparsity, uint end) { return min(end / sparsity.pool, sparsity.picks) * sparsity.pool + end % sparsity.pool; }
