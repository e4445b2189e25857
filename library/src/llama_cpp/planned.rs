//! A model on this machine, with a plan for llama.cpp that fits.

use std::path::Path;
use std::sync::Arc;

use lodger_gguf::Gguf;
use lodger_planner::Plan;
use lodger_runtime::Sampling;

use super::options::ReplyDefaults;
use super::program::Program;
use super::{copy, template};
use crate::disk::Modelfile;
use crate::{CommandLine, Error, Estimate, Listener, Result};

/// All that llama-server needs for one model. Only the file's header has been read.
pub struct PlannedServer {
    /// The model's own file, which may yet have to be converted.
    pub file: Arc<Gguf>,
    /// The plan.
    pub plan: Plan,
    /// How the model's authors would have it sampled.
    pub sampling: Sampling,
    /// What Ollama keeps beside the weights, if it was named as Ollama's.
    pub modelfile: Option<Modelfile>,
    pub(super) program: Program,
    pub(super) listener: Listener,
    flags: Vec<String>,
    gpus_to_show: Option<String>,
    needs_conversion: bool,
}

impl PlannedServer {
    /// The model of an `estimate` for llama.cpp, if it fits and is here.
    pub(crate) fn of(estimate: &Estimate, program: Program, listener: &Listener) -> Result<Self> {
        let Estimate { model, plan, .. } = estimate;
        model.refuse_a_drafter()?;
        let flags = estimate.flags().filter(|_| plan.fits());
        Ok(Self {
            flags: flags.ok_or_else(|| Error::DoesNotFit(estimate.misfit()))?,
            file: model.file_here()?,
            plan: plan.clone(),
            sampling: model.sampling,
            modelfile: model.modelfile.clone(),
            program,
            listener: listener.clone(),
            gpus_to_show: estimate.gpus_to_show(),
            needs_conversion: model.spec.needs_conversion,
        })
    }

    /// llama-server's arguments, but for who may use it. Any copy of the model is written now.
    pub(super) fn prepare(&self, replies: &ReplyDefaults) -> Result<CommandLine> {
        let Self { file, listener, .. } = self;
        let template = || template::file_for(file, replies.template.as_deref(), listener);
        let template = if replies.is_raw { None } else { template()? };
        let copy = self.needs_conversion.then(|| copy::of(file, listener)).transpose()?;
        let mut words = vec!["-m".to_owned(), text(copy.as_deref().unwrap_or(file.path()))?];
        words.extend_from_slice(&self.flags);
        replies.apply(&mut words);
        if let Some(path) = template {
            words.extend(["--chat-template-file".to_owned(), text(&path)?]);
        }
        let shown = self.gpus_to_show.clone().map(|uuids| ("CUDA_VISIBLE_DEVICES", uuids));
        Ok(CommandLine { variables: Vec::from_iter(shown), words })
    }
}

fn text(path: &Path) -> Result<String> {
    let why = "llama-server takes only paths in UTF-8; rename it";
    path.to_str().map(str::to_owned).ok_or_else(|| Error::unusable(path.display(), why))
}
