//! Why a header is not a model, or not one that lodger can run.

use lodger_gguf::GgmlType;

/// A result whose error is this crate's.
pub type Result<T, E = SpecError> = std::result::Result<T, E>;

/// What is wrong with a header, and the way out.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SpecError {
    /// A key holds the wrong kind of value.
    #[error("{0}")]
    Metadata(String),
    /// The keys and tensors are incomplete or contradict each other.
    #[error("{0}; the file is damaged or was converted wrongly, so download or convert it again")]
    Inconsistent(String),
    /// Diffusion tensors are neither all there nor all absent.
    #[error("the file has some diffusion tensors but no usable {0}; download or convert it again")]
    PartialDiffusionTensors(String),
    /// Sparse layers do not say how large their pools are. llama.cpp would run them as dense ones.
    #[error(
        "{0} is missing or all zeros, so the sparse layers would attend to every position, which the model was not trained on; convert it again, with that key set to the size of its pools"
    )]
    NoPools(String),
    /// A projector was given as the model.
    #[error(
        "it is a projector for images or sound, not a language model; \
         give the model's file, and this one with --mmproj"
    )]
    Projector,
    /// A model was given as the projector.
    #[error("it is not a projector; those have names such as mmproj-F16.gguf")]
    NoProjector,
    /// The file goes with a model, as an adapter or an importance matrix does.
    #[error("it is of the type {0:?}, and only goes with a model; give the model's file")]
    Accessory(String),
    /// The architecture has no forward pass here.
    #[error(
        "the architecture is {found:?}, and lodger runs {known}; \
         `lodger flags` sets this file up for llama.cpp"
    )]
    Architecture {
        /// The file's `general.architecture`.
        found: String,
        /// Those that would do.
        known: String,
    },
    /// The model needs something that the forward pass does not do.
    #[error("{0}, which lodger does not support; `lodger flags` sets this file up for llama.cpp")]
    Unsupported(String),
    /// There is nothing for multi-token prediction to use.
    #[error("the file has no draft layer")]
    NoDraftLayer,
    /// lodger cannot compute with one of the model's tensors.
    #[error(
        "the tensor {name:?} is {ty}, which lodger has no kernel for; choose another quant, \
         such as Q4_K_M or IQ4_XS, or let `lodger flags` set this one up for llama.cpp"
    )]
    NoKernel {
        /// The tensor's name.
        name: String,
        /// Its type.
        ty: GgmlType,
    },
}

impl SpecError {
    /// In a few words, why lodger does not run the model.
    pub fn brief(&self) -> String {
        match self {
            Self::Architecture { found, .. } => format!("lodger cannot run {found} models"),
            Self::NoKernel { ty, .. } => format!("lodger cannot run {ty} weights"),
            Self::Unsupported(_) | Self::Inconsistent(_) | Self::Metadata(_) => {
                format!("lodger cannot run it: {}", self.cause())
            }
            Self::NoPools(key) => format!("lodger cannot run it without {key}"),
            other => other.to_string(),
        }
    }

    /// Whether llama.cpp would run the file all the same, and give wrong results.
    pub fn misleads_llama_cpp(&self) -> bool {
        matches!(self, Self::NoPools(_))
    }

    /// What is wrong with a network, without the way out.
    pub fn cause(&self) -> String {
        match self {
            Self::NoKernel { name, ty } => {
                format!("lodger has no kernel for {name}, which is {ty}")
            }
            Self::Unsupported(what) | Self::Inconsistent(what) => what.clone(),
            other => other.to_string(),
        }
    }
}

impl From<lodger_gguf::Error> for SpecError {
    fn from(error: lodger_gguf::Error) -> Self {
        Self::Metadata(error.to_string())
    }
}
