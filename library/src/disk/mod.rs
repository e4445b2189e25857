//! The models on this machine: lodger's own, and other programs'.

mod model;
mod names;
pub(crate) mod own;
mod removal;

pub use lodger_stores::{Modelfile, Program};
pub use model::{DiskModel, Kind};
pub use names::{all, find, path_of};
pub use removal::Removal;
