//! Plans a language model onto a GPU, and runs it under that plan.

pub use lodger_library::*;
