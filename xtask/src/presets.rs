//! The presets that tasks plan, and files that hold only such a header.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use lodger_gguf::{Bytes, Metadata, TensorInfo, Writer};
use lodger_presets::{Library, Named, Preset};

use crate::workspace::root;

/// Writes a model's header, and a hole where its weights would be.
pub fn write_hollow(path: &Path, metadata: &Metadata, tensors: &[TensorInfo]) -> Result<()> {
    let (mut file, padding) = (fs::File::create(path)?, Bytes::mib(1));
    Writer::new(&mut file, metadata, tensors)?;
    let weights: Bytes = tensors.iter().map(TensorInfo::bytes).sum();
    Ok(file.set_len(file.metadata()?.len() + (weights + padding).0)?)
}

/// The built-in presets, and those in this folder of `xtask/data`.
pub fn library(folder: &str) -> Result<Library> {
    let mut library = Library::default();
    let entries = fs::read_dir(root().join("xtask/data").join(folder))?;
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.sort();
    for path in paths {
        library.add(&fs::read_to_string(&path)?).with_context(|| path.display().to_string())?;
    }
    Ok(library)
}

/// The preset of this full name.
pub fn preset<'a>(library: &'a Library, name: &str) -> Result<Preset<'a>> {
    match library.find(name)? {
        Some(Named::Preset(preset)) => Ok(preset),
        _ => anyhow::bail!("{name} is not a preset"),
    }
}
