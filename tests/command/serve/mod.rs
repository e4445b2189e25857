//! `lodger serve`, over loopback.

mod conversation;
mod guards;
mod lifecycle;
mod protocols;
mod server;
#[cfg(target_os = "linux")]
mod soak;
