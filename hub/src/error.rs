//! What can go wrong, in words that name the cause and the way out.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use lodger_gguf::Fault;

use crate::{RemoteFile, Repo};

/// A result whose error is this crate's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure to get a listing, a header or a file.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The system names no folder for a user's data.
    #[error("there is no home folder to keep models in: set LODGER_HOME to a folder")]
    NoHome,
    /// The endpoint is not a web address.
    #[error("HF_ENDPOINT is not a web address: give one that starts with https://, or unset it")]
    BadEndpoint,
    /// The token cannot be sent in a request.
    #[error("HF_TOKEN holds characters that no token has: copy it again, or unset it")]
    BadToken,
    /// A name is not that of a repository, or of a file in one.
    #[error("{0:?} is not a name on the hub: write hf:OWNER/REPO, and perhaps :QUANT or /FILE")]
    BadName(String),
    /// A name is that of a data set, a space or the like.
    #[error("{0:?} is not in a model's repository: download the file, and give its path")]
    NoModelRepo(String),
    /// No answer came.
    #[error(
        "cannot reach {host} ({cause}): check the connection, HTTPS_PROXY and HF_ENDPOINT; \
         presets and local files need no network"
    )]
    Unreachable {
        /// The server that was asked.
        host: String,
        /// What the network said.
        cause: String,
    },
    /// The network may not be used.
    #[error("HF_HUB_OFFLINE is set, and this has not been fetched before: unset it")]
    Offline,
    /// The repository's owner decides who may read it.
    #[error(
        "{} is gated ({}): accept its terms on its page on the hub, and set HF_TOKEN to {}",
        exchange.what, exchange.answer,
        if *has_token { "a token of that same account" } else { "your access token" }
    )]
    Gated {
        /// The request, and the refusal.
        exchange: Exchange,
        /// Whether a token was sent.
        has_token: bool,
    },
    /// The hub wants other credentials. It says the same of a repository that does not exist.
    #[error(
        "the hub refuses {0}: it may not exist, so check the name; if it is \
         gated or private, get access on its page and set HF_TOKEN"
    )]
    Refused(Exchange),
    /// The token has expired or was revoked, and the hub does not answer without one.
    #[error(
        "the hub refuses your token ({}), and does not show {} without one: \
         run `hf auth login` again, or set HF_TOKEN to a new token", .0.answer, .0.what
    )]
    TokenRefused(Exchange),
    /// The hub has no such file or repository, or shows it only to others.
    #[error(
        "{} was not found on the hub ({}): check the name, or set HF_TOKEN if it is private",
        .0.what, .0.answer
    )]
    Missing(Exchange),
    /// The hub limits the rate of requests, or is overloaded.
    #[error(
        "the hub asks for a pause{} ({answer}); its rate limits are higher with HF_TOKEN",
        if wait.is_zero() { String::new() } else { format!(" of {} s", wait.as_secs()) }
    )]
    Busy {
        /// What the hub said.
        answer: String,
        /// For how long, or zero if it does not say.
        wait: Duration,
    },
    /// The hub finds fault with the request itself, so the same one would fail again.
    #[error("the hub rejects the request for {0}: check HF_ENDPOINT and HTTPS_PROXY")]
    Rejected(Exchange),
    /// The repository holds no model that can be planned.
    #[error(
        "{repo} has {}, and a GGUF file is needed: look on the hub for a conversion, \
         often named {}-GGUF",
        format.map_or("no model".to_owned(), |format| format!("only {format} weights")),
        repo.name().split('/').next_back().unwrap_or_default()
    )]
    NoGguf {
        /// The repository.
        repo: Repo,
        /// What its weights are instead.
        format: Option<&'static str>,
    },
    /// No model, or more than one, answers to a quant or a file's name.
    #[error("{repo} has {} {wanted:?}: choose one of {}", if *is_ambiguous { "more than one" } else { "no" }, choices.join(", "))]
    NoSuchModel {
        /// The repository.
        repo: Repo,
        /// What was asked for.
        wanted: String,
        /// Whether several answer to it.
        is_ambiguous: bool,
        /// What could follow the repository's name.
        choices: Vec<String>,
    },
    /// A split model lacks a file.
    #[error("the shard {0} is missing on the hub: choose another quant")]
    MissingShard(String),
    /// A file on the hub is not a sound GGUF file.
    #[error("{file} on the hub {fault}")]
    Invalid {
        /// The file.
        file: RemoteFile,
        /// What is wrong with it.
        fault: Fault,
    },
    /// The hub is busy or broken, or something else answers in its place.
    #[error("the hub does not deliver {0}: try again later, or check HF_ENDPOINT")]
    BadAnswer(Exchange),
    /// The transfer stopped and would not go on. What arrived is kept.
    #[error("the download of {file} broke off at {done} of {total} bytes: try again to resume it")]
    Interrupted {
        /// The file.
        file: RemoteFile,
        /// The bytes that arrived.
        done: u64,
        /// Its size.
        total: u64,
    },
    /// What arrived is not what the hub announced. It is not kept.
    #[error("{0} arrived with the wrong length or SHA-256, and was discarded: try again")]
    Corrupt(RemoteFile),
    /// The file changes on the hub faster than it can be fetched.
    #[error("{0} was replaced on the hub while it was being fetched: try again")]
    Replaced(RemoteFile),
    /// A file cannot be removed while it is being fetched.
    #[error("another lodger is downloading {0}: stop that first")]
    Downloading(RemoteFile),
    /// A download was completed or removed since it was listed.
    #[error(
        "{0} has changed meanwhile, so nothing was removed: `lodger list` shows it as it is now"
    )]
    Changed(RemoteFile),
    /// A download cannot be deleted.
    #[error("cannot remove {path} ({cause}): stop any program that uses it, and try again")]
    Removal {
        /// Where it is.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// The cache cannot be written.
    #[error("cannot store {path} ({cause}): make room, or set LODGER_HOME to another folder")]
    Storage {
        /// Where the file should go.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
}

/// A request that came to nothing.
#[derive(Debug, thiserror::Error)]
#[error("{what} ({answer})")]
pub struct Exchange {
    /// The file or repository.
    pub what: String,
    /// What the hub said.
    pub answer: String,
}

impl Error {
    /// Whether the hub could not be asked, so that what is on this machine has to serve.
    pub fn is_outage(&self) -> bool {
        use Error::*;
        matches!(self, Unreachable { .. } | Offline | BadAnswer(_) | Busy { .. })
    }

    /// Whether the cause lies with the network or the hub, rather than with this machine.
    pub fn is_remote(&self) -> bool {
        use Error::*;
        self.is_outage()
            || matches!(self, Gated { .. } | Refused(_) | TokenRefused(_) | Missing(_))
            || matches!(self, Rejected(_) | Replaced(_) | Interrupted { .. })
    }
}
