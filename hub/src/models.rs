//! Sorts a repository's files into models.

use std::collections::{HashMap, HashSet};

use lodger_gguf::{Bytes, QuantName, ShardName};

use crate::{Entry, Error, Listing, Pick};

/// GGUF files with these in their names go with a model.
const COMPANION_WORDS: [&str; 2] = ["mmproj", "imatrix"];
/// So do those that start with these, which are drafters.
const COMPANION_PREFIXES: [&str; 3] = ["mtp-", "eagle3-", "dflash-"];

/// One GGUF model of a repository, in one file or several.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RemoteModel {
    /// Its files, in order. There is at least one.
    pub shards: Vec<Entry>,
    /// What names it after the repository: `:QUANT`, or else `/FILE`.
    pub suffix: String,
    /// The bits of a weight, if its name gives them.
    pub bits: Option<u8>,
    label: String,
    /// The first of its shards that the repository lacks.
    pub(crate) missing: Option<String>,
}

impl RemoteModel {
    /// The size of all its files.
    pub fn bytes(&self) -> Bytes {
        self.shards.iter().map(|shard| shard.bytes).sum()
    }

    fn is_companion(&self) -> bool {
        let name = self.shards[0].file.name().to_lowercase();
        COMPANION_WORDS.iter().any(|word| name.contains(word))
            || COMPANION_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
    }
}

impl Listing {
    /// The models that `pick` means, smallest first: one, or for [`Pick::Any`] at least one.
    pub fn models(&self, pick: &Pick) -> Result<Vec<RemoteModel>, Error> {
        let (companions, mut models): (Vec<_>, Vec<_>) =
            self.all_models().into_iter().partition(RemoteModel::is_companion);
        let labels: Vec<_> = models.iter().map(|model| model.label.to_lowercase()).collect();
        for (model, label) in models.iter_mut().zip(&labels) {
            if model.bits.is_some() && labels.iter().filter(|other| *other == label).count() == 1 {
                model.suffix = format!(":{}", model.label);
            }
        }
        let those = |keep: &dyn Fn(&RemoteModel) -> bool| -> Vec<_> {
            models.iter().filter(|model| keep(model)).cloned().collect()
        };
        let either = |first: Vec<_>, second| if first.is_empty() { second } else { first };
        let (wanted, found) = match pick {
            Pick::File(path) => {
                let has = |model: &&RemoteModel| model.shards.iter().any(|s| s.file.path() == path);
                (path, models.iter().chain(&companions).filter(has).cloned().collect())
            }
            _ if models.is_empty() => return Err(self.no_gguf()),
            Pick::Any => {
                return Ok(either(those(&|model| model.missing.is_none()), models.clone()));
            }
            Pick::Quant(quant) => {
                let is = |label: &str| those(&|model| model.label.eq_ignore_ascii_case(label));
                (quant, either(is(quant), is(&format!("UD-{quant}"))))
            }
        };
        match found.len() {
            1 => Ok(found),
            0 if models.is_empty() => Err(self.no_gguf()),
            count => Err(Error::NoSuchModel {
                repo: self.repo.clone(),
                wanted: wanted.clone(),
                is_ambiguous: count > 1,
                choices: either(found, models.clone()).into_iter().map(|it| it.suffix).collect(),
            }),
        }
    }

    fn all_models(&self) -> Vec<RemoteModel> {
        let mut models: Vec<RemoteModel> = Vec::new();
        let by_path =
            HashMap::<_, _>::from_iter(self.entries.iter().map(|it| (it.file.path(), it)));
        let mut known = HashSet::new();
        for entry in &self.entries {
            let path = entry.file.path();
            if known.contains(path) || !path.to_lowercase().ends_with(".gguf") {
                continue;
            }
            let (stem, names) = match ShardName::parse(path) {
                Some(shard) => {
                    let names = (1..=shard.count).map(|number| ShardName { number, ..shard });
                    (shard.stem, names.map(|name| name.to_string()).collect())
                }
                None => (&path[..path.len() - ".gguf".len()], vec![path.to_owned()]),
            };
            let find = |name: &String| by_path.get(name.as_str()).copied();
            known.extend(names.iter().filter_map(find).map(|shard| shard.file.path()));
            let shards: Vec<_> = names.iter().filter_map(find).cloned().collect();
            // A quant that is named only by its folder counts too.
            let quant = stem.rsplit('/').find_map(QuantName::within);
            models.push(RemoteModel {
                suffix: format!("/{}", shards[0].file.path()),
                bits: quant.map(|quant| quant.bits),
                label: quant.map_or(stem, |quant| quant.label).to_owned(),
                missing: names.iter().find(|name| find(name).is_none()).cloned(),
                shards,
            });
        }
        models.sort_by_key(RemoteModel::bytes);
        models
    }

    fn no_gguf(&self) -> Error {
        let has = |end: &str| self.entries.iter().any(|entry| entry.file.path().ends_with(end));
        let is_mlx = self.repo.to_string().to_lowercase().contains("mlx");
        let formats = [
            ("MLX", has(".npz") || (is_mlx && has(".safetensors"))),
            ("safetensors", has(".safetensors")),
            ("PyTorch", has(".bin") || has(".pth")),
        ];
        let format = formats.into_iter().find(|(_, is_so)| *is_so).map(|(format, _)| format);
        Error::NoGguf { repo: self.repo.clone(), format }
    }
}
