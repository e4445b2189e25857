//! Products of dense matrices.

use super::strips::{Product, Task};
use crate::scattered::Scattered;
use crate::{Kernels, Matrix, Rows};

/// What a product does with its results.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Output {
    /// Stores them.
    Replace,
    /// Adds them, times this factor, to what is there.
    Add(f32),
}

impl Kernels {
    /// Multiplies each row of `input` by each matrix. A row of `out` has the results side by side.
    pub fn project<'a>(
        &self,
        matrices: impl IntoIterator<Item = Matrix<'a>, IntoIter: Clone + Sync>,
        input: Rows<'a>,
        out: &mut [f32],
        mode: Output,
    ) {
        let matrices = matrices.into_iter();
        let stride = matrices.clone().map(|matrix| matrix.rows).sum();
        let products = matrices.scan(0, |column, matrix| {
            let start = std::mem::replace(column, *column + matrix.rows);
            Some(Product { matrices: [matrix], input, members: None, start, stride })
        });
        let out = Scattered::new(out);
        self.multiply(products, |task| store(task, &out, mode));
    }
}

pub(super) fn store(task: Task<1>, out: &Scattered<f32>, mode: Output) {
    task.places().for_each(|place| out.request(place));
    task.run(
        #[inline(always)]
        |isa, start, rows, [strip]| match mode {
            Output::Replace => out.write(isa, start, &strip[..rows]),
            Output::Add(scale) => out.add(isa, start, scale, &strip[..rows]),
        },
    );
}
