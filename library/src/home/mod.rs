//! What is kept in `LODGER_HOME`, beside downloads.

pub mod calibration;
mod entries;
pub mod passed_checks;
pub mod profile;
pub mod ram_rate;
pub mod saved_chat;

pub use entries::{catalog, presets};
