//! The Hugging Face Hub: a repository's models, their headers, and whole files. All three are
//! cached, and what is in a cache is either whole or absent.
//!
//! ```no_run
//! use lodger_hub::{Hub, RemoteFile, Settings};
//!
//! let hub = Hub::new(Settings::from_env()?)?;
//! let file = RemoteFile::new("ibm-granite/granite-3.1-1b-a400m-instruct", "config.json")?;
//! let path = hub.download(&file, |at| eprintln!("{} of {} bytes", at.done, at.total))?;
//! # Ok::<(), lodger_hub::Error>(())
//! ```

mod client;
mod copies;
mod download;
mod downloaded;
mod error;
mod event;
mod header;
mod listing;
mod models;
mod name;
mod partial;
mod ranges;
mod reference;
mod refusal;
mod retry;
mod settings;
mod start;

pub use download::Transfer;
pub use downloaded::Downloaded;
pub use error::{Error, Exchange, Result};
pub use event::{Event, Mismatch, Progress};
pub use header::RemoteHeader;
pub use listing::{Entry, Listing};
pub use lodger_stores::environment::expand_home;
pub use models::RemoteModel;
pub use name::{RemoteFile, Repo};
pub use reference::{Pick, Reference};
pub use settings::{Settings, home};
pub use ureq::Proxy;

/// A hub, and the cache of its files.
pub struct Hub {
    client: client::Client,
    settings: Settings,
}

impl Hub {
    /// Checks the settings. Nothing is asked or written yet.
    pub fn new(settings: Settings) -> Result<Self> {
        Ok(Self { client: client::Client::new(&settings)?, settings })
    }

    /// Has `report` told whenever a request waits, or goes on without the token.
    #[must_use]
    pub fn reporting(mut self, report: impl Fn(Event) + Send + Sync + 'static) -> Self {
        self.client.report = Box::new(report);
        self
    }
}
