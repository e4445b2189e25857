//! Tests of the file format.

mod files;
mod reference;
mod refusals;
mod sample;
mod shards;
