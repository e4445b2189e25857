//! Brings one revision of a file, with its other shards, from the hub into the cache.

use std::io;
use std::path::{Path, PathBuf};

use lodger_gguf::Bytes;

use crate::client::Description;
use crate::copies::shards_of;
use crate::partial::{self, Claim, Staged};
use crate::{Error, Event, Hub, Mismatch, Progress, RemoteFile, Result};

/// How often a download starts again because its publisher has replaced the file.
const MOST_RESTARTS: usize = 3;

/// A download that has been sized, and not begun.
pub struct Transfer {
    /// What it fetches, with any other shards.
    pub file: RemoteFile,
    /// The size of that.
    pub size: Bytes,
    /// The part that is not on this machine yet.
    pub remaining: Bytes,
    shards: Vec<Shard>,
}

/// One file of a transfer.
pub(crate) struct Shard {
    /// At the commit of the first shard, if the hub names that.
    pub file: RemoteFile,
    pub path: PathBuf,
    pub announced: Description,
    /// What any cache holds elsewhere under this name and size, if a SHA-256 can vouch for it.
    copies: Vec<PathBuf>,
}

impl Transfer {
    /// Whether the hub gave a SHA-256 to hold every shard to.
    pub fn has_checksum(&self) -> bool {
        self.shards.iter().all(|shard| shard.announced.sha256.is_some())
    }

    /// Whether the copy at `path`, or a shard beside it, has another SHA-256 than the hub gave.
    pub fn differs_from(&self, path: &Path) -> bool {
        self.shards.iter().zip(shards_of(path)).any(|(Shard { announced, .. }, path)| {
            announced.sha256.is_some() && announced.sha256 != partial::sha256_of(&path).ok()
        })
    }

    /// The files that it is sure to replace, and why. Hashing may show more of them.
    pub fn replaces(&self) -> impl Iterator<Item = (&str, Mismatch)> {
        self.shards.iter().filter_map(|Shard { file, path, announced, .. }| {
            Some((file.name(), partial::plain_mismatch(path, announced)?))
        })
    }
}

impl Hub {
    /// Gives the file's path in the cache. One that is there already needs no network.
    pub fn download(&self, file: &RemoteFile, mut report: impl FnMut(Progress)) -> Result<PathBuf> {
        if let Some(path) = self.settings.find_downloaded(file) {
            return Ok(path);
        }
        self.complete(&self.size_up(file)?, |event| {
            if let Event::Advanced(progress) = event {
                report(progress);
            }
        })
    }

    /// Asks the hub about `file` and its other shards, and sees how much is here. Nothing is written.
    pub fn size_up(&self, file: &RemoteFile) -> Result<Transfer> {
        let (mut shards, mut commit) = (Vec::new(), None);
        let (mut size, mut remaining) = (Bytes::ZERO, Bytes::ZERO);
        for file in file.shards() {
            let (path, mut copies) =
                (self.settings.destination(&file), self.settings.copies(&file));
            let file = file.at(commit.as_deref());
            let announced = self.patiently(|| self.client.describe(&file))?;
            commit = commit.or(announced.commit.clone());
            let file = file.at(commit.as_deref());
            copies.extend(
                announced.sha256.iter().flat_map(|it| self.settings.stores.places_by_sum(it)),
            );
            let may_be_it =
                |copy: &Path| partial::length_so_far(copy, &announced) == announced.size;
            copies.retain(|copy| announced.sha256.is_some() && may_be_it(copy));
            size += Bytes(announced.size);
            if copies.is_empty() {
                remaining += Bytes(announced.size - partial::length_so_far(&path, &announced));
            }
            shards.push(Shard { file, path, announced, copies });
        }
        Ok(Transfer { file: file.clone(), size, remaining, shards })
    }

    /// Goes on from where any earlier download stopped, and gives the file's path in the cache.
    /// Lengths are checked, and SHA-256 sums if the hub gives them. An earlier version stays as it
    /// is until all of this one is here.
    pub fn complete(&self, transfer: &Transfer, mut report: impl FnMut(Event)) -> Result<PathBuf> {
        let first = &transfer.shards[0].path;
        let mut claim = Claim::take(first, &mut report).map_err(storing(first))?;
        for Shard { path, .. } in &transfer.shards[1..] {
            if partial::is_left_behind(path) {
                partial::remove(path).map_err(storing(path))?;
            }
        }
        let mut staged = self.stage_all(transfer, &mut claim, &mut report);
        for _ in 0..MOST_RESTARTS {
            if matches!(staged, Err(Error::Replaced(_))) {
                report(Event::Restarting);
                staged = self.stage_all(&self.size_up(&transfer.file)?, &mut claim, &mut report);
            }
        }
        partial::publish(&staged?).map_err(storing(first))?;
        Ok(self.settings.destination(&transfer.file))
    }

    /// Fails with [`Error::Replaced`] if the hub no longer has what it announced.
    pub(crate) fn confirm(&self, Shard { file, announced, .. }: &Shard) -> Result<()> {
        let now = self.patiently(|| self.client.describe(file))?;
        let is_same = (&now.etag, now.size) == (&announced.etag, announced.size);
        if is_same { Ok(()) } else { Err(Error::Replaced(file.clone())) }
    }

    /// The claim on the `first` shard stands for the whole set.
    fn stage_all(
        &self,
        Transfer { shards, size, .. }: &Transfer,
        first: &mut Claim,
        report: &mut impl FnMut(Event),
    ) -> Result<Vec<Staged>> {
        let (mut staged, mut before) = (Vec::new(), 0);
        for (index, shard) in shards.iter().enumerate() {
            let report = &mut |event: Event| match event {
                Event::Advanced(Progress { done, .. }) => {
                    report(Event::Advanced(Progress { done: before + done, total: size.0 }));
                }
                other => report(other),
            };
            let own = (index > 0).then(|| Claim::take(&shard.path, report));
            let mut own = own.transpose().map_err(storing(&shard.path))?;
            staged.extend(self.stage(shard, own.as_mut().unwrap_or(first), report)?);
            before += shard.announced.size;
        }
        // A mirror may name no commit, and give no sum that would show a change.
        let is_vouched_for = |Shard { announced, .. }: &&Shard| {
            announced.sha256.is_some() && (announced.commit.is_some() || shards.len() == 1)
        };
        shards.iter().filter(|it| !is_vouched_for(it)).try_for_each(|it| self.confirm(it))?;
        Ok(staged)
    }

    /// Gives `None` if the announced version is in place already.
    fn stage(
        &self,
        shard @ Shard { file, path, announced, copies }: &Shard,
        claim: &mut Claim,
        report: &mut impl FnMut(Event),
    ) -> Result<Option<Staged>> {
        if claim.is_done(announced, report).map_err(storing(path))? {
            return Ok(None);
        }
        if let Some(why) = claim.mismatch(announced) {
            report(Event::Replacing(file.name(), why));
        }
        let old = self.settings.destination(&file.unpinned());
        claim.adopt_part(&old, &announced.etag).map_err(storing(path))?;
        let mut partial = claim.resume(&announced.etag, report).map_err(storing(path))?;
        let is_genuine = |copy: &&PathBuf| {
            report(Event::Checking);
            partial::sha256_of(copy).ok() == announced.sha256
        };
        if let Some(copy) = copies.iter().find(is_genuine) {
            return claim.stage_copy(copy).map(Some).map_err(storing(path));
        }

        self.fetch_rest(shard, &mut partial, report)?;
        let has_wrong_sum = announced.sha256.as_ref().is_some_and(|sum| *sum != partial.sha256());
        if partial.length() != announced.size || has_wrong_sum {
            partial.restart().map_err(storing(path))?;
            self.confirm(shard)?;
            return Err(Error::Corrupt(file.clone()));
        }
        claim.stage(partial).map(Some).map_err(storing(path))
    }
}

pub(crate) fn storing(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| Error::Storage { path: path.to_owned(), cause }
}
