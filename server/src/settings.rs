//! How a server is set up.

use std::net::SocketAddr;
use std::time::Duration;

/// Where it listens, whom it lets in, and how long it holds on to things.
#[derive(Clone)]
pub struct Settings {
    /// The address to listen on.
    pub address: SocketAddr,
    /// The key that requests must carry, if any.
    pub api_key: Option<String>,
    /// The names that it answers to beside its own addresses; `*` for all.
    pub hosts: Vec<String>,
    /// The web origins whose pages may call it, beside its own; `*` for all.
    pub origins: Vec<String>,
    /// How many requests may wait behind those that are being answered.
    pub queue: usize,
    /// How long a stream may be silent.
    pub keep_alive: Duration,
    /// How long the model stays loaded with nothing to do; `None` for ever.
    pub idle_unload: Option<Duration>,
}
