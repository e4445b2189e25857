//! One of the files that a name offers, and where on this machine it is.

use std::cell::OnceCell;
use std::path::PathBuf;

use lodger_gguf::{Bytes, Gguf, TensorInfo};
use lodger_hub::{Hub, RemoteHeader, RemoteModel, Settings};
use lodger_presets::{Family, Preset};

use super::identity::Identity;
use super::info::ModelInfo;
use crate::disk::{DiskModel, Kind};
use crate::{Download, Error, Listener, Result};

pub struct Item {
    pub bytes: Bytes,
    pub origin: Origin,
    pub download: Option<Download>,
    pub on_disk: Option<PathBuf>,
    /// Whether that is a file in the current folder, which no cache vouches for.
    pub is_namesake: bool,
    pub model: OnceCell<ModelInfo>,
    /// Why it cannot be planned, once that has been tried among others.
    pub fault: OnceCell<Error>,
}

pub enum Origin {
    File(PathBuf),
    /// By its name.
    Preset(String),
    Remote(RemoteModel),
    Disk(Box<DiskModel>),
}

fn has_tensors(file: &Gguf, tensors: &[TensorInfo]) -> bool {
    Identity::digest(file.tensors()) == Identity::digest(tensors)
}

impl Item {
    pub fn of_family(family: &Family, listener: &Listener) -> Vec<Self> {
        let settings = Settings::from_env().ok();
        let item = |preset @ Preset { file, .. }: Preset| {
            let mut item = Self::new(preset.bytes(), Origin::Preset(preset.name()));
            if let Some(settings) = &settings
                && let Some(download) = Download::of_preset(preset, settings)
            {
                let is_it = |other: &Gguf| {
                    let key = "general.architecture";
                    other.metadata().get(key) == preset.metadata().get(key)
                        && (file.estimated || has_tensors(other, &preset.tensors()))
                };
                item.place(download, file.sha256.as_deref().as_slice(), settings, is_it, listener);
            }
            item
        };
        let mut items: Vec<_> = family.presets().map(item).collect();
        items.sort_by_key(|item| item.bytes);
        items
    }

    pub fn of_repository(
        hub: &Hub,
        files: Vec<RemoteModel>,
        listener: &Listener,
    ) -> Result<Vec<Self>> {
        let settings = Settings::from_env()?;
        let item = |remote: RemoteModel| {
            let mut item = Self::new(remote.bytes(), Origin::Remote(remote.clone()));
            // A fine-tune has the same tensors, and mostly another description.
            let is_it = |file: &Gguf| {
                hub.header(&remote).map_or(true, |RemoteHeader { metadata, tensors }| {
                    let mut keys = metadata.iter().filter(|(key, _)| key.starts_with("general."));
                    keys.all(|(key, value)| file.metadata().get(key) == Some(value))
                        && has_tensors(file, &tensors)
                })
            };
            let download = Download::of(remote.file().clone(), &settings);
            item.place(download, &remote.sums(), &settings, is_it, listener);
            item
        };
        Ok(files.into_iter().map(item).collect())
    }

    /// One of lodger's downloads can still be checked against the hub.
    pub fn on_disk(model: Box<DiskModel>) -> Result<Self> {
        let download = match &model.kind {
            Kind::Download(it) => Some(Download::of(it.file.clone(), &Settings::from_env()?)),
            _ => None,
        };
        Ok(Self { download, ..Self::new(model.bytes, Origin::Disk(model)) })
    }

    pub fn new(bytes: Bytes, origin: Origin) -> Self {
        let (model, fault) = Default::default();
        Self { bytes, origin, download: None, on_disk: None, is_namesake: false, model, fault }
    }

    /// Finds it in a cache, or else in the current folder, where `is_it` judges a file's header.
    fn place(
        &mut self,
        download: Download,
        sums: &[&str],
        settings: &Settings,
        is_it: impl Fn(&Gguf) -> bool,
        listener: &Listener,
    ) {
        self.on_disk = settings.find_on_disk(&download.file, self.bytes, sums);
        if let (None, Some(path)) = (&self.on_disk, download.file.namesake(self.bytes)) {
            self.is_namesake = Gguf::open(&path).is_ok_and(|file| is_it(&file));
            if self.is_namesake {
                self.on_disk = Some(path);
            } else {
                listener.note(format!(
                    "{} in the current folder has another header than hf:{}, and is passed over; \
                     give its path to use it",
                    path.display(),
                    download.file
                ));
            }
        }
        self.download = Some(download);
    }
}
