//! Finds the hub's files on this machine, with no network.

use std::fs;
use std::path::{Path, PathBuf};

use lodger_gguf::Bytes;

use crate::{RemoteFile, Settings};

impl Settings {
    /// Where a download puts `file`.
    pub fn destination(&self, file: &RemoteFile) -> PathBuf {
        self.home.join("hub").join(file.local_path())
    }

    /// A copy of `file` in the current folder or in a cache, with any other shards beside it.
    /// Publishers share names, so together they must have this `size`.
    pub fn find_on_disk(&self, file: &RemoteFile, size: Bytes) -> Option<PathBuf> {
        let ours = [PathBuf::from(file.name()), self.destination(file)];
        let mut places = ours.into_iter().chain(self.shared_copies(file));
        places.find(|path| size_with_shards(file, path) == Some(size))
    }

    /// The copy of `file` that lodger has downloaded, with any other shards, whatever its size.
    pub fn find_downloaded(&self, file: &RemoteFile) -> Option<PathBuf> {
        Some(self.destination(file)).filter(|path| size_with_shards(file, path).is_some())
    }

    /// As [`find_downloaded`](Self::find_downloaded), or else in Hugging Face's cache.
    pub fn find_cached(&self, file: &RemoteFile) -> Option<PathBuf> {
        self.find_downloaded(file).or_else(|| self.shared_copies(file).into_iter().next())
    }

    /// The versions of `file` in Hugging Face's cache. That of its own revision comes first.
    pub(crate) fn shared_copies(&self, file: &RemoteFile) -> Vec<PathBuf> {
        let Some(cache) = &self.shared_cache else { return Vec::new() };
        let repo = cache.join(format!("models--{}", file.repo().to_string().replace('/', "--")));
        let latest = fs::read_to_string(repo.join("refs/main")).unwrap_or_default();
        let wanted = file.revision().unwrap_or(latest.trim());
        let snapshots = fs::read_dir(repo.join("snapshots")).into_iter().flatten().flatten();
        let mut snapshots: Vec<_> = snapshots.collect();
        snapshots.sort_by_key(|snapshot| (snapshot.file_name() != wanted, snapshot.file_name()));
        let copies = snapshots.iter().map(|snapshot| snapshot.path().join(file.path()));
        copies.filter(|copy| copy.is_file()).collect()
    }
}

/// `None` unless every shard of `file` is in the folder of `path`.
fn size_with_shards(file: &RemoteFile, path: &Path) -> Option<Bytes> {
    let size = |shard: &RemoteFile| {
        let found = fs::metadata(path.with_file_name(shard.name())).ok()?;
        found.is_file().then_some(Bytes(found.len()))
    };
    file.shards().iter().map(size).sum()
}
