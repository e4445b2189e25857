//! What can go wrong between a model's name and a reply.

use std::path::PathBuf;

use crate::{Absent, TensorFolder};

/// A result whose error is the library's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why something could not be done. Each message names the cause and the way out.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The name is that of no file, preset or repository.
    #[error("{0}")]
    UnknownModel(String),
    /// A file is not what it was given as, or holds a model that cannot be planned or run.
    #[error("cannot use {name}: {reason}")]
    Unusable {
        /// Its name, as it would be typed.
        name: String,
        /// What is wrong with it.
        reason: String,
    },
    /// A repository has only files that go with a model, such as this one.
    #[error(
        "{0} is a draft model, a projector or the like, and the repository has no model that runs by \
         itself; name the repository of the model that it goes with"
    )]
    NoModel(String),
    /// The name is that of safetensors weights, which can be planned and no more.
    #[error(
        "{0} has only safetensors or MLX weights, and for this a GGUF file is needed: look on the hub \
         for a conversion, whose name often ends in -GGUF, or make one with \
         llama.cpp's convert_hf_to_gguf.py. `lodger plan` says whether these weights fit, and what \
         runs them; `lodger flags --for sglang` gives SGLang's command"
    )]
    NotGguf(Box<TensorFolder>),
    /// The model fits, and is not on this machine.
    #[error("{} has to be downloaded first ({})", .0.label, .0.bytes)]
    NotDownloaded(Box<Absent>),
    /// A download was declined, or has no source or no room.
    #[error("{0}")]
    Download(String),
    /// The model does not fit this machine: by how much, and what would.
    #[error("{0}")]
    DoesNotFit(String),
    /// The GPU cannot be used, and its back end was named or the model does not fit without it.
    #[error("{0}")]
    Gpu(String),
    /// llama.cpp needs a converted copy of the file, and nobody has agreed to one.
    #[error("{0}")]
    NotConverted(String),
    /// An option asks for what llama-server cannot do.
    #[error("{0}")]
    NotForLlamaCpp(String),
    /// llama-server is missing, too old, or has failed.
    #[error("{message}")]
    LlamaServer {
        /// What happened.
        message: String,
        /// Its exit code, or 128 and the signal that ended it, if that is all that is known.
        exit_code: Option<i32>,
    },
    /// A saved plan is for another file or another kind of machine.
    #[error("{0}")]
    WrongPlan(String),
    /// The model that a saved plan names cannot be had.
    #[error("{} names its model, and a MODEL argument overrides that: {cause}", .plan.display())]
    ModelOfPlan {
        /// The saved plan.
        plan: PathBuf,
        /// Why not.
        cause: Box<Error>,
    },
    /// An environment variable has a value that it does not take.
    #[error("{0}")]
    Variable(String),
    /// A saved plan, a template or a file in `LODGER_HOME` cannot be read or written.
    #[error("{0}")]
    File(String),
    /// A model's file cannot be read.
    #[error(transparent)]
    Gguf(#[from] lodger_gguf::Error),
    /// The hub did not give what was asked for.
    #[error(transparent)]
    Hub(#[from] lodger_hub::Error),
    /// A preset has no such quant.
    #[error(transparent)]
    Preset(#[from] lodger_presets::Error),
    /// The machine's description is unclear.
    #[error(transparent)]
    Machine(#[from] lodger_hardware_db::Error),
    /// What was asked for cannot be planned.
    #[error(transparent)]
    Plan(#[from] lodger_planner::PlanError),
    /// The model could not be loaded or run.
    #[error(transparent)]
    Runtime(#[from] lodger_runtime::Error),
    /// A conversation could not be made a prompt, or a reply held to its grammar.
    #[error(transparent)]
    Chat(#[from] lodger_chat::Error),
}

impl Error {
    /// The model to download, if only that is lacking.
    pub fn absent(&self) -> Option<&Absent> {
        match self {
            Self::NotDownloaded(absent) => Some(absent),
            Self::ModelOfPlan { cause, .. } => cause.absent(),
            _ => None,
        }
    }

    pub(crate) fn unusable(name: impl ToString, reason: impl ToString) -> Self {
        Self::Unusable { name: name.to_string(), reason: reason.to_string() }
    }

    /// Keeps all of what the reading or writing of a file had to say.
    pub(crate) fn file(error: anyhow::Error) -> Self {
        Self::File(format!("{error:#}"))
    }
}
