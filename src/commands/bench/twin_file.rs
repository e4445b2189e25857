//! Twins are written once, and kept in `LODGER_HOME`.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use lodger_files::whole_file;
use lodger_gguf::{Bytes, Gguf};
use lodger_model::dummy::{Dummy, Twin};

use crate::interrupt::{self, Stoppable};
use crate::{output, progress};

/// Room for the header, and for other programs to go on working.
const DISK_HEADROOM: Bytes = Bytes::mib(512);

/// The path of `twin`'s file, which is written if need be. `None` if Ctrl-C stopped that.
pub fn provide(twin: &Twin) -> Result<Option<PathBuf>> {
    let folder = lodger_hub::home()?.join("twins");
    let path = folder.join(file_name(twin));
    let cannot = || format!("cannot write {}", path.display());
    if !is_at(twin, &path) {
        let _lock = lock(&folder)
            .with_context(|| format!("{}; set LODGER_HOME to another folder", cannot()))?;
        // Whoever held the lock may have written it.
        if !is_at(twin, &path) && !write(twin, &folder, &path).with_context(cannot)? {
            return Ok(None);
        }
    }
    let (name, size) = (path.file_stem().unwrap_or_default().display(), twin.model.bytes());
    output::note(format!(
        "the dummy model is kept for next time; `lodger rm dummy:{name}` frees {size}"
    ));
    Ok(Some(path))
}

fn is_at(twin: &Twin, path: &Path) -> bool {
    Gguf::open(path).is_ok_and(|file| twin.model.is(&file))
}

/// Such as `clover-q4_0-40x256-248320-skew60.gguf`.
fn file_name(Twin { label, model: Dummy { network, .. } }: &Twin) -> String {
    let name = label.preset.replace(|c: char| !c.is_alphanumeric() && !"._".contains(c), "-");
    let (layers, sizes) = (network.layers.len(), network.geometry);
    let (experts, tokens, skew) = (sizes.experts.count, sizes.vocabulary, label.skew.percent());
    format!("{name}-{layers}x{experts}-{tokens}-skew{skew}.gguf")
}

/// Lets one process write at a time, and frees the disk of what a crash has left.
fn lock(folder: &Path) -> Result<File> {
    fs::create_dir_all(folder)?;
    let lock = File::create(folder.join("lock"))?;
    let _notice = progress::notice("Waiting for another lodger to finish its dummy model");
    // Some network file systems have no locks.
    let _ = lock.lock();
    whole_file::sweep_own(folder);
    Ok(lock)
}

fn write(twin: &Twin, folder: &Path, path: &Path) -> Result<bool> {
    let size = twin.model.bytes();
    if let Ok(free) = fs4::available_space(folder).map(Bytes) {
        ensure!(
            size + DISK_HEADROOM <= free,
            "it needs {} of disk, and {free} is free; make room, move LODGER_HOME, \
             or write a smaller one with --twin-layers",
            size + DISK_HEADROOM
        );
    }
    output::note(format!(
        "writing a dummy model of {}, with random weights ({size})",
        twin.label.preset
    ));
    interrupt::listen()?;
    let bar = progress::bar("Writing {wide_bar} {binary_bytes} of {binary_total_bytes}");
    bar.set_length(size.0);
    let fill =
        |file: &File| Ok(twin.model.write(Stoppable(file), |done| bar.set_position(done.0))?);
    let (outcome, was_stopped) = interrupt::during(|| whole_file::write(path, fill));
    if was_stopped { Ok(false) } else { outcome.map(|()| true) }
}
