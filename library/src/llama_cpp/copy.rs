//! The copy of an official Clover file that llama.cpp loads, kept in `LODGER_HOME`.

use std::fs::{self, File};
use std::io::BufWriter;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use anyhow::Context;
use lodger_files::{sha256, whole_file};
use lodger_gguf::{Bytes, Gguf, TensorInfo};
use lodger_model::MainlineCopy;

use crate::disk::own::converted_folder;
use crate::{Error, Event, Listener, Result, Task, pull};

/// The copy of `original`. One that is not there yet is written, if the listener agrees.
pub fn of(original: &Gguf, listener: &Listener) -> Result<PathBuf> {
    let name = original.path().display().to_string();
    let path =
        place(original).with_context(|| format!("cannot copy {name}")).map_err(Error::file)?;
    if Gguf::open(&path).is_ok() {
        return Ok(path);
    }
    let copy = MainlineCopy::of(original).map_err(|why| Error::unusable(&name, why))?;
    let Some(copy) = copy else { return Ok(original.path().to_owned()) };
    let (folder, size) =
        (path.with_file_name(""), copy.tensors.iter().map(TensorInfo::bytes).sum());
    let need = format!(
        "llama.cpp loads {name} only as a converted copy, which takes another {size} in {}",
        folder.display()
    );
    let Some(consent) = &listener.consent_to_convert else {
        return Err(Error::NotConverted(need));
    };
    pull::check_disk("the converted copy", size, &folder)?;
    listener.note(need);
    if !consent() {
        return Err(Error::NotConverted("the answer was no, so nothing was converted".into()));
    }
    let written = listener.during(Task::Converting, || write(&copy, size, &path, listener));
    written.with_context(|| format!("cannot write {}", path.display())).map_err(Error::file)?;
    Ok(path)
}

/// A folder for the original's path, and in that a name for its present contents.
fn place(original: &Gguf) -> anyhow::Result<PathBuf> {
    let modified =
        original.path().metadata()?.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default();
    let contents = sha256::short([format!("{} {}", original.file_bytes().0, modified.as_nanos())]);
    let stem = original.path().file_stem().unwrap_or_default().to_string_lossy();
    let folder = converted_folder(&lodger_hub::home()?, original.path())?;
    Ok(folder.join(format!("{stem}-{contents}.gguf")))
}

fn write(
    copy: &MainlineCopy,
    total: Bytes,
    path: &Path,
    listener: &Listener,
) -> anyhow::Result<()> {
    let folder = path.with_file_name("");
    fs::create_dir_all(&folder)?;
    // These are copies of what the original used to hold.
    for old in fs::read_dir(&folder)?.flatten().map(|entry| entry.path()) {
        if old.extension().is_some_and(|it| it == "gguf") {
            let _ = fs::remove_file(old);
        }
    }
    let mut done = Bytes::ZERO;
    let watcher = |piece| {
        done += piece;
        listener.tell(Event::Progress { done, total });
    };
    whole_file::write(path, |file: &File| Ok(copy.write(BufWriter::new(file), watcher)?))
}
