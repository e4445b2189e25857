//! Makes a [`Machine`](lodger_planner::Machine): graphics cards by name, and the probe of this one.
//!
//! A [`Description`] is what the user said, and a [`Probe`] is what was found. The description
//! wins, the probe fills its gaps, and whatever neither gives is assumed and listed.

pub mod about;
mod allowance;
mod apple;
mod catalog;
mod cores;
mod description;
mod design;
mod detect;
mod error;
mod gpu_choice;
mod names;
mod os;
mod probe;
pub mod quiet;
mod ram;
mod ram_rate;
mod resize;
mod seen;
mod spec;

pub use catalog::{Catalog, Found};
pub use description::{Description, Resolved};
pub use detect::{GPU_VARIABLES, is_under_mps, nvidia_gpus, visible_gpus};
pub use error::Error;
pub use gpu_choice::{GpuChoice, NamedGpu, rank_for_lodger};
pub use lodger_files::sysroot::SYSROOT;
pub use os::Os;
pub use probe::Probe;
pub use ram_rate::{measure_peak_ram_rate, measure_ram_rate};
pub use seen::{Kind, Part, SeenGpu, Slice};
pub use spec::{CardSpec, Pcie};
