//! `lodger serve`, over loopback.

mod bias;
#[cfg(target_os = "linux")]
mod bounded;
mod calls;
#[cfg(unix)]
mod changed_file;
mod context;
mod conversation;
mod disk;
mod fields;
mod guards;
mod lifecycle;
mod llama_server;
mod logprobs;
mod parallel;
mod parrot;
mod penalties;
mod protocols;
pub mod server;
#[cfg(target_os = "linux")]
mod soak;
