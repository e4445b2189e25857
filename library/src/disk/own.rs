//! The models in `LODGER_HOME`.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use lodger_files::sha256;
use lodger_gguf::{Bytes, ShardName};
use lodger_hub::{Downloaded, Settings};
use lodger_presets::Library;
use lodger_stores::FileSet;

use super::model::{DiskModel, Kind};
use crate::Download;

pub(super) const CONVERTED: &str = "converted";
/// Templates and the like are not worth a line.
const LARGE: Bytes = Bytes::mib(64);

/// The downloads, under their presets' names if they have any, and then what lodger wrote. Links can
/// bring in files of the user's or of `others`, which lack the mark that a download leaves.
pub(super) fn models(
    settings: &Settings,
    presets: &Library,
    others: &[DiskModel],
) -> Vec<DiskModel> {
    let real = |path: &Path| fs::canonicalize(path).ok();
    let is_theirs = |path: &Path| others.iter().any(|it| real(&it.path) == real(path));
    let all = settings.downloads().into_iter();
    let mut downloads = Vec::from_iter(all.filter(|Downloaded { set, is_whole, lock, .. }| {
        let is_own = lock.is_some()
            || lies_in(&set.path, &settings.downloads_folder()) && !is_theirs(&set.path);
        is_own && (set.has_ending(".gguf") || !is_whole || set.bytes >= LARGE)
    }));
    downloads.sort_by(|a, b| a.name.cmp(&b.name));
    let downloaded = |download: Downloaded| {
        let Downloaded { file, name, set, is_whole, .. } = download.clone();
        let unpinned = |name: &str| name.replacen(&file.repo().to_string(), file.repo().name(), 1);
        let of_repository =
            |it: &lodger_presets::Preset| it.file.repository.as_deref() == Some(file.repo().name());
        let preset = presets.presets().filter(of_repository).find(|&preset| {
            let is_it = |it: Download| it.pulled.unwrap_or(it.destination) == set.path;
            Download::of_preset(preset, settings).is_some_and(is_it)
        });
        DiskModel {
            name: preset.map_or(name.clone(), |it| it.name()),
            kind: Kind::Download(Box::new(download)),
            path: set.path,
            bytes: set.bytes,
            is_whole,
            modelfile: None,
            aliases: vec![unpinned(&name), unpinned(&file.to_string()), name, file.to_string()],
        }
    };
    let folders = [("twins", "dummy"), ("demo", "demo")];
    let made = folders.iter().flat_map(|(folder, kind)| written(&settings.home.join(folder), kind));
    let inside = fs::read_dir(settings.home.join(CONVERTED)).into_iter().flatten().flatten();
    let mut copies = Vec::from_iter(inside.map(|it| it.path()).filter(|it| is_for_a_copy(it)));
    copies.sort();
    let copies = copies.iter().flat_map(|folder| written(folder, CONVERTED));
    downloads.into_iter().map(downloaded).chain(made).chain(copies).collect()
}

/// The models and the unfinished writes in `folder` itself. What lies deeper is the user's.
pub(super) fn written(folder: &Path, kind: &str) -> Vec<DiskModel> {
    let model = |set: FileSet| {
        let (stem, is_whole) = (ShardName::stem_of(&set.name), set.has_ending(".gguf"));
        ((is_whole || set.has_ending(".part")) && !set.name.contains('/')).then(|| DiskModel {
            name: format!("{kind}:{stem}"),
            kind: Kind::Written,
            path: set.path.clone(),
            bytes: set.bytes,
            is_whole,
            modelfile: None,
            aliases: Vec::new(),
        })
    };
    FileSet::all_in(folder, &[]).into_iter().filter_map(model).collect()
}

/// Whether no link leads out of `folder` on the way to the file at `path`.
fn lies_in(path: &Path, folder: &Path) -> bool {
    let [parent, folder] = [&path.with_file_name(""), folder].map(fs::canonicalize);
    parent.is_ok_and(|parent| folder.is_ok_and(|folder| parent.starts_with(folder)))
}

/// The folder for llama.cpp's copy of the file at `original`.
pub fn converted_folder(home: &Path, original: &Path) -> io::Result<PathBuf> {
    let path = fs::canonicalize(original)?;
    Ok(home.join(CONVERTED).join(sha256::short([path.as_os_str().as_encoded_bytes()])))
}

/// Whether [`converted_folder`] could have named it.
fn is_for_a_copy(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().as_encoded_bytes();
    name.len() == sha256::short([""]).len() && name.iter().all(u8::is_ascii_hexdigit)
}
