//! The options that say where the server listens, and for whom.

use std::io::ErrorKind;
use std::net::{SocketAddr, ToSocketAddrs};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use lodger_planner::Bytes;
use lodger_planner::units::parse_size;
use lodger_server::{Server, Settings};

#[derive(clap::Args)]
#[command(next_help_heading = "Server")]
pub struct ListeningArgs {
    /// The address to listen on; one that other machines can reach needs --api-key
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1")]
    host: String,

    /// The port; 0 for any that is free
    #[arg(long, value_name = "N", default_value_t = 8080)]
    port: u16,

    /// The key that clients must send
    #[arg(long, value_name = "KEY", env = "LODGER_API_KEY", hide_env_values = true)]
    pub api_key: Option<String>,

    /// Listen on a public address without a key, so that anyone who can reach it may use the model
    #[arg(long)]
    allow_public_without_key: bool,

    /// A further name that clients reach the server by; repeat for several; `*` for any
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,

    /// A site whose pages may call the server, such as http://localhost:3000; repeat for several; `*` for any
    #[arg(long, value_name = "ORIGIN")]
    allow_origin: Vec<String>,

    /// How many requests may wait behind those that are being answered [default: 16]
    #[arg(long, value_name = "N")]
    queue: Option<usize>,

    /// How long a stream may be silent before a keep-alive is sent
    #[arg(long, value_name = "TIME", default_value = "5s", value_parser = parse_time)]
    keep_alive: Duration,

    /// Free the GPU after this long without a request, such as 10m; conversations are kept
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    idle_unload: Option<Duration>,

    /// Keep conversations across restarts, in this much disk. That stores their prompts, in LODGER_HOME
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    pub cache_disk: Option<Bytes>,
}

impl ListeningArgs {
    /// One that was given, and that llama.cpp lacks.
    pub fn lodger_option(&self) -> Option<&'static str> {
        self.queue.map(|_| "--queue").or(self.cache_disk.map(|_| "--cache-disk"))
    }

    pub fn bind(&self) -> Result<Server> {
        let (address, is_sendable) = (self.address()?, |byte: u8| byte.is_ascii_graphic());
        ensure!(
            self.api_key.as_ref().is_none_or(|key| !key.is_empty() && key.bytes().all(is_sendable)),
            "the API key is empty, or has spaces or characters that a header cannot carry; \
             use letters, digits and punctuation"
        );
        ensure!(
            address.ip().to_canonical().is_loopback()
                || self.api_key.is_some()
                || self.allow_public_without_key,
            "other machines could use the model at {}; give --api-key, or insist with --allow-public-without-key",
            self.host
        );
        let is_name = self.host.contains(char::is_alphabetic) && !self.host.contains(':');
        let own_name = is_name.then(|| self.host.clone());
        let settings = Settings {
            address,
            api_key: self.api_key.clone(),
            hosts: self.allow_host.iter().cloned().chain(own_name).collect(),
            origins: self.allow_origin.clone(),
            queue: self.queue.unwrap_or(16),
            keep_alive: self.keep_alive,
            idle_unload: self.idle_unload,
        };
        Server::bind(settings).map_err(|error| {
            let option =
                if error.kind() == ErrorKind::AddrNotAvailable { "--host" } else { "--port" };
            anyhow!("cannot listen on {address}: {error}; choose another {option}")
        })
    }

    /// A name's IPv4 address comes first, since some clients try no other.
    fn address(&self) -> Result<SocketAddr> {
        let found = (self.host.trim_matches(['[', ']']), self.port).to_socket_addrs();
        found.into_iter().flatten().min_by_key(SocketAddr::is_ipv6).with_context(|| {
            format!("{:?} is no address of this machine; give one such as 127.0.0.1, and the port with --port", self.host)
        })
    }
}

/// A bare number is seconds.
fn parse_time(text: &str) -> Result<Duration, String> {
    let seconds = text.trim().parse().map(Duration::from_secs);
    let time = seconds.or_else(|_| humantime::parse_duration(text.trim()));
    time.ok()
        .filter(|time| !time.is_zero())
        .ok_or_else(|| "expected a time above zero, such as 30s, 10m or 1h".into())
}
