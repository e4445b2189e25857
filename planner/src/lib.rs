//! Turns a model's [`Spec`](lodger_model::Spec), a [`Machine`] and a [`Workload`] into a memory [`Plan`].
//! Pure: no I/O, no clock.
//!
//! [`PlanRequest::plan`] chooses an engine, a workload and a placement; [`Plan::on_card`],
//! [`Plan::on_cpu`] and [`Plan::for_llama_cpp`] judge given ones. [`Forecast`] gives a plan's speed,
//! [`Situation`] what else could be done, and [`choice::choose`] the file to take.

mod alternative;
mod assumption;
pub mod buffers;
pub mod choice;
mod decode;
mod error;
pub mod grid;
mod identity;
mod ledger;
pub mod llama_cpp;
mod machine;
mod own_engine;
mod plan;
mod request;
mod serving;
mod speed;
mod stage;
pub mod units;
mod workload;

pub use alternative::{Alternative, Change, Situation};
pub use assumption::Assumption;
pub use buffers::{Buffer, Memory, Placement, Role};
pub use decode::Decode;
pub use error::PlanError;
pub use identity::Identity;
pub use ledger::{Extras, Ledger};
pub use lodger_gguf::Bytes;
pub use lodger_model::{KvType, Tokens};
pub use machine::{Backend, Budget, Card, CardSpeed, DriverModel, Host, Machine, Site};
pub use own_engine::StateSize;
pub use plan::{EngineKind, Layout, Plan, Verdict};
pub use request::{DEFAULT_CONTEXT, PlanRequest};
pub use serving::AGENT_CONTEXT;
pub use speed::{Calibration, CardPass, Factors, Forecast, Kernel, Rates, Traffic, Trip};
pub use stage::Stage;
pub use units::Bandwidth;
pub use workload::Workload;
