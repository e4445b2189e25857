//! The model that a folder stands for.

use std::fs;
use std::path::{Path, PathBuf};

use crate::{Error, Fault, Foreign, ShardName};

/// A file of the one model in `folder`. A projector beside it does not count.
pub(crate) fn only_model(folder: &Path) -> Result<PathBuf, Error> {
    let entries =
        fs::read_dir(folder).map_err(|cause| Error::Open { path: folder.into(), cause })?;
    let mut names =
        Vec::from_iter(entries.flatten().filter_map(|it| it.file_name().into_string().ok()));
    names.retain(|name| {
        let name = name.to_lowercase();
        name.ends_with(".gguf") && !name.starts_with('.') && !name.contains("mmproj")
    });
    names.sort();
    let model = |name: &str| ShardName::parse(name).map_or(name, |shard| shard.stem).to_owned();
    names.dedup_by_key(|name| model(name));
    match &names[..] {
        [only] => Ok(folder.join(only)),
        [] => Err(Fault::Foreign(Foreign::Folder).of(folder)),
        _ => Err(Error::SeveralModels { folder: folder.into(), names }),
    }
}
