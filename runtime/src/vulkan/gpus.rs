//! Finding and opening the GPUs that Vulkan's drivers offer.

use std::rc::Rc;

use lodger_gguf::Bytes;
use lodger_planner::Api;

use super::adapter::loader;
use crate::gpu::{Driver, GpuId, GpuInfo, NoGpu, Queue, spell_uuid};
use crate::model::MappedModel;
use crate::{Error, Features, Result};

pub(crate) struct Vulkan;

impl Driver for Vulkan {
    fn gpus(&self) -> Result<Vec<GpuInfo>, NoGpu> {
        let loader = loader()?;
        let (mut usable, mut refusal) = (Vec::new(), "the Vulkan drivers see no GPU".to_owned());
        for (ordinal, adapter) in loader.adapters.iter().enumerate() {
            match adapter.lacks {
                Some(need) => {
                    refusal = format!("the Vulkan driver of the {} lacks {need}", adapter.name)
                }
                None => usable.push(GpuInfo {
                    id: GpuId { api: Api::Vulkan, ordinal },
                    name: adapter.name.clone(),
                    uuid: spell_uuid("GPU", adapter.uuid),
                    total: adapter.vram(loader)[0],
                    kind: adapter.kind,
                    driver: adapter.driver.clone(),
                }),
            }
        }
        if usable.is_empty() { Err(NoGpu::Absent(refusal)) } else { Ok(usable) }
    }

    fn kernels_hash(&self) -> String {
        lodger_files::sha256::short([""])
    }

    fn free_memory(&self, ordinal: usize) -> Result<Bytes> {
        let loader = loader().map_err(|_| Error::Misuse("no loader"))?;
        Ok(loader.adapters[ordinal].vram(loader)[1])
    }

    fn open(&self, _: usize, _: Features, _: Option<&MappedModel>) -> Result<Rc<dyn Queue>> {
        Err(Error::Driver {
            api: Api::Vulkan,
            doing: "opening the GPU",
            reason: "no shaders".into(),
        })
    }
}
