//! Folders and settings that the environment names.

use std::env;
use std::path::PathBuf;

/// The value of a variable. Pasted values come with stray blanks, and scripts unset a variable by
/// emptying it.
pub fn variable(name: &str) -> Option<String> {
    Some(env::var(name).ok()?.trim().to_owned()).filter(|value| !value.is_empty())
}

/// The path that a variable holds.
pub fn path_in(name: &str) -> Option<PathBuf> {
    variable(name).map(PathBuf::from).map(expand_home)
}

/// `path` with the user's folder in place of a leading `~`, as a shell would have it.
pub fn expand_home(path: PathBuf) -> PathBuf {
    let within = path.strip_prefix("~").ok();
    within.and_then(|rest| Some(env::home_dir()?.join(rest))).unwrap_or(path)
}

/// Where Hugging Face's own tools keep their token and their cache.
pub fn hugging_face_home() -> Option<PathBuf> {
    let caches = || path_in("XDG_CACHE_HOME").or_else(|| in_home(".cache"));
    path_in("HF_HOME").or_else(|| Some(caches()?.join("huggingface")))
}

/// A path in the user's folder, written with slashes.
pub(crate) fn in_home(path: &str) -> Option<PathBuf> {
    Some(env::home_dir()?.join(PathBuf::from_iter(path.split('/'))))
}
