//! The model that a path stands for.

use std::fs;
use std::path::{Path, PathBuf};

use crate::{Error, Fault, Foreign, Gguf, Role, ShardName};

impl Gguf {
    /// Opens a model by its file, by any one of its shards, or by a folder that holds no other.
    /// Only headers are read.
    ///
    /// The files are mapped, so no other program may change or shorten them while they are open.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        if path.is_dir() { Self::open_shards(&only_model(path)?) } else { Self::open_shards(path) }
    }
}

/// A file of the one model in `folder`. Projectors, drafters and the like do not count beside it.
fn only_model(folder: &Path) -> Result<PathBuf, Error> {
    let entries =
        fs::read_dir(folder).map_err(|cause| Error::Open { path: folder.into(), cause })?;
    let mut names =
        Vec::from_iter(entries.flatten().filter_map(|it| it.file_name().into_string().ok()));
    names.retain(|name| name.to_lowercase().ends_with(".gguf") && !name.starts_with('.'));
    names.retain(|name| !folder.join(name).is_dir());
    names.sort();
    let model = |name: &str| ShardName::parse(name).map_or(name, |shard| shard.stem).to_owned();
    names.dedup_by_key(|name| model(name));
    let is_alone = names.len() == 1;
    names.retain(|name| match Gguf::open_shards(&folder.join(name)) {
        Ok(file) => is_alone || Role::of(file.metadata(), file.tensors()) == Role::Model,
        // With no header to go by, it may be the model that is meant, and still be arriving.
        Err(_) => !name.to_lowercase().contains("mmproj"),
    });
    match &names[..] {
        [only] => Ok(folder.join(only)),
        [] => Err(Fault::Foreign(Foreign::Folder).of(folder)),
        _ => Err(Error::SeveralModels { folder: folder.into(), names }),
    }
}
