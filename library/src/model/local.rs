//! Model files on this machine.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use lodger_gguf::Gguf;
use lodger_planner::llama_cpp::Projector;
use lodger_presets::Library;
use lodger_runtime::Dialect;

use super::Model;
use crate::output;

/// How every GGUF file starts.
pub const MAGIC: &[u8] = b"GGUF";

/// Reads the header of `file`.
pub(super) fn read(file: Gguf) -> Result<Model> {
    let label = output::printable(&file.path().to_string_lossy());
    let mut model =
        Model::from_header(&label, file.metadata(), file.tensors().to_vec(), file.file_bytes())?;
    // A file that was only half patched shows it in its weights alone.
    if let Ok(Some(Dialect::Preview)) = Dialect::of(&file) {
        Arc::make_mut(&mut model.shape).needs_conversion = true;
    }
    Ok(Model { file: Some(Arc::new(file)), ..model })
}

/// Sizes the projector at `path`.
pub fn projector(path: &Path) -> Result<Projector> {
    let file = Gguf::open(path)?;
    Projector::read(file.metadata(), file.tensors())
        .with_context(|| format!("cannot use {} for --mmproj", path.display()))
}

/// Whether `path` holds a model, or part of one, which no output may overwrite.
pub fn is_at(path: &Path) -> Result<bool> {
    let mut start = Vec::new();
    // Opening a pipe could wait for ever.
    if path.is_file() {
        File::open(path)
            .and_then(|file| file.take(MAGIC.len() as u64).read_to_end(&mut start))
            .with_context(|| format!("cannot read {}", path.display()))?;
    }
    Ok(start == MAGIC)
}

pub(super) fn check_that_a_path_was_meant(path: &Path, library: &Library) -> Result<()> {
    let name = path.to_string_lossy();
    let extension = path.extension().map(|it| it.to_string_lossy().to_lowercase());
    if matches!(extension.as_deref(), Some("yaml" | "yml")) {
        bail!("{name:?} is no model; a saved plan runs with `lodger run --plan`");
    }
    if path.exists() {
        return Ok(());
    }
    if name.contains("://") {
        bail!("{name:?} is not on this machine or the hub; download the file, and give its path");
    }
    match name.split(std::path::is_separator).count() {
        _ if extension.as_deref() == Some("gguf") => Ok(()),
        1 => {
            let similar = library.similar(&name).map(|known| format!(" (similar: {known})"));
            let similar = similar.unwrap_or_default();
            bail!(
                "{name:?} is neither a file nor a preset{similar}; `lodger models` lists the presets"
            )
        }
        2 => bail!("there is no file {name:?}; a repository on the hub is written hf:{name}"),
        _ => Ok(()),
    }
}
