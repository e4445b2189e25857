//! Lookup, self-drafting and block diffusion.

mod exactness;
mod golden;
mod resting;
