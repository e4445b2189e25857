//! Deleting a model that lodger stored.

use std::fs::{self, File, TryLockError};
use std::path::Path;

use lodger_hub::Settings;

use super::model::{DiskModel, Kind};
use super::own;
use crate::{Error, Result};

/// What is deleted for a model.
#[derive(Debug)]
pub struct Removal {
    /// The model, and then any copy of it that was converted for llama.cpp.
    pub models: Vec<DiskModel>,
}

impl Removal {
    /// Refuses what another program stored, and what another lodger is writing. Nothing is deleted yet.
    pub fn of(model: &DiskModel) -> Result<Self> {
        if let Some(program) = model.program() {
            return Err(Error::File(format!(
                "{} belongs to {program}; remove it there",
                model.name
            )));
        }
        let folder = own::converted_folder(&lodger_hub::home()?, &model.path);
        let copies = folder.iter().flat_map(|folder| own::written(folder, own::CONVERTED));
        let models = Vec::from_iter([model.clone()].into_iter().chain(copies));
        models.iter().try_for_each(|model| match &model.kind {
            Kind::Download(download) if download.lock.as_deref().is_some_and(is_locked) => {
                Err(lodger_hub::Error::Downloading(download.file.clone()).into())
            }
            Kind::Download(_) => Ok(()),
            _ => refuse_while_written(&model.path),
        })?;
        Ok(Self { models })
    }

    /// Whether it deletes all that `other` does.
    pub fn covers(&self, other: &Self) -> bool {
        other.models.iter().all(|it| self.models.iter().any(|own| own.path == it.path))
    }

    /// Deletes it, unless another lodger is still writing it.
    pub fn carry_out(&self) -> Result<()> {
        self.models.iter().try_for_each(|model| match &model.kind {
            Kind::Download(download) => Ok(Settings::from_env()?.remove(download)?),
            _ => remove_written(&model.path),
        })
    }
}

fn is_locked(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| matches!(file.try_lock(), Err(TryLockError::WouldBlock)))
}

fn refuse_while_written(path: &Path) -> Result<()> {
    if is_locked(path) {
        let name = path.display();
        return Err(Error::File(format!("another lodger is writing {name}: stop that first")));
    }
    Ok(())
}

fn remove_written(path: &Path) -> Result<()> {
    refuse_while_written(path)?;
    let failed = |cause| lodger_hub::Error::Removal { path: path.to_owned(), cause };
    fs::remove_file(path).map_err(failed)?;
    // Only an empty one can be removed.
    let _ = fs::remove_dir(path.with_file_name(""));
    Ok(())
}
