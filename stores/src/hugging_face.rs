//! Hugging Face's cache: `models--OWNER--REPO/snapshots/COMMIT/FILE`, which links to a blob.

use std::fs;
use std::path::{Path, PathBuf};

use crate::environment::{hugging_face_home, path_in};
use crate::file_set::below;
use crate::{Program, Stored};

const PREFIX: &str = "models--";

pub fn cache() -> Option<PathBuf> {
    let named = path_in("HF_HUB_CACHE").or(path_in("HUGGINGFACE_HUB_CACHE"));
    named.or_else(|| Some(hugging_face_home()?.join("hub")))
}

/// The snapshots of `repo` in `cache`, and whether each is of `revision`. One that was fetched by
/// its commit leaves no word of the main branch, and then any may be that.
pub fn snapshots(cache: &Path, repo: &str, revision: Option<&str>) -> Vec<(PathBuf, bool)> {
    let folder = cache.join(format!("{PREFIX}{}", repo.replace('/', "--")));
    let named = fs::read_to_string(folder.join("refs").join(revision.unwrap_or("main"))).ok();
    let commit = named.as_deref().map(str::trim).or(revision);
    let judge = |(name, entry): (String, walkdir::DirEntry)| {
        (entry.into_path(), commit.is_none_or(|commit| name == commit))
    };
    below(&folder.join("snapshots"), 1..=1).map(judge).collect()
}

/// Each repository's models, those of its main branch first, and each blob once.
pub fn models(program: Program, cache: &Path) -> Vec<Stored> {
    let (mut all, mut blobs) = (Vec::new(), Vec::new());
    for (folder, _) in below(cache, 1..=1) {
        let Some(repo) = folder.strip_prefix(PREFIX).map(|it| it.replace("--", "/")) else {
            continue;
        };
        let mut removal =
            ["hf", "cache", "rm", &format!("model/{repo}")].map(String::from).to_vec();
        if program != Program::HuggingFace {
            removal.extend(["--cache-dir".to_owned(), cache.display().to_string()]);
        }
        let mut snapshots = snapshots(cache, &repo, None);
        snapshots.sort_by_key(|(_, is_main)| !is_main);
        for model in snapshots.iter().flat_map(|it| Stored::of_repository(program, &repo, &it.0)) {
            let blob = fs::read_link(&model.path).ok().and_then(|it| Some(it.file_name()?.into()));
            let blob: (PathBuf, _) = (blob.unwrap_or(model.name.clone().into()), model.bytes);
            if !blobs.contains(&blob) {
                blobs.push(blob);
                all.push(Stored { removal: removal.clone(), ..model });
            }
        }
        blobs.clear();
    }
    all
}
