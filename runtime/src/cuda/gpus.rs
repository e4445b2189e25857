//! Finding the GPUs that the CUDA driver offers.

use std::rc::Rc;
use std::sync::Arc;

use lodger_gguf::Bytes;
use lodger_planner::Api;

use super::driver::{self, Attribute, Context, Device, Doing, DriverError};
use super::modules::{self, Products};
use super::queue::Streams;
use crate::gpu::{Driver, GpuId, GpuInfo, GpuKind, NoGpu, Queue, spell_uuid};
use crate::model::MappedModel;
use crate::{Features, Result};

/// The PTX is generated for this compute capability, by the CUDA release of this version number.
const OLDEST_GPU: (usize, usize) = (7, 5);
const OLDEST_DRIVER: i32 = 12_000;
const OPENING: &str = "opening the GPU";

pub(crate) struct Cuda;

impl From<DriverError> for NoGpu {
    fn from(error: DriverError) -> Self {
        Self::Absent(String::from(match error {
            DriverError::NOT_FOUND => "no NVIDIA driver was found",
            DriverError::NO_DEVICE => "the NVIDIA driver sees no GPU",
            DriverError::STUB_LIBRARY => "the CUDA library here is a stub, not a driver",
            _ => return Self::Failed(format!("the NVIDIA driver failed to start ({error})")),
        }))
    }
}

impl Driver for Cuda {
    fn gpus(&self) -> Result<Vec<GpuInfo>, NoGpu> {
        let (version, count) = (driver::version()?, Device::count()?);
        if version < OLDEST_DRIVER {
            return Err(NoGpu::Absent("the NVIDIA driver is older than version 525".into()));
        }
        let (mut usable, mut refusal) = (Vec::new(), DriverError::NO_DEVICE.into());
        for ordinal in 0..count {
            match describe_gpu(ordinal) {
                Ok(gpu) => usable.push(gpu),
                Err(reason) => refusal = reason,
            }
        }
        if usable.is_empty() { Err(refusal) } else { Ok(usable) }
    }

    fn kernels_hash(&self) -> String {
        lodger_files::sha256::short(modules::all())
    }

    fn free_memory(&self, ordinal: usize) -> Result<Bytes> {
        context(ordinal)?.free_memory().doing("asking for free VRAM")
    }

    fn open(
        &self,
        ordinal: usize,
        features: Features,
        model: Option<&MappedModel>,
    ) -> Result<Rc<dyn Queue>> {
        let context = context(ordinal)?;
        let attribute = |name| context.device.attribute(name).doing(OPENING);
        let has_cores = !lacks_tensor_cores(&context.device.name().doing(OPENING)?);
        let products = match features.tensor_cores && has_cores {
            false => Products::Dp4a,
            true if attribute(Attribute::CapabilityMajor)? < 8 => Products::Turing,
            true => Products::Sm80,
        };
        let abilities = products.abilities(
            attribute(Attribute::Multiprocessors)?,
            attribute(Attribute::MapsHostMemory)? > 0,
        );
        let modules =
            model.into_iter().flat_map(|model| products.modules(model.has_further_parts()));
        Ok(Rc::new(Streams::open(&context, abilities, modules, features.graphs)?))
    }
}

fn context(ordinal: usize) -> Result<Arc<Context>> {
    Device::new(ordinal).and_then(Context::of).doing(OPENING)
}

/// Some Turing GPUs have none. They accept the instructions, and run them slowly.
fn lacks_tensor_cores(name: &str) -> bool {
    const MODELS: [&str; 9] =
        ["MX450", "MX550", "T400", "T500", "T550", "T600", "T1000", "T1200", "T2000"];
    name.contains("GTX 16") || name.split(' ').any(|word| MODELS.contains(&word))
}

/// The newest CUDA release that the driver supports, such as `13.0`, if there is a driver.
pub fn cuda_version() -> Option<String> {
    driver::version().ok().map(|version| format!("{}.{}", version / 1000, version % 1000 / 10))
}

fn describe_gpu(ordinal: usize) -> Result<GpuInfo, NoGpu> {
    let device = Device::new(ordinal)?;
    let name = device.name()?;
    if device.capability()? < OLDEST_GPU {
        return Err(NoGpu::Absent(format!(
            "the {name} is older than the GTX 16 and RTX 20 series"
        )));
    }
    Ok(GpuInfo {
        id: GpuId { api: Api::Cuda, ordinal },
        uuid: spell_uuid(if name.contains(" MIG ") { "MIG" } else { "GPU" }, device.uuid()?),
        name,
        total: device.total_memory()?,
        kind: GpuKind::Discrete,
        driver: cuda_version().unwrap_or_default(),
    })
}

#[test]
fn small_turing_gpus_are_told_from_those_with_tensor_cores() {
    let without =
        ["NVIDIA GeForce GTX 1660 SUPER", "NVIDIA T400 4GB", "Quadro T2000 with Max-Q Design"];
    let with = ["Tesla T4", "Quadro RTX 4000", "NVIDIA GeForce RTX 2060", "NVIDIA GeForce MX570"];
    assert_eq!(
        (without.map(lacks_tensor_cores), with.map(lacks_tensor_cores)),
        ([true; 3], [false; 4])
    );
}
