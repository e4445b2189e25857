//! From a model's name to an engine on this machine.

mod engine;
mod fallback;
mod follow;
mod here;
mod planned;
mod planning;
mod previews;
mod self_check;
mod switches;

pub use planned::{LoadRequest, PlannedModel};
pub use previews::Previews;
pub use switches::Switches;
