//! What can go wrong, in words that name the cause and the way out.

use std::io;
use std::path::PathBuf;

use lodger_gguf::Fault;

use crate::{RemoteFile, Repo};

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
    /// An address names another revision than the latest.
    #[error(
        "that address is of the revision {0:?}; put `main` in its place, or download the file and give its path"
    )]
    OtherRevision(String),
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
        "{what} is gated: accept its terms on its page on the hub, and set HF_TOKEN to {}",
        if *has_token { "a token of that same account" } else { "your access token" }
    )]
    Gated {
        /// The file or repository.
        what: String,
        /// Whether a token was sent.
        has_token: bool,
    },
    /// The hub wants other credentials. It says the same of a repository that does not exist.
    #[error(
        "the hub refuses {what} (HTTP {status}): it may not exist, so check the name; if it is \
         gated or private, get access on its page and set HF_TOKEN"
    )]
    Refused {
        /// The file or repository.
        what: String,
        /// 401 or 403.
        status: u16,
    },
    /// The hub has no such file or repository, or shows it only to others.
    #[error("{0} was not found on the hub: check the name, or set HF_TOKEN if it is private")]
    Missing(String),
    /// The repository holds no model that can be planned.
    #[error(
        "{repo} has {}, and a GGUF file is needed: look on the hub for a conversion, \
         often named {}-GGUF",
        format.map_or("no model".to_owned(), |format| format!("only {format} weights")),
        repo.to_string().split('/').next_back().unwrap_or_default()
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
    #[error("the hub does not deliver {what} ({answer}): try again later, or check HF_ENDPOINT")]
    BadAnswer {
        /// The file or repository.
        what: String,
        /// What came instead.
        answer: String,
    },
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
    /// The cache cannot be written.
    #[error("cannot store {path} ({cause}): make room, or set LODGER_HOME to another folder")]
    Storage {
        /// Where the file should go.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
}

impl Error {
    /// Whether the same request may well succeed a little later.
    pub(crate) fn may_pass(&self) -> bool {
        matches!(self, Self::Unreachable { .. } | Self::BadAnswer { .. } | Self::Interrupted { .. })
    }

    /// Whether the cause lies with the network or the hub, rather than with this machine.
    pub fn is_remote(&self) -> bool {
        matches!(
            self,
            Self::Unreachable { .. }
                | Self::Offline
                | Self::Gated { .. }
                | Self::Refused { .. }
                | Self::Missing(_)
                | Self::BadAnswer { .. }
                | Self::Interrupted { .. }
        )
    }
}
