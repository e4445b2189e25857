//! A model that another program keeps.

use std::path::{Path, PathBuf};

use lodger_gguf::Bytes;

use crate::FileSet;

/// A program that downloads models.
#[derive(Clone, Copy, Debug, PartialEq, Eq, derive_more::Display)]
pub enum Program {
    /// The `hf` command, and all else that uses its cache, such as a recent llama.cpp.
    #[display("Hugging Face")]
    HuggingFace,
    /// llama.cpp, in a cache of its own.
    #[display("llama.cpp")]
    LlamaCpp,
    /// Ollama.
    Ollama,
    /// LM Studio.
    #[display("LM Studio")]
    LmStudio,
}

impl Program {
    /// Its name in JSON, and before the name of a model.
    pub fn id(self) -> &'static str {
        match self {
            Self::HuggingFace => "huggingface",
            Self::LlamaCpp => "llama.cpp",
            Self::Ollama => "ollama",
            Self::LmStudio => "lm-studio",
        }
    }
}

/// A GGUF file with its other shards, or a folder of safetensors.
#[derive(Clone, Debug)]
pub struct Stored {
    /// Whose it is.
    pub program: Program,
    /// What that program calls it, or else `OWNER/REPO:QUANT`.
    pub name: String,
    /// Its file, its first shard or its folder.
    pub path: PathBuf,
    /// The size of its weights.
    pub bytes: Bytes,
    /// The command that removes it, or no words if the program has none.
    pub removal: Vec<String>,
    /// What Ollama keeps beside the weights.
    pub modelfile: Option<Modelfile>,
}

/// What an Ollama model is besides its GGUF file.
#[derive(Clone, Debug, Default, PartialEq, serde::Deserialize)]
pub struct Modelfile {
    /// Its system prompt.
    #[serde(skip)]
    pub system: Option<String>,
    /// Whether a LoRA adapter changes its weights.
    #[serde(skip)]
    pub has_adapter: bool,
    /// Its temperature.
    pub temperature: Option<f32>,
    /// Its top-k, which is off unless it is positive.
    pub top_k: Option<i32>,
    /// Its top-p.
    pub top_p: Option<f32>,
    /// Its min-p.
    pub min_p: Option<f32>,
}

impl Stored {
    /// What `folder` holds of the repository `repo`.
    pub(crate) fn of_repository(program: Program, repo: &str, folder: &Path) -> Vec<Self> {
        let (sets, removal) = (FileSet::all_in(folder, &[]), Vec::new());
        let whole = Self {
            program,
            name: repo.to_owned(),
            path: folder.to_owned(),
            bytes: sets.iter().filter(|it| it.has_ending(".safetensors")).map(|it| it.bytes).sum(),
            removal,
            modelfile: None,
        };
        let gguf = sets.iter().filter(|set| set.has_ending(".gguf")).map(|set| Self {
            name: format!("{repo}{}", set.suffix(&sets)),
            path: set.path.clone(),
            bytes: set.bytes,
            ..whole.clone()
        });
        let found = Vec::from_iter(gguf);
        if found.is_empty() && whole.bytes > Bytes::ZERO { vec![whole] } else { found }
    }
}
