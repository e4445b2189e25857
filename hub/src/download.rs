//! Brings a file from the hub into the cache.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use lodger_gguf::Bytes;

use crate::client::{Description, bad_answer};
use crate::partial::{self, Partial};
use crate::{Error, Hub, RemoteFile};

const BUFFER_BYTES: usize = 1 << 18;
/// Few, as a first request mostly fails for want of any network.
const RETRIES_AT_FIRST: usize = 2;

/// How far a download has come, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    /// What is on disk, with what earlier attempts left.
    pub done: u64,
    /// The size of the file.
    pub total: u64,
}

/// What a download is doing.
#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    /// It waits for another download of the same file.
    Waiting,
    /// It hashes bytes that are on disk already.
    Checking,
    /// It has come this far.
    Advanced(Progress),
    /// It has failed, and tries again after this pause.
    Pausing(Duration, &'a Error),
}

/// A download that has been sized, and not begun.
pub struct Transfer {
    /// What it fetches.
    pub file: RemoteFile,
    /// The size of that.
    pub size: Bytes,
    /// The part that is not on this machine yet.
    pub remaining: Bytes,
    path: PathBuf,
    announced: Description,
    /// What Hugging Face's cache holds under this name and size.
    copies: Vec<PathBuf>,
}

impl Transfer {
    /// Whether the hub gave a SHA-256 to hold the file to.
    pub fn has_checksum(&self) -> bool {
        self.announced.sha256.is_some()
    }
}

impl Hub {
    /// Gives the file's path in the cache. One that is there already needs no network.
    pub fn download(
        &self,
        file: &RemoteFile,
        mut report: impl FnMut(Progress),
    ) -> Result<PathBuf, Error> {
        let path = self.settings.destination(file);
        if path.is_file() {
            return Ok(path);
        }
        self.complete(&self.size_up(file)?, |event| {
            if let Event::Advanced(progress) = event {
                report(progress);
            }
        })
    }

    /// Asks the hub about `file`, and sees how much of it is here. Nothing is written.
    pub fn size_up(&self, file: &RemoteFile) -> Result<Transfer, Error> {
        let announced = self.patiently(|| self.client.describe(file))?;
        let (path, size) = (self.settings.destination(file), Bytes(announced.size));
        let mut copies = self.settings.shared_copies(file);
        copies.retain(|copy| partial::has_size(copy, size.0));
        let here = if partial::has_size(&path, size.0) || !copies.is_empty() {
            size
        } else {
            Bytes(partial::length_so_far(&path, &announced.etag))
        };
        let remaining = size.saturating_sub(here);
        Ok(Transfer { file: file.clone(), size, remaining, path, announced, copies })
    }

    /// Goes on from where any earlier download stopped, and gives the file's path in the cache.
    /// Its length is checked, and its SHA-256 if the hub gives one.
    pub fn complete(
        &self,
        transfer: &Transfer,
        mut report: impl FnMut(Event),
    ) -> Result<PathBuf, Error> {
        let Transfer { file, path, announced, copies, .. } = transfer;
        let Some(mut partial) =
            Partial::resume(path, announced, &mut report).map_err(storing(path))?
        else {
            return Ok(path.clone());
        };
        let is_genuine = |copy: &&PathBuf| {
            report(Event::Checking);
            announced.sha256.is_some() && partial::sha256_of(copy).ok() == announced.sha256
        };
        if let Some(copy) = copies.iter().find(is_genuine) {
            partial.publish_copy(copy).map_err(storing(path))?;
            return Ok(path.clone());
        }

        self.fetch_rest(transfer, &mut partial, &mut report)?;
        let has_wrong_sum = announced.sha256.as_ref().is_some_and(|sum| *sum != partial.sha256());
        if partial.length() > announced.size || has_wrong_sum {
            partial.restart().map_err(storing(path))?;
            return Err(Error::Corrupt(file.clone()));
        }
        partial.publish().map_err(storing(path))?;
        Ok(path.clone())
    }

    /// Makes a small `request`, and again if it may succeed a little later.
    pub(crate) fn patiently<T>(&self, request: impl Fn() -> Result<T, Error>) -> Result<T, Error> {
        let mut pauses = self.settings.retry_pauses.iter().take(RETRIES_AT_FIRST);
        loop {
            match (request(), pauses.next()) {
                (Err(error), Some(&pause)) if error.may_pass() => thread::sleep(pause),
                (outcome, _) => return outcome,
            }
        }
    }

    /// Reconnects at once after a connection that brought it further, and else ever more slowly.
    fn fetch_rest(
        &self,
        transfer: &Transfer,
        partial: &mut Partial,
        report: &mut impl FnMut(Event),
    ) -> Result<(), Error> {
        let total = transfer.size.0;
        let (mut furthest, mut failures) = (partial.length(), 0);
        while partial.length() < total {
            let failure = match self.connect_once(transfer, partial, report) {
                Ok(()) if partial.length() > furthest => {
                    (furthest, failures) = (partial.length(), 0);
                    continue;
                }
                Ok(()) => {
                    let (file, done) = (transfer.file.clone(), partial.length());
                    Error::Interrupted { file, done, total }
                }
                Err(error) => error,
            };
            let pause = self.settings.retry_pauses.get(failures).filter(|_| failure.may_pass());
            let Some(&pause) = pause else { return Err(failure) };
            report(Event::Pausing(pause, &failure));
            thread::sleep(pause);
            failures += 1;
        }
        Ok(())
    }

    /// Stores what arrives until the connection ends, well or badly.
    fn connect_once(
        &self,
        Transfer { file, size: Bytes(total), path, .. }: &Transfer,
        partial: &mut Partial,
        report: &mut impl FnMut(Event),
    ) -> Result<(), Error> {
        let content = self.client.fetch(file, partial.length(), None)?;
        // An error page must not take the place of what has arrived.
        if content.whole.is_some_and(|size| size < *total) {
            return Err(bad_answer(file, "a shorter file than was announced"));
        }
        if content.start < partial.length() {
            partial.restart().map_err(storing(path))?;
        }
        // One byte too many shows that the file is not the one announced.
        let mut connection = content.reader.take((total - content.start).saturating_add(1));
        let mut buffer = vec![0; BUFFER_BYTES];
        loop {
            report(Event::Advanced(Progress { done: partial.length(), total: *total }));
            let Ok(count @ 1..) = connection.read(&mut buffer) else { return Ok(()) };
            partial.append(&buffer[..count]).map_err(storing(path))?;
        }
    }
}

fn storing(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| Error::Storage { path: path.to_owned(), cause }
}
