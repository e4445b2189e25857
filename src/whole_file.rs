//! Writes a file that is either whole or as it was.

use std::fs::{self, File};
use std::io::Write;
use std::path::{self, Path};

use anyhow::{Result, ensure};
use serde::Serialize;

const DRAFT_PREFIX: &str = "lodger-";
const DRAFT_LETTERS: usize = 6;
const DRAFT_SUFFIX: &str = ".part";

/// Lets `fill` write beside `path` and then renames, so that a crash or a full disk leaves the old
/// file. So does an answer of `false`, which is passed on.
pub fn write(path: &Path, fill: impl FnOnce(&File) -> Result<bool>) -> Result<bool> {
    let folder = path::absolute(path)?.with_file_name("");
    ensure!(folder.is_dir(), "there is no folder {}", folder.display());
    sweep(&folder);
    let mut draft = tempfile::Builder::new();
    let draft = draft
        .prefix(DRAFT_PREFIX)
        .rand_bytes(DRAFT_LETTERS)
        .suffix(DRAFT_SUFFIX)
        .make_in(folder, |name| File::create_new(name))?;
    // Some network file systems have no locks, and there nothing is swept.
    let _ = draft.as_file().lock();
    let is_whole = fill(draft.as_file())?;
    if is_whole {
        draft.as_file().sync_all()?;
        draft.persist(path)?;
    }
    Ok(is_whole)
}

/// Writes one of lodger's own notes, and makes its folder if need be.
pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    let text = serde_json::to_string(value)?;
    fs::create_dir_all(path.with_file_name(""))?;
    write(path, |mut file| Ok(writeln!(file, "{text}").map(|()| true)?)).map(drop)
}

/// Removes the drafts that killed processes have left in `folder`. A live one is locked or empty.
pub fn sweep(folder: &Path) {
    let is_dead =
        |file: File| file.metadata().is_ok_and(|it| it.len() > 0) && file.try_lock().is_ok();
    for path in fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
        if is_draft(&path) && File::open(&path).is_ok_and(is_dead) {
            let _ = fs::remove_file(path);
        }
    }
}

fn is_draft(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let letters = name.strip_prefix(DRAFT_PREFIX).and_then(|rest| rest.strip_suffix(DRAFT_SUFFIX));
    letters.is_some_and(|it| it.len() == DRAFT_LETTERS && it.chars().all(char::is_alphanumeric))
        && path.is_file()
}
