//! End-to-end tests: the built command, on the CPU and an emulated GPU.

mod architectures;
#[cfg(target_os = "linux")]
mod backends;
mod bench;
mod convert;
mod decoders;
#[cfg(target_os = "linux")]
mod doctor;
#[cfg(target_os = "linux")]
mod draft_layers;
mod engines;
#[cfg(target_os = "linux")]
mod faults;
mod fit;
mod flags;
mod golden;
mod headers;
mod hub;
mod hub_access;
mod hub_headers;
mod hub_revisions;
mod inspect;
mod library;
mod llama_cpp;
#[cfg(unix)]
mod mishaps;
#[cfg(unix)]
mod needs;
mod nothing_dropped;
mod other_programs;
mod own_entries;
#[cfg(target_os = "linux")]
mod placement;
mod plan;
#[cfg(target_os = "linux")]
mod probe;
mod published;
mod pull;
mod quiet;
mod qwen4;
#[cfg(target_os = "linux")]
mod readme;
mod refusals;
mod run;
mod safetensors;
mod saved_plans;
#[cfg(unix)]
mod serve;
mod server_plans;
mod speeds;
mod support;
#[cfg(target_os = "linux")]
mod tables;
mod terminal;
mod twins;
mod typed;
mod unknown_types;
#[cfg(target_os = "linux")]
mod vulkan;
