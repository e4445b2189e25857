//! Reads a name on the hub, as it is typed or pasted.

use lodger_gguf::QuantName;
use percent_encoding::percent_decode_str;

use crate::{Error, Repo, Result};

/// What a typed name on the hub starts with.
const PREFIXES: [&str; 2] = ["hf://", "hf:"];
/// The parts of a pasted address before the repository. Only the last is needed.
const ADDRESS: [&[&str]; 3] = [&["https://", "http://"], &["www."], &["huggingface.co/", "hf.co/"]];
/// What the hub has besides models. No owner has one of these names.
const OTHER_KINDS: [&str; 7] =
    ["datasets/", "spaces/", "kernels/", "buckets/", "papers/", "collections/", "docs/"];
/// The pages of a repository whose address goes on with a revision and a path.
const PAGES: [&str; 6] = ["/blob/", "/resolve/", "/raw/", "/blame/", "/tree/", "/commits/"];
/// The revisions that are written with their slashes.
const SPECIAL_REFS: [&str; 2] = ["refs/pr/", "refs/convert/"];

/// What `hf:[models/]OWNER/REPO[@REVISION][:QUANT or /FILE]` names.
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
    /// The one in this file or folder, or of which this is a shard.
    File(String),
}

impl Reference {
    /// Reads a name on the hub. Gives `None` if `text` does not start like one.
    pub fn parse(text: &str) -> Option<Result<Self>> {
        let [schemes, www, hosts] = ADDRESS;
        let bare = [schemes, www].iter().fold(text, |rest, it| after(rest, it).unwrap_or(rest));
        let rest = after(text, &PREFIXES).or(after(bare, hosts))?;
        if after(rest, &OTHER_KINDS).is_some() {
            return Some(Err(Error::NoModelRepo(text.to_owned())));
        }
        let rest = after(rest, &["models/"]).unwrap_or(rest);
        Some(Self::read(rest).ok_or_else(|| Error::BadName(text.to_owned())))
    }

    fn read(text: &str) -> Option<Self> {
        let (text, query) = text.split_once(['?', '#']).unwrap_or((text, ""));
        let text = text.trim_end().trim_end_matches('/');
        let (name, tail) = split_before(text, text.find('/')? + 1, &['/', '@', ':']);
        let versioned = after(tail, &["@"]).or(after(tail, &PAGES));
        let (revision, path) = versioned.map_or(("main", tail), |rest| {
            let special = SPECIAL_REFS.iter().find(|start| rest.starts_with(**start));
            split_before(rest, special.map_or(0, |start| start.len()), &['/', ':'])
        });
        let is_page = |page| after(tail, &[page]).is_some();
        // The panel that describes a file changes only the page's query.
        let shown = query.split('&').find_map(|pair| pair.strip_prefix("show_file_info="));
        let pick = match (shown, path.split_at_checked(1)) {
            (Some(path), _) => Pick::File(decoded(path)),
            (_, None) => Pick::Any,
            (_, Some((":", quant))) => Pick::Quant(decoded(quant)),
            (_, Some((_, folder))) if is_page("/tree/") && QuantName::within(folder).is_some() => {
                Pick::Quant(decoded(folder))
            }
            _ if is_page("/tree/") || is_page("/commits/") => Pick::Any,
            _ if tail.split('/').nth(1) == Some("discussions") => Pick::Any,
            (_, Some((_, path))) => Pick::File(decoded(path)),
        };
        let repo = Repo::new(&decoded(name)).ok()?.at(&decoded(revision)).ok()?;
        Some(Self { repo, pick })
    }
}

/// What follows whichever of `prefixes` starts `text`, in any case.
fn after<'a>(text: &'a str, prefixes: &[&str]) -> Option<&'a str> {
    prefixes.iter().find_map(|prefix| {
        let (start, rest) = text.split_at_checked(prefix.len())?;
        start.eq_ignore_ascii_case(prefix).then_some(rest)
    })
}

/// Cuts `text` before the first of `marks` from byte `from` on, or else at its end.
fn split_before<'a>(text: &'a str, from: usize, marks: &[char]) -> (&'a str, &'a str) {
    text.split_at(text[from..].find(marks).map_or(text.len(), |at| from + at))
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Reference {
        Reference::parse(text).unwrap().unwrap()
    }

    fn file() -> Pick {
        Pick::File("Q4/a.gguf".to_owned())
    }

    #[test]
    fn a_reference_is_read_as_it_is_typed_or_pasted() {
        for (text, pick) in [
            ("hf:me/model", Pick::Any),
            ("HF:me/model/", Pick::Any),
            ("https://huggingface.co/me/model/tree/main", Pick::Any),
            ("hf.co/me/model:Q4_K_M", Pick::Quant("Q4_K_M".to_owned())),
            ("hf:me/model/Q4/a.gguf", file()),
            ("hf://models/me/model/Q4/a.gguf", file()),
            ("hf://me/model@main/Q4/a.gguf", file()),
            ("hf://models/me/model@main", Pick::Any),
            ("hf://me/model/a@1.gguf", Pick::File("a@1.gguf".into())),
            ("huggingface.co/me/model#usage", Pick::Any),
            ("http://www.huggingface.co/me/model/discussions/3", Pick::Any),
            ("https://huggingface.co/me/model/tree/main/Q8_0", Pick::Quant("Q8_0".to_owned())),
            ("https://huggingface.co/me/model?show_file_info=Q4%2Fa.gguf", file()),
            (
                "https://huggingface.co/me/model/blob/main/%C3%A9%20.gguf",
                Pick::File("é .gguf".into()),
            ),
            ("https://huggingface.co/me/model/resolve/main/Q4/a.gguf?download=true", file()),
            ("https://huggingface.co/models/me/model/raw/main/Q4/a.gguf", file()),
        ] {
            assert_eq!(read(text), Reference { repo: Repo::new("me/model").unwrap(), pick });
        }
        assert!(Reference::parse("hf.gguf").is_none() && Reference::parse("é").is_none());
    }

    #[test]
    fn a_revision_is_read_and_printed_so_that_it_reads_again() {
        for (text, revision, pick) in [
            ("hf://me/model@v1.0/Q4/a.gguf", "v1.0", file()),
            ("hf://me/model@refs/pr/3/Q4/a.gguf", "refs/pr/3", file()),
            ("hf:me/model@refs/pr/3:Q4_0", "refs/pr/3", Pick::Quant("Q4_0".into())),
            ("hf://me/model@my%2Fbranch", "my/branch", Pick::Any),
            ("hf.co/me/model/blob/0da7a48b/Q4/a.gguf", "0da7a48b", file()),
        ] {
            let repo = Repo::new("me/model").unwrap().at(revision).unwrap();
            assert_eq!(read(&format!("hf:{repo}")).repo, repo);
            assert_eq!(read(text), Reference { repo, pick });
        }
    }

    #[test]
    fn what_names_no_model_is_refused() {
        for text in [
            "hf:",
            "hf:model",
            "hf:../x",
            "hf:%2E%2E/x",
            "hf://models/model",
            "hf://me/model@/a.gguf",
            "hf://me/model@..%2F..",
            "hf://datasets/me/model/a.gguf",
        ] {
            assert!(Reference::parse(text).unwrap().is_err(), "{text}");
        }
    }
}
