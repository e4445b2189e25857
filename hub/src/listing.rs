//! The files of a repository.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use lodger_files::whole_file;
use lodger_gguf::Bytes;
use serde::Deserialize;

use crate::client::bad_answer;
use crate::{Error, Hub, RemoteFile, Repo, Result, Settings};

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
    /// Changes whenever its content does: a large file's SHA-256. Empty for one found on disk.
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
    /// Lists `repo`. If the hub cannot be reached, what is known on this machine serves.
    pub fn list(&self, repo: &Repo) -> Result<Listing> {
        let kept = self.settings.listing_file(repo);
        let ask = || self.client.pages(repo);
        // With a listing to fall back on, nobody is kept waiting.
        match if kept.exists() { ask() } else { self.patiently(ask) } {
            Ok(pages) => {
                let pages = pages.join(&b'\n');
                let entries = entries(repo, &pages).ok_or(bad_answer(repo, "no list of files"))?;
                // A cache that cannot be written only costs time.
                let _ = whole_file::store(&kept, &pages);
                Ok(Listing { repo: repo.clone(), entries, stale: None })
            }
            Err(error) => match self.settings.last_listing(repo) {
                known if known.entries.is_empty() || !error.is_outage() => Err(error),
                known => Ok(Listing { stale: Some(error), ..known }),
            },
        }
    }
}

impl Settings {
    /// What `repo` held when it was last listed, and those of its files that are in a cache.
    fn last_listing(&self, repo: &Repo) -> Listing {
        let listed = fs::read(self.listing_file(repo)).ok().and_then(|it| entries(repo, &it));
        let all = listed.into_iter().flatten().chain(self.entries_on_disk(repo));
        let by_path = BTreeMap::from_iter(all.map(|it| (it.file.path().to_owned(), it)));
        Listing { repo: repo.clone(), entries: by_path.into_values().collect(), stale: None }
    }

    fn listing_file(&self, repo: &Repo) -> PathBuf {
        self.home.join("listings").join(repo.local_path()).join("main.json")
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
