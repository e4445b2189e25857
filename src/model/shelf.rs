//! The files that a name offers, each of which is read only when it is needed.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use anyhow::Result;
use lodger_gguf::{Bytes, QuantName};
use lodger_hub::{Hub, Pick, Reference, RemoteFile, RemoteModel, Settings};
use lodger_planner::choice::{self, Chosen, Offer, SOUND_BITS};
use lodger_planner::{Assumption, Machine, Plan, Wishes};
use lodger_presets::{Family, Library, Named, Preset};

use super::{Download, Model, local};
use crate::progress;

/// One local file, the presets of one model, or the models of one repository.
pub struct Shelf<'a> {
    /// The smallest first.
    items: Vec<Item<'a>>,
    /// The one that was asked for, if one was.
    named: Option<usize>,
    hub: Option<Hub>,
    /// Why the files may no longer be as listed, if they may not.
    pub warning: Option<String>,
}

struct Item<'a> {
    label: String,
    offer: Offer,
    origin: Origin<'a>,
    download: Option<Download>,
    on_disk: Option<PathBuf>,
    model: OnceCell<Model>,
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
        let item = Item::new(String::new(), Bytes::ZERO, None, Origin::File(name.to_owned()));
        Ok(Self { items: vec![item], named: Some(0), hub: None, warning: None })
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
        wishes: &Wishes,
    ) -> Result<(usize, Option<(Plan, Assumption)>)> {
        if let Some(index) = self.named {
            return Ok((index, None));
        }
        let offers: Vec<_> = self.items.iter().map(|item| item.offer).collect();
        let shape = |index| self.model(index).map(|model| model.shape.clone());
        let Chosen { index, reason, plan } = choice::choose(&offers, machine, wishes, shape)?;
        Ok((index, Some((plan, Assumption::new("MODEL", &self.items[index].label, reason)))))
    }

    /// The file that was named, or else all of them.
    pub fn asked_for(&self) -> Vec<usize> {
        self.named.map_or_else(|| (0..self.items.len()).collect(), |index| vec![index])
    }

    /// The files with more bits than the one at `index`, and the others that are smaller than it.
    /// The nearest come first.
    pub fn around(&self, index: usize) -> [Vec<usize>; 2] {
        let bits = |index: usize| self.items[index].offer.bits;
        let finer = (index + 1..self.items.len()).filter(|&other| bits(other) > bits(index));
        [finer.collect(), (0..index).rev().collect()]
    }

    /// The nominal bits of a weight in the file at `index`.
    pub fn bits(&self, index: usize) -> u8 {
        self.items[index].offer.bits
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

    fn read(&self, item: &Item) -> Result<Model> {
        let Item { label, offer, download, .. } = item;
        // A download that has been damaged since can be made again.
        let is_ours = item.on_disk.as_ref() == download.as_ref().map(|it| &it.destination);
        let here = item.on_disk.as_deref().map(local::open).filter(|it| it.is_ok() || !is_ours);
        let mut model = match (&item.origin, here) {
            (Origin::File(path), _) => return local::open(path),
            (_, Some(here)) => Model { label: label.clone(), ..here? },
            (Origin::Preset(preset), None) => Model {
                has_template: !preset.file.no_template,
                is_estimated: preset.file.estimated,
                has_exact_size: false,
                ..Model::from_header(label, &preset.metadata(), preset.tensors(), offer.bytes)?
            },
            (Origin::Remote(remote), None) => {
                let _notice = progress::notice(format!("Reading the header of {label}"))?;
                let header = self.hub.as_ref().expect("a repository has its hub").header(remote)?;
                Model::from_header(label, &header.metadata, header.tensors, offer.bytes)?
            }
        };
        if let Origin::Preset(preset) = item.origin {
            model.quality.clone_from(&preset.file.quality);
        }
        Ok(Model { download: download.clone(), ..model })
    }

    fn of_family(family: &'a Family, named: Option<String>) -> Self {
        let settings = Settings::from_env().ok();
        let item = |preset @ Preset { file, .. }: Preset<'a>| {
            let bits = QuantName::within(&file.quant).map(|quant| quant.bits);
            let mut item = Item::new(preset.name(), preset.bytes(), bits, Origin::Preset(preset));
            item.offer.is_recommended = file.recommended;
            if let Some((settings, download)) = settings
                .as_ref()
                .and_then(|settings| Some((settings, Download::of_preset(preset, settings)?)))
            {
                item.place(download, settings);
            }
            item
        };
        let mut items: Vec<_> = family.presets().map(item).collect();
        items.sort_by_key(|item| item.offer.bytes);
        let named = items.iter().position(|item| Some(&item.label) == named.as_ref());
        Self { items, named, hub: None, warning: None }
    }

    fn of_repository(Reference { repo, pick }: &Reference) -> Result<Self> {
        let settings = Settings::from_env()?;
        let hub = Hub::new(settings.clone())?;
        let listing = hub.list(repo)?;
        let item = |remote: RemoteModel| {
            let download = Download::of(remote.shards[0].file.clone(), &settings);
            let label = format!("hf:{repo}{}", remote.suffix);
            let mut item = Item::new(label, remote.bytes(), remote.bits, Origin::Remote(remote));
            item.place(download, &settings);
            item
        };
        Ok(Self {
            items: listing.models(pick)?.into_iter().map(item).collect(),
            named: (*pick != Pick::Any).then_some(0),
            hub: Some(hub),
            warning: listing.stale.map(|why| format!("using the last listing of {repo}: {why}")),
        })
    }
}

impl<'a> Item<'a> {
    /// A file whose name gives no bits is taken to be sound.
    fn new(label: String, bytes: Bytes, bits: Option<u8>, origin: Origin<'a>) -> Self {
        let offer = Offer {
            bytes,
            bits: bits.unwrap_or(SOUND_BITS),
            is_on_disk: false,
            is_recommended: false,
        };
        Self { label, offer, origin, download: None, on_disk: None, model: OnceCell::new() }
    }

    /// What was pulled counts at any size: a preset's may be inexact, and publishers replace files.
    fn place(&mut self, download: Download, settings: &Settings) {
        let on_disk = settings.find_on_disk(&download.file, self.offer.bytes);
        let on_disk = on_disk.or_else(|| settings.find_downloaded(&download.file));
        self.offer.is_on_disk = on_disk.is_some();
        (self.on_disk, self.download) = (on_disk, Some(download));
    }
}

impl Download {
    fn of(file: RemoteFile, settings: &Settings) -> Self {
        let (url, destination) = (settings.url(&file), settings.destination(&file));
        Self { file, url, destination, is_unconfirmed: false }
    }

    /// Where the file of `preset` is, if the preset says.
    pub fn of_preset(Preset { file, .. }: Preset, settings: &Settings) -> Option<Self> {
        let remote = RemoteFile::new(file.repository.as_ref()?, file.name.as_ref()?).ok()?;
        let download = Self::of(remote.at(file.revision.as_deref()), settings);
        Some(Self { is_unconfirmed: file.unconfirmed_name, ..download })
    }
}
