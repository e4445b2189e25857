//! How a GPU's kernels share a product out among blocks.

/// The blocks of a product that a multiprocessor runs at once.
pub(crate) const BLOCKS_AT_ONCE: usize = 2;
/// With fewer rows than this, a block would read its activations more than its weights allow.
const FEWEST_ROWS: usize = 12;

/// The rows of weights that each block should take: a multiple of `step`, up to `most`. It is the least
/// that leaves the GPU no more waves of `blocks` than `most` would, so the last wave is nearly full.
pub fn even_share(
    multiprocessors: usize,
    step: usize,
    most: usize,
    blocks: impl Fn(usize) -> usize,
) -> usize {
    let room = blocks(most).next_multiple_of(BLOCKS_AT_ONCE * multiprocessors);
    let spare_steps = (most - FEWEST_ROWS) / step;
    most - step * crate::plan::greatest(spare_steps, |fewer| blocks(most - step * fewer) <= room)
}
