//! The names of repositories and files on the hub.

use std::fmt;
use std::path::PathBuf;

use lodger_gguf::{QuantName, ShardName};
use percent_encoding::percent_decode_str;

use crate::Error;

/// What a typed name on the hub starts with.
const PREFIXES: [&str; 2] = ["hf://", "hf:"];
/// The parts of a pasted address before the repository. Only the last is needed.
const ADDRESS: [&[&str]; 3] = [&["https://", "http://"], &["www."], &["huggingface.co/", "hf.co/"]];

/// A model repository, `OWNER/NAME`. Its name is safe to use as a local path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Repo(String);

/// A file of a repository, on its main branch unless a revision is given.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RemoteFile {
    repo: Repo,
    path: String,
    revision: Option<String>,
}

/// What `hf:OWNER/REPO[:QUANT or /FILE]` names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    /// The repository.
    pub repo: Repo,
    /// Which of its models.
    pub pick: Pick,
}

/// One of a repository's models, or any.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Pick {
    /// Whichever suits.
    Any,
    /// The one with this quant in its name.
    Quant(String),
    /// The one in this file, or of which this is a shard.
    File(String),
}

impl Reference {
    /// Reads a name on the hub. Gives `None` if `text` does not start like one.
    pub fn parse(text: &str) -> Option<Result<Self, Error>> {
        let [schemes, www, hosts] = ADDRESS;
        let bare = [schemes, www].iter().fold(text, |rest, it| after(rest, it).unwrap_or(rest));
        let rest = after(text, &PREFIXES).or(after(bare, hosts))?;
        let (rest, query) = rest.split_once(['?', '#']).unwrap_or((rest, ""));
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let rest = decoded(rest.trim_end().trim_end_matches('/'));
        // The panel that describes a file changes only the page's query.
        let shown = query.split('&').find_map(|pair| pair.strip_prefix("show_file_info="));
        let (repo, pick) = match (rest.match_indices('/').nth(1), rest.split_once(':')) {
            (Some((end, _)), _) => (&rest[..end], page_pick(&rest[end + 1..])),
            (None, Some((repo, quant))) => (repo, Ok(Pick::Quant(quant.to_owned()))),
            (None, None) => (&rest[..], Ok(Pick::Any)),
        };
        let pick = shown.map_or(pick, |path| Ok(Pick::File(decoded(path))));
        let repo = Repo::new(repo).map_err(|_| Error::BadName(text.to_owned()));
        Some(repo.and_then(|repo| Ok(Self { repo, pick: pick? })))
    }
}

/// What follows whichever of `prefixes` starts `text`, in any case.
fn after<'a>(text: &'a str, prefixes: &[&str]) -> Option<&'a str> {
    prefixes.iter().find_map(|prefix| {
        let (start, rest) = text.split_at_checked(prefix.len())?;
        start.eq_ignore_ascii_case(prefix).then_some(rest)
    })
}

/// What is meant by a file's `path` in a repository, or by that of a page about it.
fn page_pick(path: &str) -> Result<Pick, Error> {
    match path.splitn(3, '/').collect::<Vec<_>>()[..] {
        ["blob" | "resolve", "main", file] => Ok(Pick::File(file.to_owned())),
        ["tree", "main", folder] if QuantName::within(folder).is_some() => {
            Ok(Pick::Quant(folder.to_owned()))
        }
        ["tree" | "commits", "main", ..] | ["discussions", ..] => Ok(Pick::Any),
        ["blob" | "resolve" | "tree", revision, ..] => {
            Err(Error::OtherRevision(revision.to_owned()))
        }
        _ => Ok(Pick::File(path.to_owned())),
    }
}

impl Repo {
    /// The repository `OWNER/NAME`.
    pub fn new(name: &str) -> Result<Self, Error> {
        let is_sound = name.split('/').count() == 2 && name.split('/').all(is_plain_name);
        if is_sound { Ok(Self(name.to_owned())) } else { Err(Error::BadName(name.to_owned())) }
    }

    /// Its file at `path`, which may lie in folders.
    pub fn file(&self, path: &str) -> Result<RemoteFile, Error> {
        let file = RemoteFile { repo: self.clone(), path: path.to_owned(), revision: None };
        if path.split('/').all(is_plain_name) {
            Ok(file)
        } else {
            Err(Error::BadName(file.to_string()))
        }
    }

    /// Where the hub lists its files, from the endpoint on.
    pub(crate) fn listing_path(&self) -> String {
        format!("/api/models/{}/tree/main?recursive=true", escape(&self.0))
    }

    /// Its folder within a cache.
    pub(crate) fn local_path(&self) -> PathBuf {
        self.0.split('/').collect()
    }
}

impl RemoteFile {
    /// The file at `path`, which may lie in folders, of the repository `OWNER/NAME`.
    pub fn new(repo: &str, path: &str) -> Result<Self, Error> {
        Repo::new(repo)?.file(path)
    }

    /// The same file as it was at `revision`, or else as it is.
    #[must_use]
    pub fn at(self, revision: Option<&str>) -> Self {
        Self { revision: revision.map(str::to_owned), ..self }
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
        self.revision.as_deref()
    }

    /// Where the hub serves it, from the endpoint on.
    pub(crate) fn url_path(&self) -> String {
        let revision = escape(self.revision().unwrap_or("main"));
        format!("/{}/resolve/{revision}/{}", escape(&self.repo.0), escape(&self.path))
    }

    /// Where it is kept, within a cache.
    pub(crate) fn local_path(&self) -> PathBuf {
        self.repo.0.split('/').chain(self.path.split('/')).collect()
    }
}

impl fmt::Display for Repo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Display for RemoteFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.repo, self.path)
    }
}

/// Whether every system takes this for one name within a folder.
fn is_plain_name(segment: &str) -> bool {
    !matches!(segment, "" | "." | "..")
        && !segment.contains(|c: char| c.is_control() || matches!(c, '\\' | ':'))
}

fn escape(path: &str) -> String {
    let escape_byte = |byte: u8| {
        if byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) {
            char::from(byte).to_string()
        } else {
            format!("%{byte:02X}")
        }
    };
    path.bytes().map(escape_byte).collect()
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
    fn a_reference_is_read_as_it_is_typed_or_pasted() {
        let file = || Pick::File("Q4/a.gguf".to_owned());
        for (text, pick) in [
            ("hf:me/model", Pick::Any),
            ("HF:me/model/", Pick::Any),
            ("https://huggingface.co/me/model/tree/main", Pick::Any),
            ("hf.co/me/model:Q4_K_M", Pick::Quant("Q4_K_M".to_owned())),
            ("hf:me/model/Q4/a.gguf", file()),
            ("huggingface.co/me/model#usage", Pick::Any),
            ("http://www.huggingface.co/me/model/discussions/3", Pick::Any),
            ("https://huggingface.co/me/model/tree/main/Q8_0", Pick::Quant("Q8_0".to_owned())),
            ("https://huggingface.co/me/model?show_file_info=Q4%2Fa.gguf", file()),
            (
                "https://huggingface.co/me/model/blob/main/%C3%A9%20.gguf",
                Pick::File("é .gguf".into()),
            ),
            ("https://huggingface.co/me/model/resolve/main/Q4/a.gguf?download=true", file()),
        ] {
            let repo = Repo::new("me/model").unwrap();
            assert_eq!(
                Reference::parse(text).unwrap().unwrap(),
                Reference { repo, pick },
                "{text}"
            );
        }
        assert!(Reference::parse("hf.gguf").is_none() && Reference::parse("é").is_none());
        assert!(
            ["hf:", "hf:model", "hf:../x", "hf:%2E%2E/x", "hf.co/me/model/blob/old/a.gguf"]
                .iter()
                .all(|t| Reference::parse(t).unwrap().is_err())
        );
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
