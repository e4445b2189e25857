//! Plans as YAML files.
//!
//! A file holds the decisions, and none of the sizes that follow from them, so that a release
//! with other buffers can still run it.

use std::fs::{self, File};
use std::io::Read;
use std::num::NonZeroUsize;
use std::ops::RangeInclusive;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use lodger_files::{text_file, whole_file, yaml};
use lodger_planner::{Api, Bytes, Decode, KvType, PlanRequest, Tokens};
use serde::{Deserialize, Serialize};

use super::estimate::Estimate;
use super::typed;
use crate::resolve::MAGIC;
use crate::{Error, Identity, ModelSource, home, is_model_file};

const VERSION: u32 = 1;
const HEADING: &str = "# A lodger plan. Run it with: lodger run --plan FILE\n\
                       # `card: null` is the CPU alone; `threads: null` is one for each core.\n";
/// No plan comes near this, and a model given by mistake must not be read whole.
const LONGEST_FILE: Bytes = Bytes::mib(1);

/// The decisions of a plan.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SavedPlan {
    version: u32,
    /// What it was made for.
    pub(crate) model: SavedModel,
    workload: SavedWorkload,
    /// Its use of a GPU. The key is required, so that a file cut short is not a plan for the CPU.
    #[serde(deserialize_with = "Option::deserialize")]
    #[serde(rename = "card")]
    pub(crate) gpu: Option<SavedGpu>,
    /// The threads, if they were chosen. Probed ones are those of the machine that only planned.
    #[serde(default, deserialize_with = "typed::threads")]
    pub(crate) threads: Option<NonZeroUsize>,
}

/// The file that a plan is for.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SavedModel {
    /// Its path, or its name as a preset or on the hub.
    pub path: PathBuf,
    #[serde(skip_serializing_if = "Option::is_none")]
    tensors: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    bytes: Option<Bytes>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SavedWorkload {
    #[serde(deserialize_with = "typed::parsed")]
    context: Tokens,
    #[serde(deserialize_with = "typed::parsed")]
    kv: KvType,
    #[serde(deserialize_with = "typed::parsed")]
    batch: Tokens,
    /// The RAM for conversations, if it was chosen. Otherwise `run` and `serve` each take their own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    cache_ram: Option<typed::Size>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    decode: Option<typed::Parsed<Decode>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    block: Option<typed::Parsed<Tokens>>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    draft_layer: bool,
    /// A server's replies at once, if the plan was for one. Otherwise it has as many as there is room for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    parallel: Option<typed::Parsed<NonZeroUsize>>,
}

/// What a plan puts on a GPU.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SavedGpu {
    /// The GPU that it was made for. Any other with room will do.
    pub name: String,
    /// How it is reached.
    #[serde(default, skip_serializing_if = "Api::is_cuda")]
    pub backend: Api,
    /// How many routed experts have a slot of their own.
    cached_experts: usize,
    /// The most that the GPU holds while idle buffers lend slots. Without it, none are lent.
    most_experts: Option<usize>,
    /// The headroom.
    #[serde(with = "typed::size")]
    pub reserve: Bytes,
}

impl SavedGpu {
    /// The least and the most routed experts that the GPU holds.
    pub fn experts(&self) -> RangeInclusive<usize> {
        self.cached_experts..=self.most_experts.unwrap_or(self.cached_experts)
    }
}

impl SavedPlan {
    /// The decisions behind an estimate's plan.
    pub fn new(Estimate { model, plan, query, .. }: &Estimate) -> Result<Self, Error> {
        let path = match &model.file {
            // The path of Ollama's blob would lose the rest of its model.
            Some(file) if model.modelfile.is_none() => {
                path::absolute(file.path()).map_err(|error| Error::file(error.into()))?
            }
            _ => model.label.clone().into(),
        };
        let Identity { tensors, bytes } = model.identity();
        let (workload, request) = (plan.workload, query.request);
        Ok(Self {
            version: VERSION,
            model: SavedModel { path, tensors, bytes },
            workload: SavedWorkload {
                context: workload.context,
                kv: workload.kv,
                batch: workload.batch,
                cache_ram: request.cache_ram.map(typed::Size),
                decode: request.decode.map(typed::Parsed),
                block: request.block.map(typed::Parsed),
                draft_layer: workload.draft_layer,
                parallel: NonZeroUsize::new(workload.parallel)
                    .filter(|_| request.serving)
                    .map(typed::Parsed),
            },
            gpu: plan.gpus.first().map(|gpu| SavedGpu {
                name: gpu.name.clone(),
                backend: plan.api.unwrap_or_default(),
                cached_experts: plan.cached_experts(),
                most_experts: Some(plan.most_experts()),
                reserve: gpu.budget.reserve,
            }),
            threads: query.machine.threads,
        })
    }

    /// Reads the plan at `path`. A relative path in it counts from the plan's own folder.
    pub(crate) fn read(path: &Path) -> Result<Self, Error> {
        let presets = home::presets()?;
        let mut plan = read_text(path)
            .and_then(|text| Self::parse(&text))
            .with_context(|| format!("cannot read the plan {}", path.display()))
            .map_err(Error::file)?;
        if !ModelSource::is_name(&plan.model.path, &presets) {
            plan.model.path =
                path.with_file_name("").join(lodger_hub::expand_home(plan.model.path));
        }
        Ok(plan)
    }

    /// Writes the plan to `path`, all of it or nothing.
    pub fn write(&self, path: &Path) -> Result<(), Error> {
        let write = || replace(path, &format!("{HEADING}{}", yaml::to_string(self)?));
        write()
            .with_context(|| format!("cannot save the plan as {}", path.display()))
            .map_err(Error::file)
    }

    /// How to recognise the model's file.
    pub(crate) fn identity(&self) -> Identity {
        Identity { tensors: self.model.tensors.clone(), bytes: self.model.bytes }
    }

    /// The workload, with nothing left to choose but the number of experts on the GPU. What was
    /// `said` may change the RAM for conversations, the way of decoding and the replies at once.
    pub(crate) fn request(&self, said: PlanRequest) -> PlanRequest {
        let SavedWorkload { context, kv, batch, cache_ram, decode, block, draft_layer, parallel } =
            self.workload;
        PlanRequest {
            context: Some(context),
            kv: Some(kv),
            batch: Some(batch),
            cache_ram: said.cache_ram.or(cache_ram.map(|size| size.0)),
            decode: said.decode.or(decode.map(|method| method.0)),
            block: said.block.or(block.map(|rows| rows.0).filter(|_| said.decode.is_none())),
            draft_layer: Some(draft_layer),
            parallel: said.parallel.or(parallel.map(|count| count.0)).filter(|_| said.serving),
            ..said
        }
    }

    fn parse(text: &str) -> Result<Self> {
        /// Read apart, because another version's keys are not mistakes.
        #[derive(Deserialize)]
        #[serde(expecting = "a plan")]
        struct Versioned {
            version: u32,
        }
        let explain =
            |error| anyhow!("{error}; correct it, or save a new one with `lodger plan -o`");
        let Versioned { version } = yaml::parse(text).map_err(explain)?;
        ensure!(
            version == VERSION,
            "it has version {version} of the format, and this lodger reads version {VERSION}; \
             upgrade lodger, or save a new one with `lodger plan -o`"
        );
        let plan: Self = yaml::parse(text).map_err(explain)?;
        ensure!(
            plan.model.tensors.is_some() || plan.model.bytes.is_some(),
            "its model has neither `tensors` nor `bytes`; save a new one with `lodger plan -o`"
        );
        ensure!(
            plan.gpu.as_ref().is_none_or(|gpu| !gpu.experts().is_empty()),
            "its `cached_experts` is more than its `most_experts`; lower the one or raise the other"
        );
        Ok(plan)
    }
}

fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(LONGEST_FILE.0).read_to_end(&mut bytes)?;
    ensure!(!bytes.starts_with(MAGIC), "it is a model; leave out --plan to run it");
    ensure!((bytes.len() as u64) < LONGEST_FILE.0, "it is far too long to be a plan");
    Ok(text_file::decode(&bytes)?)
}

fn replace(path: &Path, text: &str) -> Result<()> {
    let path = match fs::canonicalize(path) {
        Ok(old) if !old.is_file() => bail!("that is not a file; give a name such as plan.yaml"),
        Ok(old) if is_model_file(&old)? => {
            bail!("that would overwrite a model; give a name such as plan.yaml")
        }
        Ok(old) => old,
        Err(_) => path.to_owned(),
    };
    Ok(whole_file::write_bytes(&path, text)?)
}
