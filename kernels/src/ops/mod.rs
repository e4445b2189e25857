//! The threaded operations that a forward pass calls, as methods of [`crate::Kernels`].

mod attention;
mod cache;
mod coreset;
mod delta_net;
mod experts;
mod norm;
mod product;
mod routing;
mod strips;

pub use attention::{AttentionHeads, AttentionInputs};
pub use cache::Rotation;
pub use coreset::narrow_to_coreset;
pub use delta_net::{BlendWeights, DeltaHeads, DeltaWeights};
pub use experts::ExpertJob;
pub use product::Output;
pub use routing::{Choice, Group, Mixture, sort_choices};

use std::ops::Range;

use crate::{Isa, Kernels};

impl Kernels {
    /// Spreads `tasks` over the pool. `work` must be `#[inline(always)]`, to be vectorised.
    #[inline(always)]
    fn for_each<I: Iterator + Send>(&self, tasks: I, work: impl Fn(Isa, I::Item) + Sync) {
        let isa = self.isa;
        self.pool.for_each(tasks, |task| {
            isa.vectorized(
                #[inline(always)]
                |isa| work(isa, task),
            );
        });
    }
}

/// `0..length` in runs of `step`.
#[inline(always)]
fn ranges(length: usize, step: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    (0..length).step_by(step).map(move |start| start..length.min(start + step))
}
