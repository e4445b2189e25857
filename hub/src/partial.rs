//! The disk's side of a download: files that take their real names only when all are whole.
//!
//! `NAME.part` holds the bytes so far. `NAME.lock` keeps two downloads of one file apart, and
//! holds a line with the ETag of those bytes, or of `NAME` once there is no part, so that two
//! versions are never joined. `NAME.copy` is another cache's file on its way in, and `NAME.old` an
//! earlier version that Windows would not delete while it was in use.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufReader, Read, Seek, Write};
use std::path::{Path, PathBuf};

use lodger_files::sha256::Sha256;

use crate::client::Description;
use crate::{Event, Mismatch};

/// Those of the files that a download keeps beside its own.
pub(crate) const EXTENSIONS: [&str; 7] = ["part", "lock", "copy", "old", "old2", "old3", "old4"];
/// What a lock file holds once it is deleted, so that whoever was waiting for it makes a new one.
const RETIRED: &str = "removed by lodger rm";

/// The sole right to download a file.
pub(crate) struct Claim {
    target: PathBuf,
    lock: File,
    /// What the lock file holds.
    etag: String,
}

/// The bytes so far.
pub(crate) struct Partial {
    data: File,
    length: u64,
    hash: Sha256,
}

/// A file that is whole and checked, and has yet to take its name.
pub(crate) struct Staged {
    path: PathBuf,
    target: PathBuf,
}

impl Claim {
    /// Waits for any other download of `target` that is under way.
    pub fn take(target: &Path, report: &mut impl FnMut(Event)) -> io::Result<Self> {
        loop {
            if let Some(claim) = Self::take_if_free(target)? {
                return Ok(claim);
            }
            report(Event::Waiting);
            let lock = open_lock(target)?;
            lock.lock()?;
            if let Some(claim) = Self::holding(target, lock)? {
                return Ok(claim);
            }
        }
    }

    /// Gives `None` rather than wait.
    pub fn take_if_free(target: &Path) -> io::Result<Option<Self>> {
        let lock = open_lock(target)?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => Ok(None),
            outcome => outcome.map_err(io::Error::from).and_then(|()| Self::holding(target, lock)),
        }
    }

    fn holding(target: &Path, mut lock: File) -> io::Result<Option<Self>> {
        let mut line = Vec::new();
        lock.read_to_end(&mut line)?;
        let etag = String::from_utf8_lossy(&line).trim_end().to_owned();
        if etag == RETIRED {
            return Ok(None);
        }
        remove(&target.with_added_extension("copy"))?;
        remove_old(target);
        Ok(Some(Self { target: target.to_owned(), lock, etag }))
    }

    /// Deletes the lock file.
    pub fn retire(mut self) -> io::Result<()> {
        remove(&lock_of(&self.target))?;
        self.record(RETIRED)
    }

    /// How the file, if there is one, came to differ from the `announced` one.
    pub fn mismatch(&self, announced: &Description) -> Option<Mismatch> {
        mismatch(&self.target, &self.etag, announced)
    }

    /// Whether the file is the `announced` one already: by its SHA-256, or else by its ETag.
    pub fn is_done(
        &mut self,
        Description { size, etag, sha256, .. }: &Description,
        report: &mut impl FnMut(Event),
    ) -> io::Result<bool> {
        if !has_size(&self.target, *size) {
            return Ok(false);
        }
        let Some(sha256) = sha256 else {
            return Ok(self.etag == *etag && !part_of(&self.target).exists());
        };
        report(Event::Checking);
        let is_done = sha256_of(&self.target)? == *sha256;
        if is_done && (self.etag != *etag || part_of(&self.target).exists()) {
            // With no ETag, neither the file nor its part is taken for any version.
            self.record("")?;
            remove(&part_of(&self.target))?;
            self.record(etag)?;
        }
        Ok(is_done)
    }

    /// Takes over what release 0.1 had fetched of version `etag` at `old`, where it kept pinned
    /// files too. A part beside a whole file stays, as it marks that file as left behind.
    pub fn adopt_part(&mut self, old: &Path, etag: &str) -> io::Result<()> {
        let lock = fs::read(lock_of(old));
        let is_wanted = lock.is_ok_and(|line| line == etag.as_bytes()) && !old.exists();
        let part = part_of(&self.target);
        if is_wanted && !part.exists() && fs::rename(part_of(old), part).is_ok() {
            self.record(etag)?;
        }
        Ok(())
    }

    /// Takes up the download of version `etag`.
    pub fn resume(&mut self, etag: &str, report: &mut impl FnMut(Event)) -> io::Result<Partial> {
        let (data, hash) = (open(part_of(&self.target))?, Sha256::default());
        let mut partial = Partial { data, length: 0, hash };
        if self.etag == etag {
            report(Event::Checking);
            partial.length = hash_all(&partial.data, &mut partial.hash)?;
        } else {
            partial.restart()?;
        }
        self.record(etag)?;
        Ok(partial)
    }

    /// Sets the bytes that have arrived aside for [`publish`].
    pub fn stage(&self, partial: Partial) -> io::Result<Staged> {
        partial.data.sync_all()?;
        Ok(Staged { path: part_of(&self.target), target: self.target.clone() })
    }

    /// Sets the file at `copy` aside instead, as a link if that can be. It is never called a part,
    /// since a part may be written to.
    pub fn stage_copy(&self, copy: &Path) -> io::Result<Staged> {
        let path = self.target.with_added_extension("copy");
        // Hugging Face's cache has relative links, which would lead nowhere from here.
        if fs::hard_link(copy.canonicalize()?, &path).is_err() {
            let mut data = File::create_new(&path)?;
            io::copy(&mut File::open(copy)?, &mut data)?;
            data.sync_all()?;
        }
        Ok(Staged { path, target: self.target.clone() })
    }

    fn record(&mut self, etag: &str) -> io::Result<()> {
        etag.clone_into(&mut self.etag);
        empty(&mut self.lock)?;
        self.lock.write_all(format!("{etag}\n").as_bytes())
    }
}

impl Partial {
    pub fn length(&self) -> u64 {
        self.length
    }

    /// The SHA-256 of the bytes so far, in hexadecimal.
    pub fn sha256(&self) -> String {
        self.hash.hex()
    }

    pub fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.hash.write_all(bytes)?;
        self.length += bytes.len() as u64;
        self.data.write_all(bytes)
    }

    /// Discards the bytes so far.
    pub fn restart(&mut self) -> io::Result<()> {
        (self.length, self.hash) = (0, Sha256::default());
        empty(&mut self.data)
    }
}

/// Gives a model's new files their names. The old version of one goes first and its new one comes
/// last, so wherever this is cut short, shards of two versions never make a whole set.
pub(crate) fn publish(files: &[Staged]) -> io::Result<()> {
    if let [first, _, ..] = files {
        set_aside(&first.target)?;
    }
    files.iter().rev().try_for_each(|Staged { path, target }| {
        if fs::rename(path, target).is_err() {
            let old = set_aside(target)?;
            fs::rename(path, target).inspect_err(|_| _ = old.map(|old| fs::rename(old, target)))?;
        }
        remove_old(target);
        remove(&part_of(target))
    })
}

/// Windows neither deletes nor replaces a file that a process has mapped, but renames it. Gives the
/// new name, if there was a file.
fn set_aside(target: &Path) -> io::Result<Option<PathBuf>> {
    if !target.is_file() {
        return Ok(None);
    }
    let free = old_names(target).find(|old| !old.exists()).ok_or(io::ErrorKind::ResourceBusy)?;
    fs::rename(target, &free).map(|()| Some(free))
}

/// Deletes the earlier versions of `target` that are no longer in use.
pub(crate) fn remove_old(target: &Path) {
    old_names(target).for_each(|old| _ = fs::remove_file(old));
}

fn old_names(target: &Path) -> impl Iterator<Item = PathBuf> {
    let extensions = EXTENSIONS.into_iter().filter(|extension| extension.starts_with("old"));
    extensions.map(|extension| target.with_added_extension(extension))
}

/// As [`Claim::mismatch`], if that is sure before anything is hashed.
pub(crate) fn plain_mismatch(target: &Path, announced: &Description) -> Option<Mismatch> {
    let line = fs::read_to_string(lock_of(target)).unwrap_or_default();
    mismatch(target, line.trim_end(), announced).filter(|_| !has_size(target, announced.size))
}

fn mismatch(target: &Path, etag: &str, announced: &Description) -> Option<Mismatch> {
    target.is_file().then(|| match etag {
        "" => Mismatch::Unknown,
        // The ETag is then that of the part.
        _ if part_of(target).exists() => Mismatch::Unknown,
        _ if etag == announced.etag => Mismatch::Damaged,
        _ => Mismatch::Outdated,
    })
}

/// Whether `shard`, which is not the first, is older than the shards before it. Release 0.1
/// replaced them one by one.
pub(crate) fn is_left_behind(shard: &Path) -> bool {
    part_of(shard).exists() && is_of_first_release(shard)
}

/// Whether release 0.1 stored `target`. It ended no line in a lock file.
pub(crate) fn is_of_first_release(target: &Path) -> bool {
    fs::read(lock_of(target)).is_ok_and(|line| !line.ends_with(b"\n"))
}

/// How much of the `announced` version of `target` seems to be here. Nothing is hashed.
pub(crate) fn length_so_far(target: &Path, announced: &Description) -> u64 {
    let line = fs::read_to_string(lock_of(target)).unwrap_or_default();
    let is_same = line.trim_end() == announced.etag;
    let may_be_same = is_same || (line.is_empty() && announced.sha256.is_some());
    match fs::metadata(part_of(target)) {
        Ok(part) if is_same => part.len().min(announced.size),
        _ if may_be_same && has_size(target, announced.size) => announced.size,
        _ => 0,
    }
}

fn has_size(path: &Path, size: u64) -> bool {
    fs::metadata(path).is_ok_and(|found| found.is_file() && found.len() == size)
}

/// In hexadecimal.
pub(crate) fn sha256_of(path: &Path) -> io::Result<String> {
    let mut hash = Sha256::default();
    hash_all(&File::open(path)?, &mut hash)?;
    Ok(hash.hex())
}

/// Deletes the file at `path`, if there is one.
pub(crate) fn remove(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        outcome => outcome,
    }
}

pub(crate) fn lock_of(target: &Path) -> PathBuf {
    target.with_added_extension("lock")
}

pub(crate) fn is_lock(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "lock")
}

/// Whether `path` is of no use once no download is under way.
pub(crate) fn is_leftover(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default().to_string_lossy();
    extension == "copy" || extension.starts_with("old")
}

fn part_of(target: &Path) -> PathBuf {
    target.with_added_extension("part")
}

/// A removal may take the folder away at any moment until the lock is in it.
fn open_lock(target: &Path) -> io::Result<File> {
    let attempt =
        || fs::create_dir_all(target.with_file_name("")).and_then(|()| open(lock_of(target)));
    attempt().or_else(|_| attempt())
}

fn open(path: PathBuf) -> io::Result<File> {
    File::options().read(true).write(true).create(true).truncate(false).open(path)
}

/// Reads `file` to its end, and gives the count of bytes.
fn hash_all(file: &File, hash: &mut Sha256) -> io::Result<u64> {
    io::copy(&mut BufReader::with_capacity(1 << 20, file), hash)
}

fn empty(file: &mut File) -> io::Result<()> {
    file.set_len(0)?;
    file.rewind()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_outlasts_a_new_version_that_cannot_take_its_name() {
        let folder = tempfile::tempdir().unwrap();
        let target = folder.path().join("model.gguf");
        fs::write(&target, "old").unwrap();
        assert!(publish(&[Staged { path: part_of(&target), target: target.clone() }]).is_err());
        assert_eq!(fs::read(target).unwrap(), b"old");
    }
}
