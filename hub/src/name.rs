//! The names of repositories and files on the hub.

use std::fmt;
use std::path::{Path, PathBuf};

use lodger_files::windows_name;
use lodger_gguf::ShardName;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::{Error, Result};

/// A model repository, `OWNER/NAME`, on its main branch unless a revision is given. Its name is
/// safe to use as a local path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Repo {
    name: String,
    revision: Option<Box<str>>,
}

/// A file of a repository.
#[derive(Clone, Debug, PartialEq, Eq, derive_more::Display)]
#[display("{repo}/{path}")]
pub struct RemoteFile {
    repo: Repo,
    path: String,
    /// The commit that it is fetched at, which is no part of its name.
    pin: Option<Box<str>>,
}

impl Repo {
    /// The repository `OWNER/NAME`.
    pub fn new(name: &str) -> Result<Self> {
        if name.split('/').count() != 2 || !name.split('/').all(is_plain_name) {
            return Err(Error::BadName(name.to_owned()));
        }
        Ok(Self { name: name.to_owned(), revision: None })
    }

    /// The same repository at a branch, a tag or a commit.
    pub(crate) fn at(self, revision: &str) -> Result<Self> {
        if !revision.split('/').all(is_plain_name) {
            return Err(Error::BadName(format!("{self}@{revision}")));
        }
        Ok(Self { revision: (revision != "main").then(|| revision.into()), ..self })
    }

    /// Its file at `path`, which may lie in folders.
    pub fn file(&self, path: &str) -> Result<RemoteFile> {
        let file = RemoteFile { repo: self.clone(), path: path.to_owned(), pin: None };
        let is_plain = path.split('/').all(is_plain_name);
        if is_plain { Ok(file) } else { Err(Error::BadName(file.to_string())) }
    }

    /// `OWNER/NAME`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its revision, unless that is the main branch.
    pub fn revision(&self) -> Option<&str> {
        self.revision.as_deref()
    }

    /// Where the hub lists its files, from the endpoint on.
    pub(crate) fn listing_path(&self) -> String {
        let (name, revision) = (escape(&self.name), segment(self.revision()));
        format!("/api/models/{name}/tree/{revision}?recursive=true")
    }

    /// Its folder within a cache. Each revision has its own.
    pub(crate) fn local_path(&self) -> PathBuf {
        local_path(&self.to_string())
    }
}

impl RemoteFile {
    /// The file at `path`, which may lie in folders, of the repository `OWNER/NAME`.
    pub fn new(repo: &str, path: &str) -> Result<Self> {
        Repo::new(repo)?.file(path)
    }

    /// The same file as it was at `commit`, if one is given.
    #[must_use]
    pub fn at(self, commit: Option<&str>) -> Self {
        Self { pin: commit.map(Box::from).or(self.pin), ..self }
    }

    /// All the files of the model that this is a shard of, or else this alone.
    pub fn shards(&self) -> Vec<Self> {
        let Some(shard) = ShardName::parse(&self.path) else { return vec![self.clone()] };
        let paths = (1..=shard.count).map(|number| ShardName { number, ..shard }.to_string());
        paths.map(|path| Self { path, ..self.clone() }).collect()
    }

    /// Its repository.
    pub fn repo(&self) -> &Repo {
        &self.repo
    }

    /// Its path in the repository.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// Its name without any folder.
    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or(&self.path)
    }

    pub(crate) fn revision(&self) -> Option<&str> {
        self.pin.as_deref().or(self.repo.revision())
    }

    /// Where the hub serves it, from the endpoint on.
    pub(crate) fn url_path(&self) -> String {
        let revision = segment(self.revision());
        format!("/{}/resolve/{revision}/{}", escape(&self.repo.name), escape(&self.path))
    }

    /// Its repository, at the revision that it is fetched at.
    pub(crate) fn pinned_repo(&self) -> Repo {
        let revision = self.revision().filter(|&revision| revision != "main").map(Box::from);
        Repo { name: self.repo.name.clone(), revision }
    }

    /// The file of the same name, with no pin.
    pub(crate) fn unpinned(&self) -> Self {
        Self { pin: None, ..self.clone() }
    }

    /// Where it is kept, within a cache.
    pub(crate) fn local_path(&self) -> PathBuf {
        local_path(&format!("{}/{}", self.pinned_repo(), self.path))
    }
}

impl fmt::Display for Repo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        self.revision().map_or(Ok(()), |revision| write!(f, "@{}", segment(Some(revision))))
    }
}

fn local_path(name: &str) -> PathBuf {
    let local = |it| if cfg!(windows) { windows_name::escaped(it) } else { str::to_owned(it) };
    name.split('/').map(local).collect()
}

/// The name on the hub of what a cache keeps at `path`.
pub(crate) fn original_name(path: &Path) -> Option<String> {
    let original = |part: &str| {
        let decoded = percent_decode_str(part).decode_utf8_lossy();
        let was_escaped = !decoded.contains('/') && local_path(&decoded) == Path::new(part);
        if was_escaped { decoded.into_owned() } else { part.to_owned() }
    };
    let parts = path.iter().map(|part| part.to_str().map(original));
    Some(parts.collect::<Option<Vec<_>>>()?.join("/"))
}

/// Whether this is one name within a folder, on every system.
fn is_plain_name(segment: &str) -> bool {
    !matches!(segment, "" | "." | "..")
        && !segment.contains(|c: char| c.is_control() || matches!(c, '\\' | ':'))
}

/// A revision as one part of an address or of a path.
fn segment(revision: Option<&str>) -> String {
    escape(revision.unwrap_or("main")).replace('/', "%2F")
}

fn escape(path: &str) -> String {
    const ESCAPED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    utf8_percent_encode(path, ESCAPED).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_escaped_in_its_address() {
        let file = RemoteFile::new("me/model", "Q4/é #1.gguf").unwrap();
        assert_eq!(file.url_path(), "/me/model/resolve/main/Q4/%C3%A9%20%231.gguf");
    }

    #[test]
    fn a_name_that_could_leave_the_cache_is_refused() {
        for path in ["", "../a", "a/../../b", "/a", "..\\a", "C:a", "a\n"] {
            assert!(RemoteFile::new("me/model", path).is_err(), "{path:?}");
        }
        for repo in ["model", "me/model/more", "../model", "me/"] {
            assert!(RemoteFile::new(repo, "a").is_err(), "{repo:?}");
        }
    }
}
