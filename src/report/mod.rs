//! Plans and tables, as text or as JSON.

mod bar;
mod json;
pub mod memory;
mod narrow;
pub mod needs;
mod outlook;
mod plan;
pub mod screen;
pub mod sheet;
mod steps;
mod text;
pub mod trial;

pub use narrow::{fitted, tabled};
pub use outlook::speed;
pub use plan::Report;
pub use steps::to_type;
pub use text::{answer, assumed, details, named};
