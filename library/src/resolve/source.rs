//! The files that a name offers, each of which is read only when it is needed.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use lodger_gguf::{Fault, Gguf, Role};
use lodger_hub::{Hub, Listing, Pick, Reference, RemoteModel};
use lodger_planner::choice::{self, Chosen, Offer, SOUND_BITS};
use lodger_planner::{Assumption, Bytes, Machine, Plan, PlanRequest, Tokens};
use lodger_presets::{Family, Library, Named, Preset};

use super::info::ModelInfo;
use super::item::{Item, Origin};
use super::meaning::{self, Meaning};
use super::{TensorFolder, hub, local};
use crate::{Error, Listener, Result, Task, home};

/// One local file, the presets of one model, or the GGUF files of one repository.
pub struct ModelSource {
    /// The smallest first.
    items: Vec<Item>,
    /// The one that was asked for, if one was.
    named: Option<usize>,
    repository: Option<(Hub, Listing)>,
    presets: Arc<Library>,
    listener: Listener,
}

impl ModelSource {
    /// What `name` stands for: a path, a preset such as `clover` or `clover:q4_0`,
    /// `hf:OWNER/REPO` with or without `:QUANT` or `/FILE`, or a model [on disk](crate::disk). A file
    /// wins over a preset of its name. Safetensors give [`Error::NotGguf`], whose folder
    /// [`safetensors`](crate::safetensors) reads.
    pub fn resolve(name: &Path, listener: &Listener) -> Result<Self> {
        let (presets, mut repository) = (home::presets()?, None);
        let (items, named) = match Meaning::of(name, &presets)? {
            Meaning::Hub(Reference { repo, pick }) => {
                let hub = hub::connect(listener)?;
                let listing = hub.list(&repo)?;
                refuse(TensorFolder::on_hub(&listing, &pick))?;
                let items = Item::of_repository(&hub, hub.models(&listing, &pick)?, listener)?;
                repository = Some((hub, listing));
                (items, (pick != Pick::Any).then_some(0))
            }
            Meaning::Preset(Named::Family(family)) => {
                meaning::mention_ollamas(name, listener);
                (Item::of_family(family, listener), None)
            }
            Meaning::Preset(Named::Preset(preset)) => {
                let items = Item::of_family(preset.family, listener);
                let is_it = |it: &Item| matches!(&it.origin, Origin::Preset(name) if *name == preset.name());
                let named = items.iter().position(is_it);
                (items, named)
            }
            Meaning::OnDisk(model) => {
                if !name.as_os_str().eq_ignore_ascii_case(&model.name) {
                    listener.note(format!("using {}", model.name));
                }
                refuse(TensorFolder::on_disk(&model.path))?;
                (vec![Item::on_disk(model)?], Some(0))
            }
            Meaning::Path => {
                meaning::check_that_a_path_was_meant(name, &presets)?;
                refuse(TensorFolder::on_disk(name))?;
                (vec![Item::new(Bytes::ZERO, Origin::File(name.to_owned()))], Some(0))
            }
        };
        Ok(Self { items, named, repository, presets: presets.into(), listener: listener.clone() })
    }

    /// Each model that is known by name, with that name.
    pub fn of_each_preset(listener: &Listener) -> Result<Vec<(String, Self)>> {
        let (presets, mut names) = (Arc::new(home::presets()?), BTreeSet::new());
        let source = |family: &Family| {
            let (items, presets) = (Item::of_family(family, listener), presets.clone());
            let (named, repository, listener) = (None, None, listener.clone());
            (family.name.clone(), Self { items, named, repository, presets, listener })
        };
        Ok(presets.families().filter(|it| names.insert(&it.name)).map(source).collect())
    }

    /// The longest context of the file that was named, or else of the smallest.
    pub fn context_limit(&self) -> Result<Tokens> {
        Ok(self.model(self.named.unwrap_or(0))?.spec.context_limit)
    }

    /// The preset that `model` is a file of, if it is one.
    pub fn preset(&self, model: &ModelInfo) -> Option<Preset<'_>> {
        let mut presets = self.items.iter().filter_map(|item| self.preset_of(item));
        presets.find(|it| it.name() == model.label)
    }

    /// Where on the hub a template for `model` can be had, as `OWNER/REPO/FILE`.
    pub fn template_for(&self, model: &ModelInfo) -> Option<&str> {
        self.presets.of_architecture(&model.spec.architecture)?.template.as_deref()
    }

    /// Whether `name` is that of a preset, of something on the hub or of a model on disk, and so no path.
    pub(crate) fn is_name(name: &Path, presets: &Library) -> bool {
        let text = name.to_string_lossy();
        Reference::parse(&text).is_some()
            || matches!(presets.find(&text), Ok(Some(_)))
            || matches!(Meaning::of(name, presets), Ok(Meaning::OnDisk(_)))
    }

    /// The file that was named, or else the best one for `machine`.
    pub fn best(&self, machine: &Machine, request: &PlanRequest) -> Result<&ModelInfo> {
        self.model(self.choose(machine, request)?.0)
    }

    /// The index of that file and, if it was chosen, its plan and why.
    pub(crate) fn choose(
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
                .filter_map(|(index, item)| Some((index, self.offer(item)?)))
                .unzip();
            if offers.is_empty() {
                return Err(self.nothing_to_offer());
            }
            let mut was_misjudged = false;
            let spec = |place: usize| {
                let is_sound = |bits| bits >= SOUND_BITS;
                let model = self.candidate(indices[place])?;
                let model = model.filter(|it| is_sound(it.bits) == is_sound(offers[place].bits));
                was_misjudged = model.is_none();
                model
                    .map(|model| model.spec.clone())
                    .ok_or_else(|| Error::NoModel("misjudged".into()))
            };
            let chosen = choice::choose(&offers, machine, request, spec);
            if !was_misjudged {
                let Chosen { index, reason, plan } = chosen?;
                let choice = Assumption::new("MODEL", &self.model(indices[index])?.label, reason);
                return Ok((indices[index], Some((plan, choice))));
            }
        }
    }

    /// The file that was named, or else all the models.
    pub fn asked_for(&self) -> Result<Vec<&ModelInfo>> {
        if let Some(index) = self.named {
            return Ok(vec![self.model(index)?]);
        }
        let all = (0..self.items.len()).filter_map(|index| self.candidate(index).transpose());
        let models = all.collect::<Result<Vec<_>>>()?;
        if models.is_empty() { Err(self.nothing_to_offer()) } else { Ok(models) }
    }

    /// The models that are larger than the one at `index`, the nearest first.
    pub(crate) fn larger(&self, index: usize) -> impl Iterator<Item = &ModelInfo> {
        (index + 1..self.items.len()).filter_map(|other| self.candidate(other).ok()?)
    }

    /// The models that are smaller than the one at `index`, the nearest first.
    pub(crate) fn smaller(&self, index: usize) -> impl Iterator<Item = &ModelInfo> {
        (0..index).rev().filter_map(|other| self.candidate(other).ok()?)
    }

    /// The file at `index`.
    pub(crate) fn model(&self, index: usize) -> Result<&ModelInfo> {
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
            let is_plain = matches!(
                fault,
                Error::NoModel(_) | Error::Hub(Offline | Invalid { fault: Fault::Foreign(_), .. })
            );
            (!is_plain).then(|| format!("{name} is left out: {fault}"))
        });
        stale.chain(left_out).collect()
    }

    /// The file at `index`, unless it is a file of a repository that is no model to plan.
    fn candidate(&self, index: usize) -> Result<Option<&ModelInfo>> {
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
            Err(Error::Hub(error)) if stops_all(&error) => return Err(error.into()),
            Err(error) => item.fault.get_or_init(|| error),
        };
        Ok(None)
    }

    /// What is known of `item` so far, unless that rules it out.
    fn offer(&self, item: &Item) -> Option<Offer> {
        let preset = self.preset_of(item);
        let guess = || preset.map_or(SOUND_BITS, |preset| preset.bits());
        item.fault.get().is_none().then_some(Offer {
            bytes: item.bytes,
            bits: item.model.get().map_or_else(guess, |model| model.bits),
            is_on_disk: item.on_disk.is_some(),
            is_recommended: preset.is_some_and(|preset| preset.file.recommended),
        })
    }

    /// The fault of the largest file, which is the likeliest to have been meant.
    fn nothing_to_offer(&self) -> Error {
        let fault = self.items.last().and_then(|item| item.fault.get());
        Error::UnknownModel(fault.expect("a file is left out only for a fault").to_string())
    }

    fn preset_of(&self, item: &Item) -> Option<Preset<'_>> {
        let Origin::Preset(name) = &item.origin else { return None };
        self.presets.preset(name)
    }

    fn read(&self, item: &Item) -> Result<ModelInfo> {
        // A download that has been damaged since can be made again.
        let is_ours =
            item.on_disk.as_ref() == item.download.as_ref().and_then(|it| it.pulled.as_ref());
        let here = item.on_disk.as_deref().map(Gguf::open).filter(|it| it.is_ok() || !is_ours);
        let model = match (&item.origin, here.transpose()?) {
            (Origin::File(path), _) => local::read(Gguf::open(path)?)?,
            (Origin::Disk(model), _) => ModelInfo::on_disk(model)?,
            (Origin::Preset(name), here) => {
                let preset = self.preset_of(item).expect("it was listed from these presets");
                let model = here.map_or_else(|| ModelInfo::of_preset(preset), local::read)?;
                ModelInfo { label: name.clone(), quality: preset.file.quality.clone(), ..model }
            }
            (Origin::Remote(remote), here) => self.read_remote(remote, here)?,
        };
        if let Some(path) = item.on_disk.as_ref().filter(|_| item.is_namesake) {
            self.listener.note(format!(
                "using {} in the current folder as {1}, by its header; \
                 `lodger pull {1}` checks its weights",
                path.display(),
                model.label
            ));
        }
        Ok(ModelInfo { download: item.download.clone(), ..model })
    }

    fn read_remote(&self, remote: &RemoteModel, here: Option<Gguf>) -> Result<ModelInfo> {
        let (hub, listing) = self.repository.as_ref().expect("a remote file has its repository");
        let name = format!("hf:{}", remote.file());
        let admit = |role| match (role, self.named) {
            (Role::Model, _) | (_, Some(_)) => Ok(()),
            _ => Err(Error::NoModel(name.clone())),
        };
        let model = if let Some(file) = here {
            admit(Role::of(file.metadata(), file.tensors()))?;
            local::read(file)?
        } else {
            let header = self.listener.during(Task::ReadingHeader(&name), || hub.header(remote))?;
            admit(Role::of(&header.metadata, &header.tensors))?;
            ModelInfo::from_header(&name, &header.metadata, header.tensors, remote.bytes())?
        };
        Ok(ModelInfo {
            label: format!("hf:{}{}", listing.repo, hub.suffix(listing, remote)),
            ..model
        })
    }
}

fn refuse(folder: Option<TensorFolder>) -> Result<()> {
    folder.map_or(Ok(()), |folder| Err(Error::NotGguf(Box::new(folder))))
}
