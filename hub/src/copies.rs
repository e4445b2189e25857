//! Finds the hub's files on this machine, with no network.

use std::fs;
use std::path::{Path, PathBuf};

use lodger_gguf::{Bytes, ShardName};
use lodger_stores::FileSet;

use crate::name::original_name;
use crate::{Entry, RemoteFile, Repo, Settings, partial};

impl Settings {
    /// Where a download puts `file`.
    pub fn destination(&self, file: &RemoteFile) -> PathBuf {
        self.downloads_folder().join(file.local_path())
    }

    /// A copy of `file` in any program's cache, with any other shards beside it. Together they should have this
    /// `size`. `sums` are the shards' SHA-256 sums, if those are known.
    pub fn find_on_disk(&self, file: &RemoteFile, size: Bytes, sums: &[&str]) -> Option<PathBuf> {
        let by_sum = sums.iter().filter(|_| sums.len() == 1);
        let by_sum = by_sum.flat_map(|sum| self.stores.places_by_sum(sum));
        let mut by_name = self.stores.places_by_name(file.repo().name(), file.path());
        by_name.retain(|_| file.repo().revision().is_none());
        let places = self.find_downloaded(file).into_iter().chain(self.shared_sets(file, sums));
        let found =
            places.chain(by_sum).chain(by_name).find(|it| size_with_shards(it) == Some(size));
        // What was pulled counts at any size: a preset's may be inexact, and publishers replace files.
        found.or_else(|| self.find_downloaded(file))
    }

    /// The copy of `file` that lodger has downloaded, or else that in Hugging Face's cache.
    pub fn find_cached(&self, file: &RemoteFile, sums: &[&str]) -> Option<PathBuf> {
        self.find_downloaded(file).or_else(|| self.shared_sets(file, sums).into_iter().next())
    }

    /// The copy of `file` that lodger has downloaded, with any other shards, whatever its size.
    pub fn find_downloaded(&self, file: &RemoteFile) -> Option<PathBuf> {
        let whole = |file: &RemoteFile| {
            let paths = Vec::from_iter(file.shards().iter().map(|it| self.destination(it)));
            let is_mixed = paths[1..].iter().any(|it| partial::is_left_behind(it));
            Some(self.destination(file))
                .filter(|_| !is_mixed && paths.iter().all(|it| it.is_file()))
        };
        // Release 0.1 kept a pinned file with those of the main branch.
        let unpinned = file.unpinned();
        let is_old = |shard: &RemoteFile| partial::is_of_first_release(&self.destination(shard));
        whole(file).or_else(|| whole(&unpinned).filter(|_| unpinned.shards().iter().all(is_old)))
    }

    /// The files of `repo` that lodger has downloaded, and then those in Hugging Face's cache.
    pub(crate) fn entries_on_disk(&self, repo: &Repo) -> Vec<Entry> {
        let snapshots = self.stores.snapshots(repo.name(), repo.revision()).into_iter();
        let snapshots = snapshots.filter_map(|(folder, is_wanted)| is_wanted.then_some(folder));
        let ours = self.downloads_folder().join(repo.local_path());
        let entry = |set: FileSet| {
            let file = repo.file(&original_name(Path::new(&set.name))?).ok()?;
            let entries =
                file.shards().into_iter().zip(shards_of(&set.path)).filter_map(|(file, path)| {
                    Some(Entry {
                        file,
                        bytes: Bytes(path.metadata().ok()?.len()),
                        version: String::new(),
                    })
                });
            set.has_ending(".gguf").then_some(entries)
        };
        let sets = [ours].into_iter().chain(snapshots).flat_map(|it| FileSet::all_in(&it, &[]));
        sets.filter_map(entry).flatten().collect()
    }

    /// Every other version of `file` in any cache, of whichever revision.
    pub(crate) fn copies(&self, file: &RemoteFile) -> Vec<PathBuf> {
        let main = self.downloads_folder().join(file.repo().name());
        let is_revision = |folder: &PathBuf| {
            let name = folder.file_name().and_then(|name| name.to_str()?.split('@').next());
            name.is_some_and(|name| main.ends_with(name))
        };
        let owned = fs::read_dir(main.with_file_name("")).into_iter().flatten().flatten();
        let snapshots =
            self.stores.snapshots(file.repo().name(), None).into_iter().map(|(folder, _)| folder);
        let folders = owned.map(|entry| entry.path()).filter(is_revision).chain(snapshots);
        let paths = folders.map(|folder| folder.join(file.path()));
        let paths = paths.chain(self.stores.places_by_name(file.repo().name(), file.path()));
        paths.filter(|it| it.is_file() && *it != self.destination(file)).collect()
    }

    /// The whole sets in Hugging Face's cache that are `file`'s: by their sums, after which that
    /// cache names its blobs, and where those do not tell, by their revision.
    fn shared_sets(&self, file: &RemoteFile, sums: &[&str]) -> Vec<PathBuf> {
        let judge = |(snapshot, is_wanted): (PathBuf, bool)| {
            let blob = |shard: &RemoteFile| {
                let link = fs::read_link(snapshot.join(shard.path())).ok()?;
                Some(link.file_name()?.to_str()?.to_owned()).filter(|name| name.len() == 64)
            };
            let is_pinned = file.revision().is_some_and(|commit| snapshot.ends_with(commit));
            let is_right = match file.shards().iter().map(blob).collect::<Option<Vec<_>>>() {
                Some(blobs) if !sums.is_empty() => is_pinned || blobs == sums,
                _ => is_wanted,
            };
            let path = snapshot.join(file.path());
            (is_right && size_with_shards(&path).is_some()).then_some(path)
        };
        self.stores
            .snapshots(file.repo().name(), file.revision())
            .into_iter()
            .filter_map(judge)
            .collect()
    }
}

impl RemoteFile {
    /// The file in the current folder that has its name and, with its shards, this `size`. It may
    /// be another.
    pub fn namesake(&self, size: Bytes) -> Option<PathBuf> {
        Some(PathBuf::from(self.name())).filter(|path| size_with_shards(path) == Some(size))
    }
}

/// The file at `path`, or all the shards of which that is one.
pub(crate) fn shards_of(path: &Path) -> Vec<PathBuf> {
    let shard = path.file_name().and_then(|name| ShardName::parse(name.to_str()?));
    let Some(shard) = shard else { return vec![path.to_owned()] };
    let name = |number| ShardName { number, ..shard }.to_string();
    (1..=shard.count).map(|number| path.with_file_name(name(number))).collect()
}

/// `None` unless every shard is there.
fn size_with_shards(path: &Path) -> Option<Bytes> {
    let size = |shard: PathBuf| Some(Bytes(shard.metadata().ok().filter(|it| it.is_file())?.len()));
    shards_of(path).into_iter().map(size).sum()
}
