//! Where a model can be had.

use std::path::PathBuf;

use lodger_gguf::Bytes;
use lodger_hub::{RemoteFile, Settings};
use lodger_presets::Preset;

/// A file on the hub.
#[derive(Clone, Debug)]
pub struct Download {
    /// Its name.
    pub file: RemoteFile,
    /// Its address.
    pub url: String,
    /// Where `lodger pull` puts it.
    pub destination: PathBuf,
    /// The copy that `lodger pull` has made, if any.
    pub pulled: Option<PathBuf>,
    /// Whether the name is only inferred.
    pub is_unconfirmed: bool,
}

/// A model that is not on this machine, and can be had.
#[derive(Debug)]
pub struct Absent {
    /// Its name, as it would be typed.
    pub label: String,
    /// The size that it was planned with.
    pub bytes: Bytes,
    /// Its file, or one of its shards.
    pub download: Download,
}

impl Download {
    pub(crate) fn of(file: RemoteFile, settings: &Settings) -> Self {
        let (url, destination) = (settings.url(&file), settings.destination(&file));
        let pulled = settings.find_downloaded(&file);
        Self { file, url, destination, pulled, is_unconfirmed: false }
    }

    /// Where the file of `preset` is, if the preset says. A name that is only inferred gives way to
    /// that of a file on this machine. No network is used.
    pub fn of_preset(preset @ Preset { file, .. }: Preset, settings: &Settings) -> Option<Self> {
        let mut remote = RemoteFile::new(file.repository.as_ref()?, file.name.as_ref()?).ok()?;
        if file.unconfirmed_name {
            remote = settings.find_resembling(&remote, preset.bytes()).unwrap_or(remote);
        }
        let download = Self::of(remote.at(file.revision.as_deref()), settings);
        Some(Self { is_unconfirmed: file.unconfirmed_name, ..download })
    }
}
