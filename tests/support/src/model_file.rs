//! A model held in memory, to be changed and written out.

use std::fs::OpenOptions;
use std::io::Write;
use std::path::Path;

use lodger_gguf::{Gguf, Metadata, TensorInfo, Writer};

use crate::recipe::{Recipe, VOCABULARY};

#[derive(Clone, Default)]
pub struct ModelFile {
    pub metadata: Metadata,
    pub tensors: Vec<(TensorInfo, Vec<u8>)>,
    /// Bytes after the last tensor, which nothing refers to.
    pub dead_bytes: Vec<u8>,
}

impl Recipe {
    pub fn build(&self) -> ModelFile {
        self.of_vocabulary(VOCABULARY)
    }

    pub fn of_vocabulary(&self, vocabulary: usize) -> ModelFile {
        ModelFile::of(&self.dummy(vocabulary).open().unwrap())
    }
}

impl ModelFile {
    /// The tiny Clover, which is in the preview dialect.
    pub fn tiny() -> Self {
        Self::read(super::fixture("clover-tiny/model.gguf"))
    }

    pub fn read(path: impl AsRef<Path>) -> Self {
        Self::of(&Gguf::open(path.as_ref()).unwrap())
    }

    pub fn of(file: &Gguf) -> Self {
        let tensors = file.tensors().iter().map(|info| (info.clone(), file.data(info).to_vec()));
        Self {
            metadata: file.metadata().clone(),
            tensors: tensors.collect(),
            dead_bytes: Vec::new(),
        }
    }

    /// A preview file as it is after being patched in place.
    pub fn patched(mut self) -> Self {
        let is_diffusion = |name: &str| name.contains("ssm_bd_") || name.ends_with("weight_right");
        let dropped = self.tensors.extract_if(.., |(info, _)| is_diffusion(&info.name));
        self.dead_bytes = dropped.flat_map(|(_, bytes)| bytes).collect();
        self.metadata.insert("clover_moe.expert_shared_count", 1_u32);
        self.map_floats("ssm_a", |logarithm| -logarithm.exp())
    }

    /// A preview file as llama.cpp's converter would have written it.
    pub fn mainline(self) -> Self {
        let mut model = Self { dead_bytes: Vec::new(), ..self.patched() };
        for key in ["block_size", "moe_block_coreset_enabled", "moe_block_coreset_top_p"] {
            model.metadata.remove(&format!("clover_moe.{key}")).unwrap();
        }
        model
    }

    /// Changes the values of the F32 tensors whose names end with `suffix`.
    pub fn map_floats(mut self, suffix: &str, change: impl Fn(f32) -> f32) -> Self {
        let chosen = self.tensors.iter_mut().filter(|(info, _)| info.name.ends_with(suffix));
        for bytes in chosen.flat_map(|(_, bytes)| bytes.as_chunks_mut().0) {
            *bytes = change(f32::from_le_bytes(*bytes)).to_le_bytes();
        }
        self
    }

    /// `recipe` with the tiny Clover's tokenizer, for commands that print text.
    pub fn speaking(recipe: Recipe) -> Self {
        let tiny = Self::tiny().metadata;
        let mut model =
            recipe.of_vocabulary(tiny.strings("tokenizer.ggml.tokens").unwrap().unwrap().len());
        for (key, value) in tiny.iter().filter(|(key, _)| key.starts_with("tokenizer.")) {
            model.metadata.insert(key, value.clone());
        }
        model
    }

    pub fn in_two_shards(mut self) -> [Self; 2] {
        let count = self.tensors.len();
        let second = Self { tensors: self.tensors.split_off(count / 2), ..Self::default() };
        [(0_u16, self), (1, second)].map(|(number, mut shard)| {
            shard.metadata.insert("split.no", number);
            shard.metadata.insert("split.count", 2_u16);
            shard.metadata.insert("split.tensors.count", count as i32);
            shard
        })
    }

    pub fn write(&self, path: impl AsRef<Path>) {
        let table: Vec<_> = self.tensors.iter().map(|(info, _)| info.clone()).collect();
        let out = std::io::BufWriter::new(std::fs::File::create(&path).unwrap());
        let mut writer = Writer::new(out, &self.metadata, &table).unwrap();
        self.tensors.iter().for_each(|(_, bytes)| writer.write(bytes).unwrap());
        writer.finish().unwrap();
        OpenOptions::new().append(true).open(path).unwrap().write_all(&self.dead_bytes).unwrap();
    }
}
