//! The launches of matrix products: one row as a vector, a few as a batch, and more in tiles.

use lodger_buffers::padded;
use lodger_constants::{
    BATCH_ROWS, EXACT_ROWS, FLOAT_PAIRS, FLOAT_ROWS, FLOAT_STRIP, STRIP, TILE_ROWS, TILE_TOKENS,
    VECTOR_ROWS, VECTOR_WIDTH,
};
use lodger_model::Weight;
use lodger_planner::grid::even_share;

use super::Gpu;
use super::buffers::Activations;
use super::launchers::{Matrix, ProjectBatch, ProjectVector, Tiles};
use crate::Result;
use crate::offload::Address;

/// What becomes of a product's results.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    Replace,
    Add,
    /// They are an expert's up projection, and the output holds its gate's.
    Activate,
}

/// The rows that a product writes.
#[derive(Clone, Copy)]
pub(super) struct Target {
    pub rows: Activations,
    pub stride: usize,
    pub ending: Ending,
    pub scale: f32,
}

impl Target {
    pub fn floats(values: Address, stride: usize) -> Self {
        let rows = Activations { values, blocks: Address::NULL };
        Self { rows, stride, ending: Ending::Replace, scale: 1.0 }
    }
}

/// The tokens that a product takes.
#[derive(Clone, Copy)]
pub(super) enum Tokens {
    /// The pass's rows.
    All,
    /// The sorted choices in the tiles after `bounds`, which are at most `tiles`.
    Sorted { bounds: Address, tiles: usize },
}

/// The rows that a product reads.
#[derive(Clone, Copy)]
pub(super) struct Source {
    pub rows: Activations,
    pub stride: usize,
    /// Each token's row, or null if that is its own number.
    pub members: Address,
}

/// Multiplies `rows` rows of `input` by each matrix, with the results side by side.
pub(super) fn project(
    gpu: &Gpu,
    rows: usize,
    weights: &[Weight],
    input: Activations,
    target: Target,
) -> Result<()> {
    let placed = weights.iter().scan(0, |column, &weight| {
        *column += weight.rows;
        Some(Matrix::new(weight, gpu.weights.address(weight), *column - weight.rows))
    });
    let matrices: Vec<_> = placed.collect();
    if rows > EXACT_ROWS {
        let source =
            Source { rows: input, stride: padded(weights[0].width), members: Address::NULL };
        return (weights.iter().zip(matrices)).try_for_each(|(&weight, matrix)| {
            multiply_tiles(gpu, rows, weight, matrix, Tokens::All, source, target)
        });
    }
    weights.chunks(4).zip(matrices.chunks(4)).try_for_each(|(weights, matrices)| {
        project_four(gpu, rows, weights, matrices, input, target)
    })
}

/// Up to four matrices share a launch.
fn project_four(
    gpu: &Gpu,
    rows: usize,
    weights: &[Weight],
    matrices: &[Matrix],
    Activations { values, blocks }: Activations,
    target: Target,
) -> Result<()> {
    let [first, second, third, fourth] =
        std::array::from_fn(|index| matrices.get(index).copied().unwrap_or_default());
    let (out, scale) = (target.rows.values, target.scale);
    let accumulate = (target.ending == Ending::Add).into();
    if suits_vectors(rows, weights[0].width) {
        let count = |block_rows| blocks_for(weights, block_rows, FLOAT_PAIRS);
        let block_rows = even_share(gpu.abilities.multiprocessors, 1, VECTOR_ROWS, count);
        let project = ProjectVector {
            first,
            second,
            third,
            fourth,
            block_rows: block_rows as u32,
            values,
            blocks,
            out,
            accumulate,
            scale,
        };
        return gpu.queue.launch(project, [count(block_rows), 1, 1]);
    }
    let count = |block_rows| blocks_for(weights, block_rows, FLOAT_STRIP);
    let block_rows = even_share(gpu.abilities.multiprocessors, STRIP, BATCH_ROWS, count);
    let project = ProjectBatch {
        first,
        second,
        third,
        fourth,
        block_rows: block_rows as u32,
        tokens: rows as u32,
        values,
        blocks,
        out,
        out_stride: target.stride as u32,
        accumulate,
        scale,
    };
    let [kernel, ..] = gpu.abilities.batches;
    gpu.queue.launch_as(kernel, project, [count(block_rows), 1, 1])
}

/// The blocks that `weights` take, at `block_rows` rows each of a quantised matrix, or `float_rows`.
fn blocks_for(weights: &[Weight], block_rows: usize, float_rows: usize) -> usize {
    let share = |weight: &Weight| if weight.ty.is_quantised() { block_rows } else { float_rows };
    weights.iter().map(|weight| weight.rows.div_ceil(share(weight))).sum()
}

/// Whether these `rows` and a matrix of this `width` are for the matrix-vector kernels.
pub(super) fn suits_vectors(rows: usize, width: usize) -> bool {
    rows == 1 && width <= VECTOR_WIDTH
}

pub(super) fn multiply_tiles(
    gpu: &Gpu,
    rows: usize,
    weight: Weight,
    matrix: Matrix,
    tokens: Tokens,
    source: Source,
    target: Target,
) -> Result<()> {
    let (kernel, block_rows) = match weight.ty.is_quantised() {
        true => (gpu.abilities.tiles, TILE_ROWS),
        false => ("tiles_float", FLOAT_ROWS),
    };
    let (tiles, bounds, count) = match tokens {
        Tokens::All => (Address::NULL, Address::NULL, rows.div_ceil(TILE_TOKENS)),
        Tokens::Sorted { bounds, tiles } => (gpu.buffers.tiles, bounds, tiles),
    };
    let multiply = Tiles {
        matrix,
        tiles,
        bounds,
        tokens: rows as u32,
        members: source.members,
        values: source.rows.values,
        blocks: source.rows.blocks,
        input_stride: source.stride as u32,
        out: target.rows.values,
        out_blocks: target.rows.blocks,
        out_stride: target.stride as u32,
        ending: target.ending as u32,
        scale: target.scale,
    };
    gpu.queue.launch_as(kernel, multiply, [count, weight.rows.div_ceil(block_rows), 1])
}
