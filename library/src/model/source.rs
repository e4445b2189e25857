//! The files that a name offers, each of which is read only when it is needed.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use lodger_gguf::{Bytes, Fault, Gguf, Role, TensorInfo, median_bits};
use lodger_hub::{Hub, Listing, Pick, Reference, RemoteHeader, RemoteModel, Settings};
use lodger_planner::choice::{self, Chosen, Offer, SOUND_BITS};
use lodger_planner::{Assumption, Identity, Machine, Plan, PlanRequest};
use lodger_presets::{Family, Library, Named, Preset};

use super::{Download, Model, connect, local};
use crate::{output, progress};

/// One local file, the presets of one model, or the GGUF files of one repository.
pub struct Shelf<'a> {
    /// The smallest first.
    items: Vec<Item<'a>>,
    /// The one that was asked for, if one was.
    named: Option<usize>,
    repository: Option<(Hub, Listing)>,
}

struct Item<'a> {
    bytes: Bytes,
    origin: Origin<'a>,
    download: Option<Download>,
    on_disk: Option<PathBuf>,
    /// Whether that is a file in the current folder, which no cache vouches for.
    is_namesake: bool,
    model: OnceCell<Model>,
    /// Why it cannot be planned, once that has been tried among others.
    fault: OnceCell<anyhow::Error>,
}

enum Origin<'a> {
    File(PathBuf),
    Preset(Preset<'a>),
    Remote(RemoteModel),
}

impl<'a> Shelf<'a> {
    /// What `name` stands for. A file wins over a preset of the same name.
    pub fn of(name: &Path, library: &'a Library) -> Result<Self> {
        if let Some(text) = name.to_str().filter(|_| !name.is_file()) {
            if let Some(reference) = Reference::parse(text) {
                return Self::of_repository(&reference?);
            }
            match library.find(text)? {
                Some(Named::Family(family)) => return Ok(Self::of_family(family, None)),
                Some(Named::Preset(it)) => return Ok(Self::of_family(it.family, Some(it.name()))),
                None => {}
            }
        }
        local::check_that_a_path_was_meant(name, library)?;
        let item = Item::new(Bytes::ZERO, Origin::File(name.to_owned()));
        Ok(Self { items: vec![item], named: Some(0), repository: None })
    }

    /// Whether `name` is that of a preset or of something on the hub, and so no path.
    pub fn is_name(name: &Path, library: &Library) -> bool {
        let name = name.to_string_lossy();
        Reference::parse(&name).is_some() || matches!(library.find(&name), Ok(Some(_)))
    }

    /// The file that was named, or else the best one for `machine`, and then its plan and why.
    pub fn choose(
        &self,
        machine: &Machine,
        request: &PlanRequest,
    ) -> Result<(usize, Option<(Plan, Assumption)>)> {
        if let Some(index) = self.named {
            return Ok((index, None));
        }
        // A file counts as a model of 4 bits or more until its header is read. If that shows
        // otherwise, the choice is made again.
        loop {
            let (indices, offers): (Vec<_>, Vec<_>) = (self.items.iter().enumerate())
                .filter_map(|(index, item)| Some((index, item.offer()?)))
                .unzip();
            if offers.is_empty() {
                return Err(self.nothing_to_offer());
            }
            let mut was_misjudged = false;
            let shape = |place: usize| {
                let is_sound = |bits| bits >= SOUND_BITS;
                let model = self.candidate(indices[place])?;
                let model = model.filter(|it| is_sound(it.bits) == is_sound(offers[place].bits));
                was_misjudged = model.is_none();
                model.map(|model| model.shape.clone()).ok_or_else(|| anyhow!("misjudged"))
            };
            let chosen = choice::choose(&offers, machine, request, shape);
            if !was_misjudged {
                let Chosen { index, reason, plan } = chosen?;
                let choice = Assumption::new("MODEL", &self.model(indices[index])?.label, reason);
                return Ok((indices[index], Some((plan, choice))));
            }
        }
    }

    /// The file that was named, or else all the models.
    pub fn asked_for(&self) -> Result<Vec<&Model>> {
        if let Some(index) = self.named {
            return Ok(vec![self.model(index)?]);
        }
        let all = (0..self.items.len()).filter_map(|index| self.candidate(index).transpose());
        let models = all.collect::<Result<Vec<_>>>()?;
        if models.is_empty() { Err(self.nothing_to_offer()) } else { Ok(models) }
    }

    /// The models that are larger than the one at `index`, the nearest first.
    pub fn larger(&self, index: usize) -> impl Iterator<Item = &Model> {
        (index + 1..self.items.len()).filter_map(|other| self.candidate(other).ok()?)
    }

    /// The models that are smaller than the one at `index`, the nearest first.
    pub fn smaller(&self, index: usize) -> impl Iterator<Item = &Model> {
        (0..index).rev().filter_map(|other| self.candidate(other).ok()?)
    }

    /// The file at `index`.
    pub fn model(&self, index: usize) -> Result<&Model> {
        let item = &self.items[index];
        if let Some(model) = item.model.get() {
            return Ok(model);
        }
        let model = self.read(item)?;
        Ok(item.model.get_or_init(|| model))
    }

    /// Why the files may not be as listed, and which may be models and had to be left out.
    pub fn warnings(&self) -> Vec<String> {
        use lodger_hub::Error::{Invalid, Offline};
        let Some((_, Listing { repo, stale, .. })) = &self.repository else { return Vec::new() };
        let stale = stale.iter().filter(|why| !matches!(why, Offline));
        let stale = stale.map(|why| format!("using the last listing of {repo}: {why}"));
        let left_out = self.items.iter().filter_map(|item| {
            let (fault, name) = (item.fault.get()?, item.download.as_ref()?.file.name());
            let is_plain = fault.is::<NoModel>()
                || matches!(
                    fault.downcast_ref(),
                    Some(Offline | Invalid { fault: Fault::Foreign(_), .. })
                );
            (!is_plain).then(|| format!("{name} is left out: {fault:#}"))
        });
        stale.chain(left_out).collect()
    }

    /// The file at `index`, unless it is a file of a repository that is no model to plan.
    fn candidate(&self, index: usize) -> Result<Option<&Model>> {
        let (item, Some((_, listing))) = (&self.items[index], &self.repository) else {
            return self.model(index).map(Some);
        };
        if item.fault.get().is_some() {
            return Ok(None);
        }
        let stops_all = |error: &lodger_hub::Error| {
            error.is_remote() && !(error.is_outage() && listing.stale.is_some())
        };
        match self.model(index) {
            Ok(model) => return Ok(Some(model)),
            Err(error) if error.downcast_ref().is_some_and(stops_all) => return Err(error),
            Err(error) => item.fault.get_or_init(|| error),
        };
        Ok(None)
    }

    /// The fault of the largest file, which is the likeliest to have been meant.
    fn nothing_to_offer(&self) -> anyhow::Error {
        let fault = self.items.last().and_then(|item| item.fault.get());
        anyhow!("{:#}", fault.expect("a file is left out only for a fault"))
    }

    fn read(&self, item: &Item) -> Result<Model> {
        // A download that has been damaged since can be made again.
        let is_ours =
            item.on_disk.as_ref() == item.download.as_ref().and_then(|it| it.pulled.as_ref());
        let here = item.on_disk.as_deref().map(Gguf::open).filter(|it| it.is_ok() || !is_ours);
        let model = match (&item.origin, here.transpose()?) {
            (Origin::File(path), _) => local::read(Gguf::open(path)?)?,
            (Origin::Preset(preset), here) => Model {
                label: preset.name(),
                quality: preset.file.quality.clone(),
                ..here.map_or_else(|| Model::of_preset(*preset), local::read)?
            },
            (Origin::Remote(remote), here) => self.read_remote(remote, here)?,
        };
        if let Some(path) = item.on_disk.as_ref().filter(|_| item.is_namesake) {
            output::note(format!(
                "using {} in the current folder as {1}, by its header; \
                 `lodger pull {1}` checks its weights",
                path.display(),
                model.label
            ));
        }
        Ok(Model { download: item.download.clone(), ..model })
    }

    fn read_remote(&self, remote: &RemoteModel, here: Option<Gguf>) -> Result<Model> {
        let (hub, listing) = self.repository.as_ref().expect("a remote file has its repository");
        let name = format!("hf:{}", remote.file());
        let admit = |role| match (role, self.named) {
            (Role::Model, _) | (_, Some(_)) => Ok(()),
            _ => Err(NoModel(name.clone())),
        };
        let model = if let Some(file) = here {
            admit(Role::of(file.metadata(), file.tensors()))?;
            local::read(file)?
        } else {
            let _notice = progress::notice(format!("Reading the header of {name}"))?;
            let header = hub.header(remote)?;
            admit(Role::of(&header.metadata, &header.tensors))?;
            Model::from_header(&name, &header.metadata, header.tensors, remote.bytes())?
        };
        Ok(Model { label: format!("hf:{}{}", listing.repo, hub.suffix(listing, remote)), ..model })
    }

    fn of_family(family: &'a Family, named: Option<String>) -> Self {
        let settings = Settings::from_env().ok();
        let item = |preset: Preset<'a>| {
            let mut item = Item::new(preset.bytes(), Origin::Preset(preset));
            if let Some(settings) = &settings
                && let Some(download) = Download::of_preset(preset, settings)
            {
                let is_it = |file: &Gguf| {
                    let key = "general.architecture";
                    file.metadata().get(key) == preset.metadata().get(key)
                        && (preset.file.estimated || has_tensors(file, &preset.tensors()))
                };
                item.place(download, preset.file.sha256.as_deref().as_slice(), settings, is_it);
            }
            item
        };
        let mut items: Vec<_> = family.presets().map(item).collect();
        items.sort_by_key(|item| item.bytes);
        let is_named =
            |item: &Item| matches!(item.origin, Origin::Preset(it) if Some(it.name()) == named);
        Self { named: items.iter().position(is_named), items, repository: None }
    }

    fn of_repository(Reference { repo, pick }: &Reference) -> Result<Self> {
        let (settings, hub) = (Settings::from_env()?, connect()?);
        let listing = hub.list(repo)?;
        let item = |remote: RemoteModel| {
            let mut item = Item::new(remote.bytes(), Origin::Remote(remote.clone()));
            // A fine-tune has the same tensors, and mostly another description.
            let is_it = |file: &Gguf| {
                hub.header(&remote).map_or(true, |RemoteHeader { metadata, tensors }| {
                    let mut keys = metadata.iter().filter(|(key, _)| key.starts_with("general."));
                    keys.all(|(key, value)| file.metadata().get(key) == Some(value))
                        && has_tensors(file, &tensors)
                })
            };
            let download = Download::of(remote.file().clone(), &settings);
            item.place(download, &remote.sums(), &settings, is_it);
            item
        };
        Ok(Self {
            items: hub.models(&listing, pick)?.into_iter().map(item).collect(),
            named: (*pick != Pick::Any).then_some(0),
            repository: Some((hub, listing)),
        })
    }
}

fn has_tensors(file: &Gguf, tensors: &[TensorInfo]) -> bool {
    Identity::digest(file.tensors()) == Identity::digest(tensors)
}

/// A file of a repository that only goes with a model.
#[derive(Debug, thiserror::Error)]
#[error(
    "{0} is a draft model, a projector or the like, and the repository has no model that runs by \
     itself; name the repository of the model that it goes with"
)]
struct NoModel(String);

impl<'a> Item<'a> {
    fn new(bytes: Bytes, origin: Origin<'a>) -> Self {
        let (model, fault) = Default::default();
        Self { bytes, origin, download: None, on_disk: None, is_namesake: false, model, fault }
    }

    /// Finds it in a cache, or else in the current folder, where `is_it` judges a file's header.
    fn place(
        &mut self,
        download: Download,
        sums: &[&str],
        settings: &Settings,
        is_it: impl Fn(&Gguf) -> bool,
    ) {
        self.on_disk = settings.find_on_disk(&download.file, self.bytes, sums);
        if let (None, Some(path)) = (&self.on_disk, download.file.namesake(self.bytes)) {
            self.is_namesake = Gguf::open(&path).is_ok_and(|file| is_it(&file));
            if self.is_namesake {
                self.on_disk = Some(path);
            } else {
                output::note(format!(
                    "{} in the current folder has another header than hf:{}, and is passed over; \
                     give its path to use it",
                    path.display(),
                    download.file
                ));
            }
        }
        self.download = Some(download);
    }

    /// What is known of it so far, unless that rules it out.
    fn offer(&self) -> Option<Offer> {
        let bits = match (self.model.get(), &self.origin) {
            (Some(model), _) => model.bits,
            (None, Origin::Preset(preset)) => median_bits(&preset.tensors()),
            (None, _) => SOUND_BITS,
        };
        self.fault.get().is_none().then_some(Offer {
            bytes: self.bytes,
            bits,
            is_on_disk: self.on_disk.is_some(),
            is_recommended: matches!(self.origin, Origin::Preset(it) if it.file.recommended),
        })
    }
}
