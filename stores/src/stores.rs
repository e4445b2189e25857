//! All the programs' folders together.

use std::path::PathBuf;

use crate::{Program, Stored, hugging_face, llama_cpp, lm_studio, ollama};

/// Where each program keeps its models. The default is nowhere.
#[derive(Clone, Debug, Default)]
pub struct Stores {
    hugging_face: Option<PathBuf>,
    llama_cpp: Option<PathBuf>,
    ollama: Vec<PathBuf>,
    lm_studio: Option<PathBuf>,
}

impl Stores {
    /// Reads the programs' variables and settings files.
    pub fn from_env() -> Self {
        let hugging_face = hugging_face::cache();
        let llama_cpp = llama_cpp::cache().filter(|it| Some(it) != hugging_face.as_ref());
        Self { hugging_face, llama_cpp, ollama: ollama::folders(), lm_studio: lm_studio::folder() }
    }

    /// All that they hold. Only a file's header shows whether it is a model.
    pub fn models(&self) -> Vec<Stored> {
        let mut all = self.ollama_models();
        all.extend(self.lm_studio.iter().flat_map(|it| lm_studio::models(it)));
        all.extend(self.caches().flat_map(|(program, it)| hugging_face::models(program, it)));
        all.extend(self.llama_cpp.iter().flat_map(|it| llama_cpp::models(it)));
        all
    }

    /// Ollama's alone.
    pub fn ollama_models(&self) -> Vec<Stored> {
        self.ollama.iter().flat_map(|folder| ollama::models(folder)).collect()
    }

    /// The snapshots of `repo` in the caches that have Hugging Face's layout, and whether each may be
    /// of `revision`.
    pub fn snapshots(&self, repo: &str, revision: Option<&str>) -> Vec<(PathBuf, bool)> {
        self.caches().flat_map(|(_, it)| hugging_face::snapshots(it, repo, revision)).collect()
    }

    /// Where programs that note no revision would have put the file at `path` of `repo`.
    pub fn places_by_name(&self, repo: &str, path: &str) -> Vec<PathBuf> {
        let nested = self.lm_studio.iter().flat_map(|it| lm_studio::copies_of(it, repo, path));
        nested.chain(self.llama_cpp.iter().map(|it| llama_cpp::copy_of(it, repo, path))).collect()
    }

    /// Where Ollama would have put the file that has this SHA-256.
    pub fn places_by_sum(&self, sum: &str) -> Vec<PathBuf> {
        self.ollama.iter().filter_map(|folder| ollama::blob(folder, sum)).collect()
    }

    fn caches(&self) -> impl Iterator<Item = (Program, &PathBuf)> {
        let theirs = self.hugging_face.iter().map(|cache| (Program::HuggingFace, cache));
        theirs.chain(self.llama_cpp.iter().map(|cache| (Program::LlamaCpp, cache)))
    }
}
