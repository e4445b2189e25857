//! `run` and `serve` through llama-server: a stand-in for it, and the real one where that is given.

mod choice;
mod files;
mod real;
mod run;
mod serve;
pub mod stand_in;
