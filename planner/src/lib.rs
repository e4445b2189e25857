//! Turns a model's [`Spec`](lodger_model::Spec), a [`Machine`] and a [`Workload`] into a memory [`Plan`].
//! Pure: no I/O, no clock.
//!
//! [`PlanRequest::plan`] chooses an engine, a workload and a placement; [`Plan::on_gpu`],
//! [`Plan::on_cpu`] and [`Plan::for_llama_cpp`] judge given ones. [`Forecast`] gives a plan's speed,
//! [`Situation`] what else could be done, and [`choice::choose`] the file to take.

mod additions;
mod alternative;
mod api;
mod assumption;
mod block_width;
pub mod choice;
mod decode;
mod engine_choice;
mod error;
pub mod grid;
mod ledger;
pub mod llama_cpp;
mod machine;
mod needs;
mod own_engine;
mod plan;
mod planning;
mod request;
mod serving;
mod slowdown;
mod speed;
mod stage;
pub mod units;

pub use alternative::{Alternative, CONTEXT_STEP, Change, Situation};
pub use api::Api;
pub use assumption::Assumption;
pub use decode::Decode;
pub use error::{PlanError, Result};
pub use ledger::{Extras, Ledger};
pub use lodger_buffers::{self as buffers, Buffer, Memory, Placement, Role, Workload};
pub use lodger_gguf::Bytes;
pub use lodger_model::{KvType, Tokens};
pub use machine::{Backend, Budget, Design, DriverModel, Gpu, GpuSpeed, Host, Machine, Site};
pub use needs::{Need, Needs};
pub use own_engine::StateSize;
pub use plan::{EngineKind, Layout, Plan, Verdict, greatest};
pub use planning::DEFAULT_CONTEXT;
pub use request::PlanRequest;
pub use serving::{AGENT_CONTEXT, LONGEST_CONTEXT};
pub use slowdown::Slowdown;
pub use speed::{
    BackendRates, Calibration, CpuRates, DesignRates, Factors, Forecast, GpuPass, Kernel, Rates,
    Speculation, Traffic, Trip,
};
pub use stage::Stage;
pub use units::Bandwidth;
