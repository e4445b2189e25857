//! The files of a repository.

use std::fs;

use lodger_gguf::Bytes;
use serde::Deserialize;

use crate::client::bad_answer;
use crate::{Error, Hub, RemoteFile, Repo, memo};

/// What a repository holds.
#[derive(Debug)]
pub struct Listing {
    /// The repository.
    pub repo: Repo,
    /// Its files.
    pub entries: Vec<Entry>,
    /// Why this is an earlier listing, if it is.
    pub stale: Option<Error>,
}

/// One file of a listing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// Its name.
    pub file: RemoteFile,
    /// Its size.
    pub bytes: Bytes,
    /// Changes whenever its content does.
    pub(crate) version: String,
}

/// A row as the hub sends it.
#[derive(Deserialize)]
struct Row {
    #[serde(rename = "type")]
    kind: String,
    path: String,
    #[serde(default)]
    size: u64,
    #[serde(default)]
    oid: String,
    /// Describes a large file, for which Git holds only a pointer.
    lfs: Option<Large>,
}

#[derive(Deserialize)]
struct Large {
    #[serde(default)]
    oid: String,
    size: u64,
}

impl Hub {
    /// Lists `repo`. If the hub cannot be reached, the last listing serves.
    pub fn list(&self, repo: &Repo) -> Result<Listing, Error> {
        let kept = self.settings.home.join("listings").join(repo.local_path()).join("main.json");
        let listing = |entries, stale| Listing { repo: repo.clone(), entries, stale };
        let ask = || self.client.pages(repo);
        // With a listing to fall back on, nobody is kept waiting.
        match if kept.exists() { ask() } else { self.patiently(ask) } {
            Ok(pages) => {
                let pages = pages.join(&b'\n');
                let entries = entries(repo, &pages).ok_or(bad_answer(repo, "no list of files"))?;
                memo::keep(&kept, &pages);
                Ok(listing(entries, None))
            }
            Err(error @ (Error::Unreachable { .. } | Error::Offline | Error::BadAnswer { .. })) => {
                match fs::read(kept).ok().and_then(|pages| entries(repo, &pages)) {
                    Some(entries) => Ok(listing(entries, Some(error))),
                    None => Err(error),
                }
            }
            Err(error) => Err(error),
        }
    }
}

/// Reads JSON lists that follow one another. A name that could not be stored here is left out.
fn entries(repo: &Repo, pages: &[u8]) -> Option<Vec<Entry>> {
    let pages = serde_json::Deserializer::from_slice(pages).into_iter::<Vec<Row>>();
    let pages: Vec<_> = pages.collect::<Result<_, _>>().ok()?;
    let entry = |row: Row| {
        let (version, size) = row.lfs.map_or((row.oid, row.size), |large| (large.oid, large.size));
        let file = repo.file(&row.path).ok().filter(|_| row.kind == "file")?;
        Some(Entry { file, bytes: Bytes(size), version })
    };
    (!pages.is_empty()).then(|| pages.into_iter().flatten().filter_map(entry).collect())
}
