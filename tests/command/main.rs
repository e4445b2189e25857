//! End-to-end tests: the built command, on the CPU and an emulated GPU.

mod architectures;
#[cfg(target_os = "linux")]
mod backends;
mod bench;
mod chat;
mod convert;
mod decoders;
mod disk;
#[cfg(not(target_os = "macos"))]
mod doctor;
#[cfg(not(target_os = "macos"))]
mod draft_layers;
#[cfg(unix)]
mod engines;
#[cfg(not(target_os = "macos"))]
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
mod json_errors;
mod library;
mod llama_cpp;
#[cfg(unix)]
mod mishaps;
#[cfg(unix)]
mod needs;
mod nothing_dropped;
mod other_programs;
mod own_entries;
mod paths;
#[cfg(not(target_os = "macos"))]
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
mod serve;
mod server_plans;
mod speeds;
mod support;
#[cfg(target_os = "linux")]
mod tables;
#[cfg(target_os = "linux")]
mod terminal;
mod twins;
mod typed;
mod unknown_types;
#[cfg(target_os = "linux")]
mod vulkan;
