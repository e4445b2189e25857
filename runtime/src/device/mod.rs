//! What a back end provides.

mod operands;
mod traits;

pub use operands::Commit;
pub(crate) use operands::{
    Batch, ExpertOutputs, Input, Mixed, Normed, Pass, Projected, Residual, Routed, Seat, StatePart,
    States,
};
pub(crate) use traits::{Clock, Device, Inspection, Logits, Operations, State};
