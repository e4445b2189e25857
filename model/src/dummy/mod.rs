//! Models with random weights. A [`Twin`] has a real model's sizes, for timing. A [`Design`] has any
//! sizes, for tests, and a [`Miniature`] is the least design that takes a real model's kernels.

mod design;
mod file;
mod label;
mod miniature;
mod noise;
mod skew;
mod twin;
mod vocabulary;
mod weights;

pub use design::Design;
pub use file::Dummy;
pub use label::Label;
pub use miniature::Miniature;
pub use skew::Skew;
pub use twin::{Twin, TwinError, TwinOptions};
