//! Compiled kernels, which are committed beside their sources.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

/// One compiled source file, and where it belongs.
pub struct Module {
    pub path: PathBuf,
    pub bytes: Vec<u8>,
}

/// The files with this `extension` that a `folder` should have. The task of that name makes them.
pub struct Committed {
    pub task: &'static str,
    pub folder: PathBuf,
    pub extension: &'static str,
    pub modules: Vec<Module>,
}

impl Committed {
    pub fn write(&self) -> Result<()> {
        let folder = &self.folder;
        fs::create_dir_all(folder).with_context(|| format!("creating {}", folder.display()))?;
        // An untouched file keeps its time stamp, which spares the runtime a rebuild.
        for Module { path, bytes } in self.outdated() {
            fs::write(path, bytes).with_context(|| format!("writing {}", path.display()))?;
            eprintln!("wrote {}", path.display());
        }
        for orphan in self.orphans() {
            fs::remove_file(&orphan).with_context(|| format!("removing {}", orphan.display()))?;
            eprintln!("removed {}", orphan.display());
        }
        Ok(())
    }

    /// Fails unless they are there, and no others.
    pub fn check(&self) -> Result<()> {
        let problems: Vec<String> = (self.outdated())
            .map(|module| format!("{} is missing or out of date", module.path.display()))
            .chain(self.orphans().iter().map(|path| format!("{} has no source", path.display())))
            .collect();
        ensure!(problems.is_empty(), "{}\nrun `cargo xtask {}`", problems.join("\n"), self.task);
        Ok(())
    }

    fn outdated(&self) -> impl Iterator<Item = &Module> {
        self.modules.iter().filter(|it| !fs::read(&it.path).is_ok_and(|bytes| bytes == it.bytes))
    }

    fn orphans(&self) -> Vec<PathBuf> {
        let mut paths = files_with_extension(&self.folder, self.extension);
        paths.retain(|path| self.modules.iter().all(|module| module.path != *path));
        paths
    }
}

/// The matching files of a folder, sorted. A folder that does not exist has none.
pub fn files_with_extension(dir: &Path, extension: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.retain(|path| path.extension().is_some_and(|found| found == extension));
    paths.sort();
    paths
}
