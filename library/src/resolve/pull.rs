//! Getting a model onto this machine, with its companions.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use lodger_gguf::{Bytes, Gguf};
use lodger_hub::{Settings, Transfer};

use super::info::ModelInfo;
use super::{companions, hub};
use crate::{Absent, Error, Listener, Result, Task};

/// Room for other programs to go on working.
const DISK_HEADROOM: Bytes = Bytes::mib(512);

/// The file of `model`, which is downloaded or mended if need be. `None` if it is not here and not
/// `worth_downloading`. A listener that has no [consent](Listener::with_consent) is not asked.
pub fn model(
    model: &ModelInfo,
    worth_downloading: bool,
    listener: &Listener,
) -> Result<Option<Arc<Gguf>>> {
    let Some(source) = model.source() else { return model.file_here().map(Some) };
    match &model.file {
        Some(file) if source.download.pulled.as_deref() == Some(file.path()) => {
            Ok(Some(mend(&source, listener)?.map_or_else(|| file.clone(), Arc::new)))
        }
        Some(file) if !is_lookalike(&source, file, listener)? => Ok(Some(file.clone())),
        _ if !worth_downloading => Ok(None),
        _ => match download(&source, listener)? {
            Some(file) => Ok(Some(Arc::new(file))),
            None => Err(Error::Download("the answer was no, so nothing was fetched".into())),
        },
    }
}

/// Makes the `attempt`. If that lacks only its model, and someone is there to agree to the
/// download, makes it again after that.
pub(crate) fn on_demand<T>(listener: &Listener, attempt: impl Fn() -> Result<T>) -> Result<T> {
    let error = match attempt() {
        Err(error) if listener.consent.is_some() => error,
        outcome => return outcome,
    };
    let Some(absent) = error.absent() else { return Err(error) };
    let Some(file) = download(absent, listener)? else { return Err(error) };
    companions_of(&file, listener);
    attempt()
}

/// Downloads every shard, or gives `None` if the listener says no.
fn download(absent: &Absent, listener: &Listener) -> Result<Option<Gguf>> {
    let Absent { label, bytes: planned, download } = absent;
    let (hub, mut file) = (hub::connect(listener)?, download.file.clone());
    if download.is_unconfirmed {
        file = hub.look_up(&file, *planned)?;
    }
    let transfer = hub.size_up(&file).map_err(|error| match error {
        lodger_hub::Error::Missing(_) => {
            Error::Download(format!("{error}\n`lodger fit hf:{}` lists the files", file.repo()))
        }
        _ => error.into(),
    })?;
    let Transfer { size, remaining, .. } = transfer;
    // Some presets know only a rounded size.
    if size.0.abs_diff(planned.0) > planned.0 / 100 {
        listener.warn(format!(
            "{label} has {size} on the hub, and was planned as {planned}; \
             plan again once it is here"
        ));
    }

    let destination = Settings::from_env()?.destination(&file);
    let folder = destination.parent().unwrap_or(Path::new("."));
    check_disk(label, remaining, folder)?;
    if !transfer.has_checksum() {
        listener.warn(format!(
            "the hub gives no SHA-256 for {label}, so only its size and ETag are checked"
        ));
    }
    let amount = match remaining {
        Bytes::ZERO => format!("{size} to check, and whatever differs"),
        _ if remaining < size => format!("the last {remaining} of {size}"),
        _ => size.to_string(),
    };
    hub::announce(&transfer, listener);
    listener.note(format!("{label}: {amount} to download into {}", folder.display()));
    if listener.consent.as_ref().is_some_and(|consent| !consent(absent)) {
        return Ok(None);
    }
    Ok(Some(Gguf::open(hub::complete(&hub, &transfer, listener)?)?))
}

/// Holds a model that has been pulled to the hub's, and mends it. `None` if it is left as it is.
fn mend(source: &Absent, listener: &Listener) -> Result<Option<Gguf>> {
    download(source, listener).or_else(|error| match error {
        Error::Hub(lodger_hub::Error::Offline | lodger_hub::Error::Unreachable { .. }) => {
            listener.warn(format!("{} is here, and was not checked: {error}", source.label));
            Ok(None)
        }
        _ => Err(error),
    })
}

/// Whether `file`, which lodger did not download, only has the name and size of the hub's. A
/// fine-tune often has both.
fn is_lookalike(source: &Absent, file: &Gguf, listener: &Listener) -> Result<bool> {
    let (label, path) = (&source.label, file.path());
    let transfer = match hub::connect(listener)?.size_up(&source.download.file) {
        Ok(transfer) => transfer,
        Err(lodger_hub::Error::Offline) => return Ok(false),
        Err(error) => {
            listener.warn(format!("{label} is here, and was not checked: {error}"));
            return Ok(false);
        }
    };
    let task = Task::CheckingFile(&path.to_string_lossy());
    let differs = listener.during(task, || transfer.differs_from(path));
    if differs {
        listener.note(format!("{} is not the file that the hub has for {label}", path.display()));
    }
    Ok(differs)
}

/// Fetches the companions that `model` needs and lacks, and gives the paths of all that are here.
/// The model runs without them, so a failure is only a warning.
pub fn companions_of(model: &Gguf, listener: &Listener) -> Vec<PathBuf> {
    let fetch = |name| -> Result<PathBuf> {
        let hub = hub::connect(listener)?;
        let transfer = hub.size_up(&companions::on_the_hub(name)?)?;
        hub::announce(&transfer, listener);
        let path = hub::complete(&hub, &transfer, listener)?;
        listener.note(format!("fetched {name}, as the model's file lacks what it holds"));
        Ok(path)
    };
    let provide = |name| {
        let warn = |error: &Error| {
            let loss = match name {
                companions::TEMPLATE_FILE => "the built-in template serves",
                _ => "there is no block diffusion",
            };
            listener.warn(format!("without {name}, {loss}: {error}"));
        };
        companions::find(model, name).or_else(|| fetch(name).inspect_err(warn).ok())
    };
    companions::needed_by(model).into_iter().filter_map(provide).collect()
}

pub(crate) fn check_disk(label: &str, remaining: Bytes, folder: &Path) -> Result<()> {
    // The folder need not exist yet.
    let folder = std::path::absolute(folder).unwrap_or_else(|_| folder.to_owned());
    let free = folder.ancestors().find_map(|folder| fs4::available_space(folder).ok());
    let Some(free) = free.map(Bytes).filter(|_| remaining > Bytes::ZERO) else { return Ok(()) };
    let needed = remaining + DISK_HEADROOM;
    if needed <= free {
        return Ok(());
    }
    Err(Error::Download(format!(
        "{label} needs {needed} of disk in {}, and {free} is free; \
         make room, or set LODGER_HOME to a folder on another disk",
        folder.display()
    )))
}
