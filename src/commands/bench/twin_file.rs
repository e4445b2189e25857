//! Twins are written once, and kept in `LODGER_HOME`.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result, ensure};
use lodger_files::whole_file;
use lodger_gguf::{Bytes, Gguf};
use lodger_model::dummy::{Dummy, Twin};

use crate::commands::INTERRUPTED;
use crate::{output, progress};

/// Room for the header, and for other programs to go on working.
const DISK_HEADROOM: Bytes = Bytes::mib(512);

/// Set only while a twin is being written. Ctrl-C clears it, or ends the program if it is clear.
static WRITING: AtomicBool = AtomicBool::new(false);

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
    output::note(format!(
        "the twin is kept for next time; delete {} to free {}",
        path.display(),
        twin.model.bytes()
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
    let _notice = progress::notice("Waiting for another lodger to finish its twin");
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
    output::note(format!("writing a twin of {}, with random weights ({size})", twin.label.preset));
    ctrlc::set_handler(|| {
        if !WRITING.swap(false, Relaxed) {
            std::process::exit(INTERRUPTED.into());
        }
    })
    .context("cannot listen for Ctrl-C")?;
    let bar = progress::bar("Writing {wide_bar} {binary_bytes} of {binary_total_bytes}");
    bar.set_length(size.0);
    WRITING.store(true, Relaxed);
    let outcome = whole_file::write(path, |file| {
        twin.model.write(UntilInterrupted(file), |written| bar.set_position(written.0))?;
        Ok(true)
    });
    if WRITING.swap(false, Relaxed) { outcome } else { Ok(false) }
}

/// Fails after Ctrl-C, so that no part of a large file is left behind.
struct UntilInterrupted<'a>(&'a File);

impl Write for UntilInterrupted<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if WRITING.load(Relaxed) { self.0.write(bytes) } else { Err(io::Error::other("Ctrl-C")) }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
