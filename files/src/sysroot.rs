//! The files in which Linux describes the machine.

use std::path::{Path, PathBuf};
use std::{env, fs};

/// The variable that names a folder to read `sys`, `proc`, `dev`, `etc`, `usr` and `var` from, in place of `/`.
pub const SYSROOT: &str = "LODGER_SYSROOT";

/// Where a path that is given without its first slash is.
pub fn path(relative: &str) -> PathBuf {
    let root = env::var_os(SYSROOT).filter(|root| !root.is_empty());
    root.map_or(PathBuf::from("/"), PathBuf::from).join(relative)
}

/// A file's text, without its last newline.
pub fn text(path: impl AsRef<Path>) -> Option<String> {
    Some(fs::read_to_string(path).ok()?.trim().to_owned())
}

/// What is in `folder`, each with its name.
pub fn entries(folder: PathBuf) -> impl Iterator<Item = (String, PathBuf)> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| (entry.file_name().to_string_lossy().into_owned(), entry.path()))
}
