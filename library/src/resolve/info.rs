//! What a header or a preset says of a model.

use std::sync::Arc;

use lodger_chat::{ChatTemplate, Tokenizer};
use lodger_gguf::{Bytes, Gguf, Metadata, Role, TensorInfo, median_bits};
use lodger_model::SpecError::{Accessory, Projector};
use lodger_model::{Network, Spec};
use lodger_presets::Preset;
use lodger_runtime::Sampling;

use crate::disk::Modelfile;
use crate::{Absent, Download, Error, Identity, Result};

const DRAFTER: &str = "this is a draft model, which runs only beside the model that it drafts for; \
                       give that model's file";
const ACCESSORY: &str = "this is a control vector or a bare vocabulary, and has none of a model's \
                         weights; give the model's file";

/// One file of a model, as far as a plan needs it. It need not be on this machine.
pub struct ModelInfo {
    /// Its name or path, as it would be typed.
    pub label: String,
    /// Its sizes and weights.
    pub spec: Arc<Spec>,
    /// The size of its file, or of all its shards.
    pub bytes: Bytes,
    /// The whole bits of most of its weights.
    pub bits: u8,
    /// The file, if it is here.
    pub file: Option<Arc<Gguf>>,
    /// Where it can be had, if that is known.
    pub download: Option<Download>,
    /// How its authors would have it sampled.
    pub sampling: Sampling,
    /// What Ollama keeps beside the weights, if it was named as Ollama's.
    pub modelfile: Option<Modelfile>,
    /// Whether it has a chat template.
    pub has_template: bool,
    /// Whether its tensor types or its size are a guess.
    pub is_estimated: bool,
    /// What is known of its quality.
    pub quality: Option<String>,
    /// Why lodger cannot read its text, if that is for want of its tokenizer.
    pub(crate) tokenizer_fault: Option<String>,
    pub(super) role: Role,
    pub(super) tensors: Vec<TensorInfo>,
    /// Whether the real file must have just this size.
    pub(super) has_exact_size: bool,
}

impl ModelInfo {
    pub(super) fn from_header(
        label: &str,
        metadata: &Metadata,
        tensors: Vec<TensorInfo>,
        bytes: Bytes,
    ) -> Result<Self> {
        let read = || -> Result<_, Box<dyn std::error::Error>> {
            let role = Role::of(metadata, &tensors);
            let mut spec = match (role, Spec::read(metadata, &tensors)) {
                (Role::Drafter, Err(_)) => return Err(DRAFTER.into()),
                (Role::Accessory, Ok(_)) => return Err(ACCESSORY.into()),
                (Role::Accessory, Err(error @ (Projector | Accessory(_)))) => {
                    return Err(error.into());
                }
                (Role::Accessory, Err(_)) if metadata.get("general.architecture").is_some() => {
                    return Err(ACCESSORY.into());
                }
                (_, spec) => spec?,
            };
            spec.guesses.splice(..0, (role == Role::Drafter).then(|| DRAFTER.to_owned()));
            Ok(Self {
                label: label.to_owned(),
                spec: Arc::new(spec),
                role,
                bytes,
                bits: median_bits(&tensors),
                file: None,
                download: None,
                modelfile: None,
                sampling: Sampling::recommended(metadata)?,
                has_template: ChatTemplate::embedded(metadata)?.is_some(),
                tokenizer_fault: tokenizer_fault(metadata),
                is_estimated: false,
                quality: None,
                tensors,
                has_exact_size: true,
            })
        };
        read().map_err(|reason| Error::unusable(label, reason))
    }

    pub(super) fn of_preset(preset: Preset) -> Result<Self> {
        let (metadata, file) = (preset.metadata(), preset.file);
        let mut model =
            Self::from_header(&preset.name(), &metadata, preset.tensors(), preset.bytes())?;
        Arc::make_mut(&mut model.spec).guesses.extend(preset.family.assumed.clone());
        let (has_template, is_estimated) = (!file.no_template, file.estimated);
        Ok(Self { has_template, is_estimated, has_exact_size: false, ..model })
    }

    /// Its parts, if lodger can run it.
    pub fn runnable(&self) -> Result<Network> {
        self.refuse_a_drafter()?;
        self.spec.network.clone().map_err(|why| Error::unusable(&self.label, why))
    }

    /// No engine runs a draft model by itself.
    pub(crate) fn refuse_a_drafter(&self) -> Result<()> {
        if self.role == Role::Drafter { Err(Error::unusable(&self.label, DRAFTER)) } else { Ok(()) }
    }

    /// How to recognise its file: by its tensor table, or by its size if that is a guess.
    pub fn identity(&self) -> Identity {
        Identity {
            tensors: (!self.is_estimated).then(|| Identity::digest(&self.tensors)),
            bytes: (self.is_estimated || self.has_exact_size).then_some(self.bytes),
        }
    }

    /// What there is to download, if anything.
    pub fn absent(&self) -> Option<Absent> {
        self.source().filter(|_| self.file.is_none())
    }

    /// How to download it, if that is known.
    pub(super) fn source(&self) -> Option<Absent> {
        let download = self.download.clone()?;
        Some(Absent { label: self.label.clone(), bytes: self.bytes, download })
    }

    /// The file, or else an error that says how to get it, and is [`Error::NotDownloaded`] if lodger can.
    pub fn file_here(&self) -> Result<Arc<Gguf>> {
        match (&self.file, self.source()) {
            (Some(file), _) => Ok(file.clone()),
            (None, Some(absent)) => Err(Error::NotDownloaded(Box::new(absent))),
            (None, None) => Err(Error::Download(format!(
                "the preset {} does not say where its file is; give the file's path, \
                 or add `repository` and `file` to the preset",
                self.label
            ))),
        }
    }
}

/// The tokenizer is shown only the keys that name it, so that no vocabulary is read.
fn tokenizer_fault(metadata: &Metadata) -> Option<String> {
    use lodger_chat::Error::{MissingKey, UnsupportedPreTokenizer, UnsupportedTokenizer};
    const PRE: &str = "tokenizer.ggml.pre";
    let mut names = Metadata::default();
    for key in ["tokenizer.ggml.model", PRE] {
        metadata.get(key).into_iter().for_each(|value| names.insert(key, value.clone()));
    }
    match Tokenizer::from_metadata(&names).err()? {
        UnsupportedTokenizer(name) | UnsupportedPreTokenizer { name, .. } => {
            Some(format!("lodger lacks the tokenizer {name:?}"))
        }
        MissingKey(PRE) => Some("the file does not name its pre-tokenizer".to_owned()),
        _ => None,
    }
}
