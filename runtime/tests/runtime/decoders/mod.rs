//! Lookup, self-drafting and block diffusion.

pub mod exactness;
mod golden;
mod resting;
