//! Finding and opening the GPUs that Vulkan's drivers offer.

use std::rc::Rc;

use lodger_gguf::Bytes;
use lodger_planner::Api;

use super::adapter::{Adapter, Loader, loader};
use super::context::{Context, failure};
use super::cooperative::Shapes;
use super::pipelines;
use super::queue::Streams;
use super::shaders::{self, SHADERS, has_prompt_attention};
use crate::gpu::{Abilities, Driver, GpuId, GpuInfo, GpuKind, NoGpu, Queue, spell_uuid};
use crate::model::MappedModel;
use crate::{Features, Result};

pub(crate) struct Vulkan;

impl Driver for Vulkan {
    fn gpus(&self) -> Result<Vec<GpuInfo>, NoGpu> {
        let loader = loader()?;
        let describe = |(ordinal, adapter): (usize, &Adapter)| GpuInfo {
            id: GpuId { api: Api::Vulkan, ordinal },
            name: adapter.name.clone(),
            uuid: spell_uuid("GPU", adapter.uuid),
            total: adapter.vram(loader)[0],
            kind: adapter.kind,
            driver: adapter.driver.clone(),
        };
        let sound = loader.adapters.iter().enumerate().filter(|(_, it)| it.lacks.is_none());
        let usable = Vec::from_iter(sound.map(describe));
        // If a GPU's driver lacks a feature, that is reported even where a software driver would do.
        let best = loader
            .adapters
            .iter()
            .min_by_key(|it| (it.kind == GpuKind::Software, it.lacks.is_some(), it.kind));
        match best.map(|best| (&best.name, best.lacks)) {
            Some((_, None)) => Ok(usable),
            Some((name, Some(need))) => Err(NoGpu::Absent(format!(
                "the Vulkan driver of the {name} lacks {need}, which a newer one may have"
            ))),
            None => Err(NoGpu::Absent("the Vulkan drivers see no GPU".into())),
        }
    }

    fn kernels_hash(&self) -> String {
        lodger_files::sha256::short(SHADERS.iter().map(|shader| shader.spirv))
    }

    fn free_memory(&self, ordinal: usize) -> Result<Bytes> {
        let (loader, adapter) = find(ordinal)?;
        Ok(adapter.vram(loader)[1])
    }

    fn open(
        &self,
        ordinal: usize,
        features: Features,
        model: Option<&MappedModel>,
    ) -> Result<Rc<dyn Queue>> {
        let (loader, adapter) = find(ordinal)?;
        let context = Context::of(loader, adapter)?;
        let shapes = if features.tensor_cores { context.shapes } else { Shapes::default() };
        let abilities = Abilities {
            multiprocessors: adapter.multiprocessors as usize,
            maps_host_memory: true,
            batches: ["project_batch_dot", "experts_batch_open", "experts_batch_close"],
            tiles: shapes.integers.map_or("tiles_dot", |_| "tiles_cooperative"),
            prompt_attention: match shapes.halves {
                Some(_) => |heads| has_prompt_attention(heads).then_some("attend_mma_cooperative"),
                None => |_| None,
            },
        };
        let shaders = model.map_or(Vec::new(), |model| shaders::for_model(model, shapes));
        let mut pipelines = pipelines::compile(&context, shaders)?;
        // One shader does both, but timings and forecasts tell them apart.
        if let Some(both) = pipelines.remove("experts_batch_dot") {
            pipelines.extend(abilities.batches[1..].iter().map(|&name| (name, both)));
        }
        Ok(Rc::new(Streams::open(context, abilities, pipelines, features.graphs)?))
    }
}

fn find(ordinal: usize) -> Result<(&'static Loader, &'static Adapter)> {
    let loader = loader().map_err(|reason| failure("opening the GPU", reason))?;
    Ok((loader, &loader.adapters[ordinal]))
}
