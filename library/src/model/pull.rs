//! Getting a model onto this machine, with its companions.

#[path = "../../../src/consent.rs"]
mod consent;
mod watch;

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use lodger_gguf::{Bytes, Gguf};
use lodger_hub::{Settings, Transfer};

use crate::model::{Absent, companions, connect};
use crate::{output, progress};

/// Room for other programs to go on working.
const DISK_HEADROOM: Bytes = Bytes::mib(512);

/// Makes the `attempt`. If that lacks only its model, and someone is there to agree to the
/// download, makes it again after that.
pub fn on_demand<T>(attempt: impl Fn() -> Result<T>) -> Result<T> {
    let error = match attempt() {
        Err(error) if consent::can_be_asked() => error,
        outcome => return outcome,
    };
    let Some(absent) = error.downcast_ref() else { return Err(error) };
    let Some(file) = model(absent, false)? else { return Err(error) };
    companions_of(&file);
    attempt()
}

/// Downloads every shard. On a terminal it asks first, unless that `is_agreed`, and gives `None`
/// if the answer is no.
pub fn model(absent: &Absent, is_agreed: bool) -> Result<Option<Gguf>> {
    let Absent { label, bytes: planned, download } = absent;
    let (hub, mut file) = (connect()?, download.file.clone());
    if download.is_unconfirmed {
        file = hub.look_up(&file, *planned)?;
    }
    let transfer = hub.size_up(&file).map_err(|error| match error {
        lodger_hub::Error::Missing { .. } => {
            anyhow!("{error}\n`lodger fit hf:{}` lists the files", file.repo())
        }
        _ => error.into(),
    })?;
    let Transfer { size, remaining, .. } = transfer;
    // Some presets know only a rounded size.
    if size.0.abs_diff(planned.0) > planned.0 / 100 {
        output::warn(&[format!(
            "{label} has {size} on the hub, and was planned as {planned}; \
             plan again once it is here"
        )]);
    }

    let destination = Settings::from_env()?.destination(&file);
    let folder = destination.parent().unwrap_or(Path::new("."));
    check_disk(label, remaining, folder)?;
    if !transfer.has_checksum() {
        output::warn(&[format!(
            "the hub gives no SHA-256 for {label}, so only its size and ETag are checked"
        )]);
    }
    let amount = match remaining {
        Bytes::ZERO => format!("{size} to check, and whatever differs"),
        _ if remaining < size => format!("the last {remaining} of {size}"),
        _ => size.to_string(),
    };
    output::note(format!("{label}: {amount} to download into {}", folder.display()));
    if !is_agreed && consent::can_be_asked() && !consent::is_given("Go ahead?")? {
        return Ok(None);
    }
    Ok(Some(Gguf::open(watch::complete(&hub, &transfer)?)?))
}

/// Holds a model that has been pulled to the hub's, and mends it. `None` if it is left as it is.
pub fn again(source: &Absent, is_agreed: bool) -> Result<Option<Gguf>> {
    model(source, is_agreed).or_else(|error| match error.downcast_ref() {
        Some(lodger_hub::Error::Offline | lodger_hub::Error::Unreachable { .. }) => {
            output::warn(&[format!("{} is here, and was not checked: {error}", source.label)]);
            Ok(None)
        }
        _ => Err(error),
    })
}

/// Whether `file`, which lodger did not download, only has the name and size of the hub's. A
/// fine-tune often has both.
pub fn is_lookalike(source: &Absent, file: &Gguf) -> Result<bool> {
    let (label, path) = (&source.label, file.path());
    let transfer = match connect()?.size_up(&source.download.file) {
        Ok(transfer) => transfer,
        Err(lodger_hub::Error::Offline) => return Ok(false),
        Err(error) => {
            output::warn(&[format!("{label} is here, and was not checked: {error}")]);
            return Ok(false);
        }
    };
    let notice = progress::notice(format!("Checking {}", path.display()))?;
    let differs = transfer.differs_from(path);
    drop(notice);
    if differs {
        output::note(format!("{} is not the file that the hub has for {label}", path.display()));
    }
    Ok(differs)
}

/// Fetches the companions that `model` needs and lacks, and gives the paths of all that are here.
/// The model runs without them, so a failure is only a warning.
pub fn companions_of(model: &Gguf) -> Vec<PathBuf> {
    let fetch = |name| -> Result<PathBuf> {
        let hub = connect()?;
        let path = watch::complete(&hub, &hub.size_up(&companions::on_the_hub(name)?)?)?;
        output::note(format!("fetched {name}, as the model's file lacks what it holds"));
        Ok(path)
    };
    let provide = |name| {
        let warn = |error: &anyhow::Error| {
            let loss = match name {
                companions::TEMPLATE_FILE => "the built-in template serves",
                _ => "there is no block diffusion",
            };
            output::warn(&[format!("without {name}, {loss}: {error:#}")]);
        };
        companions::find(model, name).or_else(|| fetch(name).inspect_err(warn).ok())
    };
    companions::needed_by(model).into_iter().filter_map(provide).collect()
}

fn check_disk(label: &str, remaining: Bytes, folder: &Path) -> Result<()> {
    // The folder need not exist yet.
    let folder = std::path::absolute(folder)?;
    let free = folder.ancestors().find_map(|folder| fs4::available_space(folder).ok());
    let Some(free) = free.map(Bytes).filter(|_| remaining > Bytes::ZERO) else { return Ok(()) };
    let needed = remaining + DISK_HEADROOM;
    ensure!(
        needed <= free,
        "{label} needs {needed} of disk in {}, and {free} is free; \
         make room, or set LODGER_HOME to a folder on another disk",
        folder.display()
    );
    Ok(())
}
