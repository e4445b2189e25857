//! LM Studio's models folder: `OWNER/REPO/FILE`.

use std::path::{Path, PathBuf};

use lodger_files::text_file;
use serde_json::Value;

use crate::environment::in_home;
use crate::file_set::below;
use crate::{Program, Stored};

pub fn folder() -> Option<PathBuf> {
    let pointed = text_file::read(&in_home(".lmstudio-home-pointer")?).ok();
    let pointed = pointed.map(|text| PathBuf::from(text.trim()));
    let homes = [pointed, in_home(".lmstudio"), in_home(".cache/lm-studio")];
    let home = homes.into_iter().flatten().find(|home| home.is_dir())?;
    let chosen = || {
        let settings = text_file::read(&home.join("settings.json")).ok()?;
        let settings: Value = serde_json::from_str(&settings).ok()?;
        settings["downloadsFolder"].as_str().filter(|it| !it.is_empty()).map(PathBuf::from)
    };
    Some(chosen().unwrap_or_else(|| home.join("models")))
}

/// Where the file at `path` of `repo` would be, with its folders and without.
pub fn copies_of(folder: &Path, repo: &str, path: &str) -> [PathBuf; 2] {
    let folder = folder.join(PathBuf::from_iter(repo.split('/')));
    let path = PathBuf::from_iter(path.split('/'));
    [folder.join(&path), folder.join(path.file_name().unwrap_or_default())]
}

pub fn models(folder: &Path) -> impl Iterator<Item = Stored> {
    below(folder, 2..=2)
        .flat_map(|(repo, entry)| Stored::of_repository(Program::LmStudio, &repo, entry.path()))
}
