//! Model files on this machine.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use lodger_gguf::Gguf;
use lodger_model::architectures::clover_moe::Dialect;
use lodger_planner::llama_cpp::Projector;
use lodger_runtime::Sampling;

use super::info::ModelInfo;
use crate::disk::{DiskModel, Modelfile};
use crate::{Error, Result, printable};

/// How every GGUF file starts.
pub const MAGIC: &[u8] = b"GGUF";

/// Reads the header of `file`.
pub(super) fn read(file: Gguf) -> Result<ModelInfo> {
    let label = printable(&file.path().to_string_lossy());
    let (tensors, bytes) = (file.tensors().to_vec(), file.file_bytes());
    let mut model = ModelInfo::from_header(&label, file.metadata(), tensors, bytes)?;
    // A file that was only half patched shows it in its weights alone.
    if let Ok(Some(Dialect::Preview)) = Dialect::of(&file) {
        Arc::make_mut(&mut model.spec).needs_conversion = true;
    }
    Ok(ModelInfo { file: Some(Arc::new(file)), ..model })
}

impl ModelInfo {
    /// Reads the header of a model that is on this machine, which keeps its name.
    pub fn on_disk(model: &DiskModel) -> Result<Self> {
        let (label, modelfile) = (printable(&model.name), model.modelfile.clone());
        if modelfile.as_ref().is_some_and(|it| it.has_adapter) {
            let why = "it has a LoRA adapter, which lodger cannot apply; name the model that it was made from";
            return Err(Error::unusable(label, why));
        }
        let info = read(Gguf::open(&model.path)?)?;
        Ok(Self {
            label,
            sampling: sampling_under(modelfile.as_ref(), info.sampling),
            modelfile,
            ..info
        })
    }
}

/// Sizes the projector at `path`.
pub fn projector(path: &Path) -> Result<Projector> {
    let file = Gguf::open(path)?;
    Projector::read(file.metadata(), file.tensors())
        .map_err(|why| Error::unusable(format!("{} for --mmproj", path.display()), why))
}

/// Whether `path` holds a model, or part of one, which no output may overwrite.
pub fn is_model_file(path: &Path) -> Result<bool> {
    let mut start = Vec::new();
    // Opening a pipe could wait for ever.
    if path.is_file() {
        File::open(path)
            .and_then(|file| file.take(MAGIC.len() as u64).read_to_end(&mut start))
            .map_err(|why| Error::File(format!("cannot read {}: {why}", path.display())))?;
    }
    Ok(start == MAGIC)
}

/// `usual`, with what `modelfile` sets. Ollama's penalties count other tokens than lodger's.
pub(crate) fn sampling_under(modelfile: Option<&Modelfile>, usual: Sampling) -> Sampling {
    let Some(Modelfile { temperature, top_k, top_p, min_p, .. }) = modelfile else { return usual };
    let share = |it: &Option<f32>| it.filter(|it| (0.0..=1.0).contains(it));
    Sampling {
        temperature: temperature.map_or(usual.temperature, |it| it.max(0.0)),
        top_k: top_k.map_or(usual.top_k, |it| it.max(0) as usize),
        top_p: share(top_p).unwrap_or(usual.top_p),
        min_p: share(min_p).unwrap_or(usual.min_p),
        ..usual
    }
}
