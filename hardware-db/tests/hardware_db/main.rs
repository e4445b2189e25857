//! Tests of the catalog and of described machines.

mod catalog;
mod machines;
