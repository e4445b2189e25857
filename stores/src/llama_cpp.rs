//! llama.cpp's own cache. Earlier releases kept `OWNER_REPO_FILE` there. Later ones use Hugging
//! Face's cache, or its layout in the folder that `LLAMA_CACHE` names.

use std::path::{Path, PathBuf};

use lodger_gguf::ShardName;

use crate::environment::path_in;
use crate::{FileSet, Program, Stored};

pub fn cache() -> Option<PathBuf> {
    let caches = || if cfg!(windows) { path_in("LOCALAPPDATA") } else { dirs::cache_dir() };
    path_in("LLAMA_CACHE").or_else(|| Some(caches()?.join("llama.cpp")))
}

/// Where an earlier release put the file at `path` of `repo`.
pub fn copy_of(cache: &Path, repo: &str, path: &str) -> PathBuf {
    cache.join(format!("{repo}/{path}").replace('/', "_"))
}

/// The files of earlier releases.
pub fn models(cache: &Path) -> impl Iterator<Item = Stored> {
    let sets = FileSet::all_in(cache, &[]).into_iter();
    sets.filter(|set| set.has_ending(".gguf") && !set.name.contains('/')).map(|set| Stored {
        program: Program::LlamaCpp,
        name: ShardName::stem_of(&set.name).to_owned(),
        path: set.path,
        bytes: set.bytes,
        removal: Vec::new(),
        modelfile: None,
    })
}
