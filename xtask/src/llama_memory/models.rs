//! The models that are asked about: families at their real sizes, and llama.cpp's own test models.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use lodger_gguf::{GgmlType, Gguf, Header, Metadata, Parsed, TensorInfo, Writer};
use lodger_model::Spec;

use crate::{presets, workspace};

/// For each test model, its keys as a GGUF header and then its tensors as JSON, each after its length.
/// A whole header would not compress, for its offsets.
const HEADERS: &str = "xtask/data/llama-archs.gz";
/// Architectures whose real files have a draft layer, one for each kind of cache.
const DRAFTING: [&str; 7] =
    ["bailingmoe3", "deepseek32", "glm4moe", "glm5-next", "mimo2", "qwen35moe", "qwen4exp"];
const NAME: &str = "general.name";

pub struct Model {
    pub name: String,
    pub metadata: Metadata,
    pub tensors: Vec<TensorInfo>,
    pub spec: Spec,
}

impl Model {
    fn new(name: String, metadata: Metadata, tensors: Vec<TensorInfo>) -> Result<Self> {
        let spec = Spec::read(&metadata, &tensors).with_context(|| name.clone())?;
        Ok(Self { name, metadata, tensors, spec })
    }

    /// The same with its last layer as a draft layer, which a file may leave out.
    fn with_draft_layer(&self) -> Result<Self> {
        let (mut metadata, mut tensors) = (self.metadata.clone(), self.tensors.clone());
        metadata.insert(format!("{}.nextn_predict_layers", self.spec.architecture), 1_u32);
        let last = format!("blk.{}.", self.spec.layers.len() - 1);
        tensors.retain(|tensor| !tensor.name.starts_with(&last));
        Self::new(self.name.replace("large/", "drafting/"), metadata, tensors)
    }

    /// The name that it shares with its other quants.
    pub fn family(&self) -> &str {
        self.name.split(':').next().unwrap_or_default()
    }

    /// Whether it is one of llama.cpp's, which are named after their folder and file.
    pub fn is_for_tests(&self) -> bool {
        self.name.contains('/')
    }
}

/// Those that llama.cpp loads as they are, with a family's side by side.
pub fn all() -> Result<Vec<Model>> {
    let library = presets::library("families")?;
    let presets = library.families().flat_map(|family| family.presets());
    let models = presets.map(|it| Model::new(it.name(), it.metadata(), it.tensors()));
    let mut models = models.collect::<Result<Vec<_>>>()?;
    models.retain(|model| !model.spec.needs_conversion);

    let mut bytes = Vec::new();
    GzDecoder::new(File::open(workspace::root().join(HEADERS))?).read_to_end(&mut bytes)?;
    let mut rest = &bytes[..];
    let mut pieces = std::iter::from_fn(|| {
        let (length, after) = rest.split_first_chunk()?;
        let piece;
        (piece, rest) = after.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        Some(piece)
    });
    while let (Some(keys), Some(table)) = (pieces.next(), pieces.next()) {
        let Parsed::Complete(Header { metadata, .. }) = Header::parse(keys)? else {
            bail!("{HEADERS} is cut short");
        };
        let table: Vec<(String, Vec<u64>, u32)> = serde_json::from_slice(table)?;
        let tensor = |(name, dims, ty): (String, Vec<u64>, u32)| {
            Ok(TensorInfo::new(name, dims, GgmlType::from_id(ty).context("no such type")?))
        };
        let tensors = table.into_iter().map(tensor).collect::<Result<_>>()?;
        let name = metadata.string(NAME)?.unwrap_or_default().to_owned();
        models.push(Model::new(name, metadata, tensors)?);
    }
    let drafts =
        |it: &&Model| it.name.starts_with("large/") && DRAFTING.contains(&&*it.spec.architecture);
    let drafting =
        models.iter().filter(drafts).map(Model::with_draft_layer).collect::<Result<Vec<_>>>()?;
    models.extend(drafting);
    Ok(models)
}

/// Keeps the headers of the files in `folders` as the test models.
pub fn import(folders: &[PathBuf]) -> Result<()> {
    let mut archive =
        GzEncoder::new(File::create(workspace::root().join(HEADERS))?, Compression::best());
    let stem = |path: &Path| path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    for folder in folders {
        let paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path()));
        let mut paths = paths.collect::<Result<Vec<_>>>()?;
        paths.sort();
        for path in paths {
            let (file, mut header) = (Gguf::open(&path)?, Vec::new());
            let mut metadata = Metadata::new();
            for (key, value) in file.metadata().iter().filter(|it| !it.0.starts_with("tokenizer."))
            {
                metadata.insert(key, value.clone());
            }
            metadata.insert(NAME, format!("{}/{}", stem(folder), stem(&path)));
            // A table of positions has to grow with a context that was raised.
            let (context, mut tensors) = (Spec::of(&file)?.context_limit, file.tensors().to_vec());
            for table in tensors.iter_mut().filter(|it| it.name == "position_embd.weight") {
                *table = TensorInfo::new(&table.name, [table.dims[0], context.0.into()], table.ty);
            }
            Writer::new(&mut header, &metadata, &[])?;
            let table = Vec::from_iter(tensors.iter().map(|it| (&it.name, &it.dims, it.ty.id())));
            for piece in [header, serde_json::to_vec(&table)?] {
                archive.write_all(&(piece.len() as u32).to_le_bytes())?;
                archive.write_all(&piece)?;
            }
        }
    }
    Ok(archive.finish().map(drop)?)
}
