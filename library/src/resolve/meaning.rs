//! What kind of thing a model's name is.

use std::path::Path;

use lodger_gguf::Gguf;
use lodger_hub::{Pick, Reference};
use lodger_presets::{Family, Library, Named};
use lodger_stores::Stores;

use crate::disk::{self, DiskModel, Kind};
use crate::{Error, Listener, Result};

/// How Ollama names what it has pulled from the hub.
const OLLAMAS_HUB: &str = "hf.co/";

/// In the order in which they are tried, but that a file wins over all.
pub enum Meaning<'a> {
    Hub(Reference),
    Preset(Named<'a>),
    OnDisk(Box<DiskModel>),
    Path,
}

impl<'a> Meaning<'a> {
    pub fn of(name: &Path, presets: &'a Library) -> Result<Self> {
        let Some(text) = name.to_str().filter(|_| !name.is_file()) else { return Ok(Self::Path) };
        if let Some(reference) = Reference::parse(text) {
            let pulled = text.starts_with(OLLAMAS_HUB).then(|| disk::find(name).ok()?).flatten();
            return match pulled.filter(|model| model.name.starts_with(OLLAMAS_HUB)) {
                Some(model) => Ok(Self::OnDisk(model.into())),
                None => Ok(Self::Hub(reference?)),
            };
        }
        let preset = presets.find(text);
        if let Ok(Some(named)) = preset {
            return Ok(Self::Preset(named));
        }
        let Some(model) = (if name.exists() { None } else { disk::find(name)? }) else {
            return match preset {
                Err(error) if like_an_ollama_name(text, presets).is_none() => Err(error.into()),
                _ => Ok(Self::Path),
            };
        };
        Ok(match &model.kind {
            // What broke off or was damaged can be fetched again.
            Kind::Download(download) if !model.is_whole || Gguf::open(&model.path).is_err() => {
                let (repo, path) = (download.file.repo().clone(), download.file.path().to_owned());
                Self::Hub(Reference { repo, pick: Pick::File(path) })
            }
            _ => Self::OnDisk(model.into()),
        })
    }
}

/// Someone who types a preset's `name` may mean the model that Ollama has under it.
pub fn mention_ollamas(name: &Path, listener: &Listener) {
    let (start, theirs) = (format!("{}:", name.display()), Stores::from_env().ollama_models());
    if let Some(model) = theirs.iter().find(|model| model.name.starts_with(&start)) {
        let (name, theirs) = (name.display(), &model.name);
        listener
            .note(format!("{name} is lodger's preset; Ollama's model is written ollama:{theirs}"));
    }
}

/// Explains a name that is taken for a path only for want of another meaning.
pub fn check_that_a_path_was_meant(path: &Path, presets: &Library) -> Result<()> {
    let name = path.to_string_lossy();
    let extension = path.extension().map(|it| it.to_string_lossy().to_lowercase());
    let slip = match (extension.as_deref(), name.split(std::path::is_separator).count()) {
        (Some("yaml" | "yml"), _) => {
            format!("{name:?} is no model; a saved plan runs with `lodger run --plan`")
        }
        _ if path.exists() => return Ok(()),
        _ if name.contains("://") => {
            format!(
                "{name:?} is not on this machine or the hub; download the file, and give its path"
            )
        }
        (Some("gguf"), _) | (_, 3..) => return Ok(()),
        _ if name.trim().contains(' ') => {
            format!(
                "{name:?} is no model; to ask something, write `lodger run MODEL \"TEXT\"`, or use -p"
            )
        }
        (_, 2) => {
            format!("there is no file {name:?}; a repository on the hub is written hf:{name}")
        }
        _ => {
            let on_disk = || {
                let mut names = disk::all().ok()?.into_iter().map(|model| model.name);
                names.find(|known| known.to_lowercase().contains(&name.to_lowercase()))
            };
            let similar = like_an_ollama_name(&name, presets)
                .or_else(on_disk)
                .or_else(|| presets.similar(&name));
            let similar = similar.map(|known| format!(" (similar: {known})"));
            let ollama = "; Ollama's models are used once `ollama pull` has fetched them";
            format!(
                "{name:?} is neither a file nor a preset{}; `lodger models` lists the presets, \
                 and `lodger list` the models on this disk{}",
                similar.unwrap_or_default(),
                if name.contains(':') { ollama } else { "" }
            )
        }
    };
    Err(Error::UnknownModel(slip))
}

/// The preset of the model that Ollama would call `name`: `qwen3:30b`, or `qwen3-coder:latest`.
fn like_an_ollama_name(name: &str, presets: &Library) -> Option<String> {
    let start = format!("{}-", name.to_lowercase().trim_end_matches(":latest").replace(':', "-"));
    let is_it = |known: &&Family| known.name.starts_with(&start);
    let by_alias = match presets.find(start.trim_end_matches('-')) {
        Ok(Some(Named::Family(family))) => Some(family),
        _ => None,
    };
    let family = by_alias.or_else(|| presets.families().find(is_it));
    family.filter(|_| name.contains(':')).map(|family| family.name.clone())
}
