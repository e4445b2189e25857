//! The user's own cards and presets.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;
use lodger_files::text_file;
use lodger_hardware_db::Catalog;
use lodger_presets::Library;

use crate::{Error, Result};

/// The built-in cards, and those in `cards.yaml` and `cards/`.
pub fn catalog() -> Result<Catalog> {
    let mut catalog = Catalog::default();
    read_each("cards", |text| Ok(catalog.add(text)?))?;
    Ok(catalog)
}

/// The built-in presets, and those in `presets.yaml` and `presets/`.
pub fn presets() -> Result<Library> {
    let mut library = Library::default();
    read_each("presets", |text| Ok(library.add(text)?))?;
    Ok(library)
}

fn read_each(kind: &str, mut add: impl FnMut(&str) -> anyhow::Result<()>) -> Result<()> {
    let Ok(folder) = lodger_hub::home().map(|home| home.join(kind)) else { return Ok(()) };
    let listed = fs::read_dir(&folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let beside = ["yaml", "yml"].map(|extension| folder.with_extension(extension));
    let mut paths: Vec<PathBuf> = listed.chain(beside).filter(|path| is_yaml(path)).collect();
    paths.sort();
    let read = |path: &PathBuf| {
        add(&text_file::read(path)?)
            .with_context(|| format!("correct or remove {}", path.display()))
    };
    paths.iter().try_for_each(read).map_err(Error::file)
}

/// Editors and macOS leave hidden files beside the real ones.
fn is_yaml(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    (name.ends_with(".yaml") || name.ends_with(".yml")) && !name.starts_with('.') && path.is_file()
}
