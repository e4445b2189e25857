//! What a download has to tell.

use std::time::Duration;

use crate::Error;

/// How far a download has come, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    /// What is on disk, with what earlier attempts left.
    pub done: u64,
    /// The size of the file, or of all its shards.
    pub total: u64,
}

/// Why a file that was downloaded is fetched again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, derive_more::Display)]
pub enum Mismatch {
    /// The hub has another version.
    #[display("its publisher has changed it on the hub")]
    Outdated,
    /// The hub still has the version that was fetched.
    #[display("it has been damaged or changed on this disk")]
    Damaged,
    /// Nothing tells which version it was.
    #[display("it differs from the file on the hub")]
    Unknown,
}

/// What a request or a download is doing.
#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    /// It waits for another download of the same file.
    Waiting,
    /// It hashes bytes that are on disk already.
    Checking,
    /// It will replace the file of this name.
    Replacing(&'a str, Mismatch),
    /// It has come this far.
    Advanced(Progress),
    /// It has failed, and tries again after this pause.
    Pausing(Duration, &'a Error),
    /// The file has been replaced on the hub, so it starts again.
    Restarting,
    /// The hub refuses the token, with this message if any, and answers without it.
    DroppingToken(Option<&'a str>),
}
