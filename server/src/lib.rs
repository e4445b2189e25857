//! The OpenAI and Anthropic APIs over one loaded model.
//!
//! Each protocol reads its request into one kind of job, and writes the same updates back in its own
//! form. Jobs wait in a queue for the one thread that has the engine, which answers a few at once.

mod http;
mod job;
mod locking;
mod memory;
mod metrics;
mod page;
mod protocols;
mod queue;
mod refusal;
mod served;
mod settings;
mod shared;
mod status;
mod worker;

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::{io, thread};

use lodger_library::{Loaded, Loader, Prompter};

use job::{Bias, Bounds, Chat, Ending, Input, Job, Reports, Update, Usage};
use locking::lock;
use refusal::{Refusal, Result};
use served::{Order, Served};
pub use settings::Settings;
use shared::Shared;
pub use status::plan_view;

/// A socket that is bound, and does not answer yet.
pub struct Server {
    listener: TcpListener,
    settings: Settings,
}

/// A server that takes requests and heeds signals.
pub struct Running {
    worker: worker::Worker,
    http: JoinHandle<()>,
}

impl Server {
    /// Takes the address in `settings`.
    pub fn bind(settings: Settings) -> io::Result<Self> {
        Ok(Self { listener: TcpListener::bind(settings.address)?, settings })
    }

    /// The address, with the port that the system chose if none was asked for.
    pub fn address(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }

    /// How it is set up.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Begins to take requests for the `loaded` model, which clients are told to call `name`.
    pub fn start(
        self,
        name: String,
        prompter: Prompter,
        loader: Loader,
        loaded: Loaded,
    ) -> io::Result<Running> {
        let model = served::Served::new(name, prompter);
        let shared = Arc::new(shared::Shared::new(self.settings, model, &loaded.plan));
        let front = http::Front::new(self.listener, shared.clone())?;
        let worker = worker::Worker::new(shared, loader, loaded);
        // Not in a scope: a panic in the worker must end the program, not leave it listening.
        let http = thread::Builder::new().name("http".into()).spawn(|| front.serve())?;
        Ok(Running { worker, http })
    }
}

impl Running {
    /// Answers them on this thread, which has the engine, until SIGTERM or Ctrl-C.
    pub fn answer(self) -> io::Result<()> {
        self.worker.run();
        self.http.join().map_err(|_| io::Error::other("its HTTP thread failed"))
    }
}
