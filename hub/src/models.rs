//! Sorts a repository's files into models.

use std::collections::{HashMap, HashSet};

use lodger_gguf::{Bytes, Fault, Gguf, QuantName, Role, ShardName};

use crate::client::is_hash;
use crate::{Entry, Error, Hub, Listing, Pick, RemoteFile, Result, Settings};

/// One GGUF file of a repository, or one set of shards. Only its header shows whether it is a model.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RemoteModel {
    /// Its files, in order. There is at least one.
    pub shards: Vec<Entry>,
    /// The quant in its name, or else its path without the ending.
    label: String,
    has_quant: bool,
    /// The first of its shards that the repository lacks.
    pub(crate) missing: Option<String>,
}

impl RemoteModel {
    /// Its file, or its first shard.
    pub fn file(&self) -> &RemoteFile {
        &self.shards[0].file
    }

    /// The size of all its files.
    pub fn bytes(&self) -> Bytes {
        self.shards.iter().map(|shard| shard.bytes).sum()
    }

    /// The SHA-256 of each of its files, or none if the listing lacks any.
    pub fn sums(&self) -> Vec<&str> {
        let sums = self.shards.iter().map(|it| is_hash(&it.version, 64).then_some(&*it.version));
        sums.collect::<Option<_>>().unwrap_or_default()
    }

    fn goes_by(&self, label: &str) -> bool {
        self.label.eq_ignore_ascii_case(label)
    }

    /// What names it after the repository, given whether its quant `is_unique` there.
    fn suffix(&self, is_unique: bool) -> String {
        if self.has_quant && is_unique {
            format!(":{}", self.label)
        } else {
            format!("/{}", self.file().path())
        }
    }
}

impl Hub {
    /// The one model that `pick` means. For [`Pick::Any`], all that may be models, smallest first:
    /// their headers are left to be read when they are needed.
    pub fn models(&self, listing: &Listing, pick: &Pick) -> Result<Vec<RemoteModel>> {
        let all = listing.all_models();
        if all.is_empty() {
            return Err(listing.no_gguf());
        }
        let those = |keep: &dyn Fn(&RemoteModel) -> bool| -> Vec<_> {
            all.iter().filter(|model| keep(model)).cloned().collect()
        };
        let (wanted, mut found, otherwise) = match pick {
            Pick::Any => {
                let whole = those(&|model| model.missing.is_none());
                return Ok(if whole.is_empty() { all } else { whole });
            }
            Pick::File(path) => {
                let named = those(&|model| model.shards.iter().any(|it| it.file.path() == path));
                let folder = format!("{path}/");
                (path, named, those(&|model| model.file().path().starts_with(&folder)))
            }
            Pick::Quant(quant) => {
                let named = self.real_models(listing, those(&|model| model.goes_by(quant)))?;
                (quant, named, those(&|model| model.goes_by(&format!("UD-{quant}"))))
            }
        };
        if found.is_empty() {
            found = self.real_models(listing, otherwise)?;
        }
        let is_ambiguous = match found.len() {
            1 => return Ok(found),
            count => count > 1,
        };
        if !is_ambiguous {
            if matches!(listing.stale, Some(Error::Offline)) {
                return Err(Error::Offline);
            }
            // What goes with a model is smaller than it, so a hint need not read every header.
            let is_none = |model: &RemoteModel| matches!(self.is_model(model), Ok(false));
            found = all.into_iter().skip_while(is_none).collect();
        }
        let is_unique =
            |it: &RemoteModel| found.iter().filter(|o| o.goes_by(&it.label)).count() == 1;
        let choices = found.iter().map(|model| model.suffix(is_unique(model))).collect();
        let (repo, wanted) = (listing.repo.clone(), wanted.clone());
        Err(Error::NoSuchModel { repo, wanted, is_ambiguous, choices })
    }

    /// What names `model` after its repository: `:QUANT` if that means no other, and else `/FILE`.
    pub fn suffix(&self, listing: &Listing, model: &RemoteModel) -> String {
        let mut rivals = listing.all_models();
        rivals.retain(|other| other.goes_by(&model.label));
        model.suffix(self.real_models(listing, rivals).is_ok_and(|meant| meant == [model.clone()]))
    }

    /// Finds the model whose name was only inferred to be that of `guess`, and that has about this
    /// `size`.
    pub fn look_up(&self, guess: &RemoteFile, size: Bytes) -> Result<RemoteFile> {
        let listing = self.list(guess.repo())?;
        let mut found = self.real_models(&listing, listing.resembling(guess, size))?;
        if found.is_empty() {
            found = self.models(&listing, &Pick::File(guess.path().to_owned()))?;
        }
        Ok(found[0].file().clone().at(guess.revision()))
    }

    /// Those of `candidates` that are no projectors, drafters or the like.
    fn real_models(
        &self,
        listing: &Listing,
        candidates: Vec<RemoteModel>,
    ) -> Result<Vec<RemoteModel>> {
        let (mut models, mut failure) = (Vec::new(), None);
        for candidate in candidates {
            match self.is_model(&candidate) {
                Ok(false) => {}
                Err(error @ Error::Invalid { fault: Fault::Foreign(_), .. }) => {
                    failure = Some(error)
                }
                Err(error) if error.is_outage() && listing.stale.is_some() => failure = Some(error),
                Err(error) if error.is_remote() => return Err(error),
                // A damaged model is still the one that is meant.
                Ok(true) | Err(_) => models.push(candidate),
            }
        }
        failure.filter(|_| models.is_empty()).map_or(Ok(models), Err)
    }

    fn is_model(&self, model: &RemoteModel) -> Result<bool> {
        let role = match self.settings.role_on_disk(model) {
            Some(role) => role,
            None => self.header(model).map(|it| Role::of(&it.metadata, &it.tensors))?,
        };
        Ok(role == Role::Model)
    }
}

impl Settings {
    /// What [`Hub::look_up`] would find, among the files that are in a cache.
    pub fn find_resembling(&self, guess: &RemoteFile, size: Bytes) -> Option<RemoteFile> {
        let repo = guess.pinned_repo();
        let entries = [&repo, guess.repo()].into_iter().flat_map(|it| self.entries_on_disk(it));
        let entries = entries.collect();
        let found = Listing { repo, entries, stale: None }.resembling(guess, size);
        let is_model = |it: &&RemoteModel| self.role_on_disk(it) == Some(Role::Model);
        found.iter().find(is_model).map(|model| model.file().clone())
    }

    fn role_on_disk(&self, model: &RemoteModel) -> Option<Role> {
        let cached = self.find_on_disk(model.file(), model.bytes(), &model.sums());
        let file = Gguf::open(cached.or_else(|| model.file().namesake(model.bytes()))?).ok()?;
        Some(Role::of(file.metadata(), file.tensors()))
    }
}

impl Listing {
    /// The files that have the quant in the name of `guess`, or just this `size`. The file of that
    /// very name comes first, and then the nearest in size.
    fn resembling(&self, guess: &RemoteFile, size: Bytes) -> Vec<RemoteModel> {
        let quant = QuantName::of_file(guess.path()).map(|quant| quant.label);
        let mut models = self.all_models();
        models.retain(|it| it.bytes() == size || quant.is_some_and(|quant| it.goes_by(quant)));
        models.sort_by_key(|it| (it.file().path() != guess.path(), it.bytes().0.abs_diff(size.0)));
        models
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
            let names = Vec::from_iter(entry.file.shards().iter().map(|it| it.path().to_owned()));
            let find = |name: &String| by_path.get(name.as_str()).copied();
            known.extend(names.iter().filter_map(find).map(|shard| shard.file.path()));
            let shards: Vec<_> = names.iter().filter_map(find).cloned().collect();
            let quant = QuantName::of_file(path).map(|quant| quant.label);
            models.push(RemoteModel {
                label: quant.unwrap_or(ShardName::stem_of(path)).to_owned(),
                has_quant: quant.is_some(),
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
