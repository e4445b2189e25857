//! The disk cache's folder: who may read it, and what it forgets when it is full.
//!
//! The files are their own index, so servers can share it, and one that is killed leaves it sound. A
//! file's time says when it was last wanted.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use lodger_files::whole_file;
use lodger_gguf::Bytes;

use super::file;

#[derive(Clone)]
pub(super) struct Folder {
    pub path: PathBuf,
    pub limit: Bytes,
}

impl Folder {
    /// Makes it if need be, for its user alone, and brings it within the limit.
    pub fn open(path: &Path, limit: Bytes) -> io::Result<Self> {
        fs::create_dir_all(path)?;
        #[cfg(unix)]
        fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
        whole_file::sweep_own(path);
        let folder = Self { path: path.to_owned(), limit };
        folder.make_room(&[], 0).map(|()| folder)
    }

    pub fn has(&self, name: &str) -> bool {
        self.path.join(name).exists()
    }

    pub fn write(&self, name: &str, fill: impl FnOnce(&File) -> io::Result<()>) -> io::Result<()> {
        whole_file::write(&self.path.join(name), |file| {
            whole_file::keep_private(file)?;
            fill(file)
        })
    }

    /// Notes a use of one text's files. The first count as the latest, since the others are useless without them.
    pub fn touch(&self, names: &[String]) {
        let now = SystemTime::now();
        for (name, micros) in names.iter().rev().zip(0..) {
            let file = File::options().append(true).open(self.path.join(name));
            // One that is missing, or that cannot be marked, only goes sooner.
            let _ = file.and_then(|file| file.set_modified(now + Duration::from_micros(micros)));
        }
    }

    /// Removes the files that were wanted longest ago, but not the `spared`, until `needed` bytes fit.
    pub fn make_room(&self, spared: &[String], needed: u64) -> io::Result<()> {
        let describe = |name: String| {
            let facts = fs::metadata(self.path.join(&name)).ok()?;
            Some((facts.modified().ok()?, facts.len(), name))
        };
        let mut files: Vec<_> = file::list(&self.path).filter_map(describe).collect();
        files.sort();
        let mut total = needed + files.iter().map(|(_, length, _)| length).sum::<u64>();
        for (_, length, name) in files.iter().filter(|(.., name)| !spared.contains(name)) {
            if total <= self.limit.0 {
                break;
            }
            match fs::remove_file(self.path.join(name)) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                _ => total -= length,
            }
        }
        Ok(())
    }
}
