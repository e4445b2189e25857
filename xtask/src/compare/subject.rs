//! A file that the programs are compared on.

use std::hint::black_box;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use lodger_gguf::{Gguf, TokenId};
use lodger_planner::Tokens;

const PAGE: usize = 4096;
const CHUNK: usize = 16 << 20;

pub struct Subject {
    pub path: PathBuf,
    pub name: String,
    /// Whether it takes part in the measures that need a long context.
    pub goes_deep: bool,
    /// Its architecture and depth. Files that agree in them can probably share a filled context.
    pub layout: (String, Option<u64>),
    pub vocabulary: u32,
}

impl Subject {
    pub fn open(path: &Path, goes_deep: bool) -> Result<Self> {
        let file = Gguf::open(path)?;
        let words = file.metadata().strings("tokenizer.ggml.tokens")?;
        let words = words.filter(|words| !words.is_empty());
        let words = words.with_context(|| format!("{} has no vocabulary", path.display()))?;
        let architecture = file.metadata().string("general.architecture")?.unwrap_or_default();
        let layers = file.metadata().uint(&format!("{architecture}.block_count"))?;
        Ok(Self {
            path: path.to_owned(),
            name: path.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
            goes_deep,
            layout: (architecture.to_owned(), layers),
            vocabulary: words.len() as u32,
        })
    }

    /// The same ones at every call.
    pub fn random_tokens(&self, count: Tokens) -> Vec<TokenId> {
        let mut rng = fastrand::Rng::with_seed(0);
        (0..count.0).map(|_| TokenId(rng.u32(..self.vocabulary))).collect()
    }

    /// Brings it into the page cache, from which the last program may have pushed it. Each chunk
    /// is let go of at once, since a child's peak memory starts at this process's.
    pub fn bring_into_cache(&self) -> Result<()> {
        let file = Gguf::open(&self.path)?;
        // As `lodger run` would leave it. The peers map the same pages.
        file.prefer_huge_pages();
        for chunk in file.tensors().iter().flat_map(|tensor| file.data(tensor).chunks(CHUNK)) {
            chunk.iter().step_by(PAGE).for_each(|byte| _ = black_box(*byte));
            file.release(chunk);
        }
        Ok(())
    }
}
