//! Measures an engine's speed and a model's perplexity, through the runtime's public calls.

mod evaluate;
mod pass_costs;
mod trial;

pub use evaluate::{Score, evaluate};
pub use pass_costs::{PassCost, PassCosts};
pub use trial::{Measurement, Speeds, Trial};
