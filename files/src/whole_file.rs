//! Writes a file that is either whole or as it was.

use std::fs::{self, File, Metadata};
use std::io::{self, Error, ErrorKind, Write};
use std::path::{self, Path};

use serde::Serialize;
use tempfile::NamedTempFile;

use crate::windows_name;

/// Drafts are removed by their name, so it is one that nobody would give a file of their own.
const DRAFT_PREFIX: &str = "lodger-unfinished-write-";
const DRAFT_LETTERS: usize = 16;
const DRAFT_SUFFIX: &str = ".part";

/// Lets `fill` write beside `path` and then renames, so that a crash or a full disk leaves the old
/// file. So does an error.
pub fn write<T, E: From<Error>>(
    path: &Path,
    fill: impl FnOnce(&File) -> Result<T, E>,
) -> Result<T, E> {
    let draft = draft(path)?;
    let filled = fill(draft.as_file())?;
    draft.as_file().sync_all()?;
    draft.persist(path).map_err(Error::from)?;
    Ok(filled)
}

/// As [`write()`], but a file that has the name by then is left as it is.
pub fn write_new<E: From<Error>>(
    path: &Path,
    fill: impl FnOnce(&File) -> Result<(), E>,
) -> Result<(), E> {
    let draft = draft(path)?;
    fill(draft.as_file())?;
    draft.as_file().sync_all()?;
    if let Err(refused) = draft.persist_noclobber(path) {
        if refused.error.kind() == ErrorKind::AlreadyExists || path.symlink_metadata().is_ok() {
            let why = "a file has appeared there, and is never overwritten; give another name";
            return Err(Error::other(why).into());
        }
        // Some file systems have only the plain rename.
        refused.file.persist(path).map_err(Error::from)?;
    }
    Ok(())
}

/// As [`write()`], for bytes that are at hand.
pub fn write_bytes(path: &Path, bytes: impl AsRef<[u8]>) -> io::Result<()> {
    write(path, |mut file| file.write_all(bytes.as_ref()))
}

/// Stores one of lodger's own files, and makes its folder if need be.
pub fn store(path: &Path, bytes: impl AsRef<[u8]>) -> io::Result<()> {
    fs::create_dir_all(path.with_file_name(""))?;
    write_bytes(path, bytes)
}

/// As [`store`], for a line of JSON.
pub fn store_json(path: &Path, value: &impl Serialize) -> io::Result<()> {
    store(path, serde_json::to_string(value)? + "\n")
}

/// Lets only its owner read `file`. On Windows a user's folders are private already.
pub fn keep_private(file: &File) -> io::Result<()> {
    #[cfg(unix)]
    file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
    let _ = file;
    Ok(())
}

/// Removes the drafts that killed processes have left in a `folder` that only lodger writes to.
pub fn sweep_own(folder: &Path) {
    sweep(folder, |name| name.starts_with("lodger-") && name.ends_with(DRAFT_SUFFIX));
}

fn draft(path: &Path) -> io::Result<NamedTempFile> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    if cfg!(windows) && windows_name::escaped(&name) != name {
        return Err(Error::other(format!(
            "Windows allows no file named {name:?}; give another name"
        )));
    }
    let folder = path::absolute(path)?.with_file_name("");
    if !folder.is_dir() {
        return Err(Error::other(format!("there is no folder {}", folder.display())));
    }
    sweep(&folder, |name| {
        let letters = name.strip_prefix(DRAFT_PREFIX).and_then(|it| it.strip_suffix(DRAFT_SUFFIX));
        letters.is_some_and(|it| it.len() == DRAFT_LETTERS)
    });
    let draft = tempfile::Builder::new()
        .prefix(DRAFT_PREFIX)
        .rand_bytes(DRAFT_LETTERS)
        .suffix(DRAFT_SUFFIX)
        .make_in(folder, |name| File::create_new(name))?;
    let file = draft.as_file();
    // Some network file systems have no locks, and there nothing is swept.
    let _ = file.lock();
    if let Ok(old) = fs::metadata(path) {
        inherit_access(file, &old);
    }
    Ok(draft)
}

/// Only root may give a file away, and some file systems have neither owners nor modes.
fn inherit_access(file: &File, old: &Metadata) {
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        let _ = fchown(file, None, Some(old.gid()));
        let _ = fchown(file, Some(old.uid()), None);
    }
    let _ = file.set_permissions(old.permissions());
}

/// A live draft is locked or empty.
fn sweep(folder: &Path, is_draft: impl Fn(&str) -> bool) {
    let is_dead =
        |file: File| file.metadata().is_ok_and(|it| it.len() > 0) && file.try_lock().is_ok();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let is_file = || entry.file_type().is_ok_and(|kind| kind.is_file());
        if is_draft(&entry.file_name().to_string_lossy())
            && is_file()
            && File::open(entry.path()).is_ok_and(is_dead)
        {
            let _ = fs::remove_file(entry.path());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_appears_under_a_new_name_in_mid_write_is_left_alone() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("copy.gguf");
        let refused = write_new(&path, |_| fs::write(&path, "theirs"));
        assert!(refused.unwrap_err().to_string().contains("never overwritten"));
        assert_eq!(fs::read_to_string(&path).unwrap(), "theirs");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
