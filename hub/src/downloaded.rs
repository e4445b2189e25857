//! What lodger has downloaded, whole or in part.

use std::fs;
use std::path::{Path, PathBuf};

use lodger_gguf::Bytes;
use lodger_stores::FileSet;

use crate::copies::shards_of;
use crate::name::original_name;
use crate::partial::{self, Claim, EXTENSIONS};
use crate::{Error, Reference, RemoteFile, Result, Settings};

/// A file of the hub, with its other shards.
#[derive(Clone, Debug)]
pub struct Downloaded {
    /// Its name there.
    pub file: RemoteFile,
    /// `OWNER/REPO:QUANT`, or `OWNER/REPO/FILE`.
    pub name: String,
    /// What is here of it.
    pub set: FileSet,
    /// Whether that is all of it.
    pub is_whole: bool,
    /// The lock file that every release leaves beside a download, and holds while it writes.
    pub lock: Option<PathBuf>,
}

impl Settings {
    /// Every download, of this release or of an earlier one.
    pub fn downloads(&self) -> Vec<Downloaded> {
        let inside = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
        // Hugging Face's cache may share the folder, and no owner has `--` in its name.
        let owners = inside(&self.downloads_folder())
            .filter(|owner| !owner.file_name().to_string_lossy().contains("--"));
        let folders = owners.flat_map(|owner| inside(&owner.path()));
        folders.filter_map(|folder| self.downloads_in(&folder.path())).flatten().collect()
    }

    fn downloads_in(&self, folder: &Path) -> Option<Vec<Downloaded>> {
        let name = original_name(folder.strip_prefix(self.downloads_folder()).ok()?)?;
        let Reference { repo, .. } = Reference::parse(&format!("hf:models/{name}"))?.ok()?;
        let mut sets = FileSet::all_in(folder, &EXTENSIONS);
        sets.retain(|set| !set.files.iter().all(|path| partial::is_lock(path)));
        for set in &mut sets {
            set.name = original_name(Path::new(&set.name))?;
        }
        let download = |set: &FileSet| {
            let file = repo.file(&set.name).ok()?;
            let (name, is_whole) =
                (format!("{repo}{}", set.suffix(&sets)), self.find_downloaded(&file).is_some());
            let locks = set.files.iter().filter(|path| partial::is_lock(path));
            let notes: u64 = locks.filter_map(|lock| Some(lock.metadata().ok()?.len())).sum();
            let set = FileSet { bytes: set.bytes.saturating_sub(Bytes(notes)), ..set.clone() };
            let lock = Some(partial::lock_of(&set.path)).filter(|lock| lock.exists());
            Some(Downloaded { file, name, set, is_whole, lock })
        };
        Some(sets.iter().filter_map(download).collect())
    }

    /// Deletes the earlier versions of the download at `path` that were in use when they were
    /// replaced. Beside any other file, such names are the user's.
    pub fn remove_replaced(&self, path: &Path) {
        if path.starts_with(self.downloads_folder()) && partial::lock_of(path).exists() {
            shards_of(path).iter().for_each(|shard| partial::remove_old(shard));
        }
    }

    /// Deletes `download`, and the folders that this empties.
    pub fn remove(&self, Downloaded { file, set, .. }: &Downloaded) -> Result<()> {
        let failed = |cause| Error::Removal { path: set.path.clone(), cause };
        // Taking the claim deletes these.
        let files = Vec::from_iter(set.files.iter().filter(|path| !partial::is_leftover(path)));
        let claim = Claim::take_if_free(&set.path).map_err(failed)?;
        let claim = claim.ok_or_else(|| Error::Downloading(file.clone()))?;
        if !files.iter().all(|path| path.exists()) {
            return Err(Error::Changed(file.clone()));
        }
        let own_lock = partial::lock_of(&set.path);
        let others = set.files.iter().filter(|path| **path != own_lock);
        others.into_iter().try_for_each(|path| partial::remove(path)).map_err(failed)?;
        claim.retire().map_err(failed)?;
        let folders = set.path.ancestors().skip(1).take_while(|it| *it != self.downloads_folder());
        // Only an empty one can be removed.
        let _ = folders.into_iter().try_for_each(fs::remove_dir);
        Ok(())
    }
}
