//! The disk's side of a download: a file that takes its real name only when it is whole.
//!
//! `NAME.part` holds the bytes so far. `NAME.lock` keeps two downloads of one file apart, and
//! holds the ETag of those bytes, so that two versions of a file are never joined. It is never
//! deleted, or one download could wait for it while another made a new one.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::path::{Path, PathBuf};

use ring::digest::{Context, SHA256};

use crate::Event;
use crate::client::Description;

pub(crate) struct Partial {
    target: PathBuf,
    data: File,
    length: u64,
    hash: Context,
    lock: File,
}

impl Partial {
    /// Takes up the download of the `announced` version of `target`, after waiting for any other
    /// that is under way. Gives `None` if the job is done: the file has that size and SHA-256.
    pub fn resume(
        target: &Path,
        Description { size, etag, sha256 }: &Description,
        report: &mut impl FnMut(Event),
    ) -> io::Result<Option<Self>> {
        if let Some(folder) = target.parent() {
            fs::create_dir_all(folder)?;
        }
        let open = |extension| {
            let path = target.with_added_extension(extension);
            File::options().read(true).write(true).create(true).truncate(false).open(path)
        };
        let lock = open("lock")?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => {
                report(Event::Waiting);
                lock.lock()?;
            }
            outcome => outcome?,
        }
        if has_size(target, *size) {
            report(Event::Checking);
            if sha256.is_none() || *sha256 == Some(sha256_of(target)?) {
                return Ok(None);
            }
        }
        let (data, hash) = (open("part")?, Context::new(&SHA256));
        let mut partial = Self { target: target.to_owned(), data, length: 0, hash, lock };

        let mut stored_etag = Vec::new();
        partial.lock.read_to_end(&mut stored_etag)?;
        if stored_etag == etag.as_bytes() {
            report(Event::Checking);
            partial.length = hash_all(&partial.data, &mut partial.hash)?;
        } else {
            partial.restart()?;
            empty(&mut partial.lock)?;
            partial.lock.write_all(etag.as_bytes())?;
        }
        Ok(Some(partial))
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    /// The SHA-256 of the bytes so far, in hexadecimal.
    pub fn sha256(&self) -> String {
        hexadecimal(self.hash.clone())
    }

    pub fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.hash.update(bytes);
        self.length += bytes.len() as u64;
        self.data.write_all(bytes)
    }

    /// Discards the bytes so far.
    pub fn restart(&mut self) -> io::Result<()> {
        (self.length, self.hash) = (0, Context::new(&SHA256));
        empty(&mut self.data)
    }

    /// Gives the file its real name.
    pub fn publish(self) -> io::Result<()> {
        self.data.sync_all()?;
        fs::rename(self.target.with_added_extension("part"), &self.target)
    }

    /// Publishes the file at `copy` in place of the bytes so far, as a link if that can be.
    pub fn publish_copy(mut self, copy: &Path) -> io::Result<()> {
        self.restart()?;
        // Hugging Face's cache has relative links, which would lead nowhere from here.
        if fs::hard_link(copy.canonicalize()?, &self.target).is_err() {
            io::copy(&mut File::open(copy)?, &mut self.data)?;
            return self.publish();
        }
        fs::remove_file(self.target.with_added_extension("part"))
    }
}

/// How many bytes of version `etag` of `target` earlier downloads have left.
pub(crate) fn length_so_far(target: &Path, etag: &str) -> u64 {
    let stored_etag = fs::read(target.with_added_extension("lock")).unwrap_or_default();
    match fs::metadata(target.with_added_extension("part")) {
        Ok(part) if stored_etag == etag.as_bytes() => part.len(),
        _ => 0,
    }
}

pub(crate) fn has_size(path: &Path, size: u64) -> bool {
    fs::metadata(path).is_ok_and(|found| found.is_file() && found.len() == size)
}

/// In hexadecimal.
pub(crate) fn sha256_of(path: &Path) -> io::Result<String> {
    let mut hash = Context::new(&SHA256);
    hash_all(&File::open(path)?, &mut hash)?;
    Ok(hexadecimal(hash))
}

/// Reads `file` to its end, and gives the count of bytes.
fn hash_all(file: &File, hash: &mut Context) -> io::Result<u64> {
    let (mut stored, mut length) = (BufReader::with_capacity(1 << 20, file), 0);
    while let bytes @ [_, ..] = stored.fill_buf()? {
        let count = bytes.len();
        hash.update(bytes);
        length += count as u64;
        stored.consume(count);
    }
    Ok(length)
}

fn hexadecimal(hash: Context) -> String {
    hash.finish().as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

fn empty(file: &mut File) -> io::Result<()> {
    file.set_len(0)?;
    file.rewind()
}
