//! Getting a model onto this machine, with its companions.

mod consent;
mod watch;

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use lodger_gguf::{Bytes, Gguf};
use lodger_hub::{Hub, Settings, Transfer};

use crate::model::{Absent, companions};
use crate::output;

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
    let hub = Hub::new(Settings::from_env()?)?;
    let size_up = |shard| {
        hub.size_up(shard).map_err(|error| match error {
            lodger_hub::Error::Missing(_) => {
                anyhow!("{error}\n`lodger fit hf:{}` lists the files", download.file.repo())
            }
            _ => error.into(),
        })
    };
    let transfers = download.file.shards().iter().map(size_up).collect::<Result<Vec<_>>>()?;
    let size: Bytes = transfers.iter().map(|transfer| transfer.size).sum();
    let remaining: Bytes = transfers.iter().map(|transfer| transfer.remaining).sum();
    // Some presets know only a rounded size.
    if size.0.abs_diff(planned.0) > planned.0 / 100 {
        output::warn(&[format!(
            "{label} has {size} on the hub, and was planned as {planned}; \
             plan again once it is here"
        )]);
    }

    let folder = download.destination.parent().unwrap_or(Path::new("."));
    check_disk(label, remaining, folder)?;
    if !transfers.iter().all(Transfer::has_checksum) {
        output::warn(&[format!(
            "the hub gives no SHA-256 for {label}, so only its size is checked"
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
    for transfer in &transfers {
        watch::complete(&hub, transfer)?;
    }
    Ok(Some(Gguf::open(&download.destination)?))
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

/// Fetches the companions that `model` needs and lacks, and gives the paths of all that are here.
/// The model runs without them, so a failure is only a warning.
pub fn companions_of(model: &Gguf) -> Vec<PathBuf> {
    let fetch = |name| -> Result<PathBuf> {
        let hub = Hub::new(Settings::from_env()?)?;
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
