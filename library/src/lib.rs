//! The body of the `lodger` library. It is a crate of its own so that the server can be built on it;
//! other programs depend on `lodger`, which has all of this under the same names.

pub mod disk;
mod download;
mod error;
mod event;
mod gpus;
pub mod home;
pub mod llama_cpp;
mod load;
mod machine;
mod plan;
mod printable;
mod reply;
mod resolve;

pub use download::{Absent, Download};
pub use error::{Error, Result};
pub use event::{Event, Listener, Task};
pub use gpus::Gpus;
pub use load::{EngineRequest, LoadRequest, Loaded, Loader, Planned, PlannedModel, Switches};
pub use lodger_chat as chat;
pub use lodger_chat::{Conversation, Message};
pub use lodger_gguf as gguf;
pub use lodger_hardware_db as hardware_db;
pub use lodger_hardware_db::Description;
pub use lodger_hub as hub;
pub use lodger_model as model;
pub use lodger_planner as planner;
pub use lodger_planner::{Plan, PlanRequest, Tokens};
pub use lodger_presets as presets;
pub use lodger_runtime as runtime;
pub use machine::{Surroundings, parse_threads};
pub use plan::{
    Choice, CommandLine, Estimate, Query, SavedPlan, Slower, about_a_short_context, misfit, parts,
};
pub use printable::{printable, printable_json};
pub use reply::{Answer, Input, Model, Prompter, TokenizedPrompt, Update, statistics};
pub use resolve::{
    Folder, Identity, ModelInfo, ModelSource, TensorFolder, companions, is_model_file, projector,
    pull, safetensors,
};
