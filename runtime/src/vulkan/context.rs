//! An open GPU and its queues, kept for the life of the process.

// They are C handles.
#![allow(unsafe_code)]

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ash::prelude::VkResult;
use ash::{Device, ext, khr, vk};
use lodger_planner::Api;

use super::adapter::{ARGUMENT_BYTES, Adapter, Loader};
use super::cooperative::Shapes;
use crate::offload::Stream;
use crate::{Error, Result};

static KEPT: Mutex<Vec<Arc<Context>>> = Mutex::new(Vec::new());

/// Where a buffer starts, as the GPU or the host sees it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    Gpu(u64),
    Host(u64),
}

impl Place {
    pub fn of(bytes: *const [u8]) -> Self {
        Self::Host(bytes.addr() as u64)
    }
}

pub struct Context {
    pub loader: &'static Loader,
    pub adapter: &'static Adapter,
    pub device: Device,
    /// Every shader's: it has push constants alone.
    pub layout: vk::PipelineLayout,
    pub shapes: Shapes,
    pub timestamp_bits: u32,
    /// By shader and specialisation.
    pub pipelines: Mutex<HashMap<(&'static str, Vec<u32>), vk::Pipeline>>,
    /// Copies name a buffer, where all else has addresses.
    pub buffers: Mutex<BTreeMap<Place, vk::Buffer>>,
    /// Each with its family: the one that computes, and then any for uploads.
    queues: Vec<(u32, Mutex<vk::Queue>)>,
    is_lost: AtomicBool,
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn failure(doing: &'static str, reason: impl ToString) -> Error {
    Error::Driver { api: Api::Vulkan, doing, reason: reason.to_string() }
}

impl Context {
    /// One that has been lost is replaced.
    pub fn of(loader: &'static Loader, adapter: &'static Adapter) -> Result<Arc<Self>> {
        let mut kept = lock(&KEPT);
        kept.retain(|context| !context.is_lost.load(Relaxed));
        if let Some(context) = kept.iter().find(|it| it.adapter.handle == adapter.handle) {
            return Ok(Arc::clone(context));
        }
        let opened = Self::open(loader, adapter);
        Ok(Arc::clone(
            kept.push_mut(Arc::new(opened.map_err(|it| refusal("opening the GPU", it))?)),
        ))
    }

    fn open(loader: &'static Loader, adapter: &'static Adapter) -> VkResult<Self> {
        use vk::QueueFlags as Can;
        // SAFETY: the handle is the instance's.
        let offered =
            unsafe { loader.instance.get_physical_device_queue_family_properties(adapter.handle) };
        let family = |can: Can, cannot: Can| {
            offered
                .iter()
                .position(|it| it.queue_flags.contains(can) && !it.queue_flags.intersects(cannot))
        };
        // A queue without graphics does not wait for the desktop's frames.
        let compute = family(Can::COMPUTE, Can::GRAPHICS).or(family(Can::COMPUTE, Can::empty()));
        let compute = compute.ok_or(vk::Result::ERROR_FEATURE_NOT_PRESENT)?;
        let busy = Can::COMPUTE | Can::GRAPHICS | Can::VIDEO_DECODE_KHR | Can::VIDEO_ENCODE_KHR;
        let families = [compute].into_iter().chain(family(Can::TRANSFER, busy));
        let families = Vec::from_iter(families.map(|family| family as u32));
        // RADV has no family for transfers, so uploads get a second queue of the same one.
        let each = if families.len() == 1 { offered[compute].queue_count.min(2) } else { 1 };
        let priorities = &[1.0; 2][..each as usize];
        let queues = Vec::from_iter(families.iter().map(|&family| {
            vk::DeviceQueueCreateInfo::default()
                .queue_family_index(family)
                .queue_priorities(priorities)
        }));

        let shapes = Shapes::offered(loader, adapter);
        let wanted = [
            khr::portability_subset::NAME,
            ext::memory_budget::NAME,
            ext::external_memory_host::NAME,
        ];
        let wanted =
            wanted.into_iter().chain(shapes.any().then_some(khr::cooperative_matrix::NAME));
        let extensions =
            Vec::from_iter(wanted.filter(|name| adapter.has(name)).map(|name| name.as_ptr()));
        let basics = vk::PhysicalDeviceFeatures::default().shader_int64(true);
        let mut one =
            vk::PhysicalDeviceVulkan11Features::default().storage_buffer16_bit_access(true);
        let mut two = vk::PhysicalDeviceVulkan12Features::default()
            .buffer_device_address(true)
            .timeline_semaphore(true)
            .host_query_reset(true)
            .shader_int8(shapes.integers.is_some())
            .shader_float16(shapes.halves.is_some())
            .vulkan_memory_model(shapes.any())
            .vulkan_memory_model_device_scope(shapes.any());
        let mut three = vk::PhysicalDeviceVulkan13Features::default()
            .synchronization2(true)
            .shader_integer_dot_product(true)
            .subgroup_size_control(true)
            .compute_full_subgroups(true)
            .maintenance4(true);
        let mut matrices =
            vk::PhysicalDeviceCooperativeMatrixFeaturesKHR::default().cooperative_matrix(true);
        let mut info = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .enabled_extension_names(&extensions)
            .enabled_features(&basics)
            .push_next(&mut one)
            .push_next(&mut two)
            .push_next(&mut three);
        if shapes.any() {
            info = info.push_next(&mut matrices);
        }
        let arguments = [vk::PushConstantRange::default()
            .stage_flags(vk::ShaderStageFlags::COMPUTE)
            .size(ARGUMENT_BYTES)];
        let layout = vk::PipelineLayoutCreateInfo::default().push_constant_ranges(&arguments);
        // SAFETY: the structures are complete, and name only what the adapter offers.
        unsafe {
            let device = loader.instance.create_device(adapter.handle, &info, None)?;
            let layout = device.create_pipeline_layout(&layout, None);
            Ok(Self {
                loader,
                adapter,
                layout: layout.inspect_err(|_| device.destroy_device(None))?,
                shapes,
                timestamp_bits: offered[compute].timestamp_valid_bits,
                pipelines: Mutex::default(),
                buffers: Mutex::default(),
                queues: families
                    .iter()
                    .flat_map(|&family| (0..each).map(move |index| (family, index)))
                    .map(|(family, index)| {
                        (family, Mutex::new(device.get_device_queue(family, index)))
                    })
                    .collect(),
                is_lost: AtomicBool::new(false),
                device,
            })
        }
    }

    /// The family and the queue of `stream`. If the GPU has only one, both have that.
    pub fn queue(&self, stream: Stream) -> &(u32, Mutex<vk::Queue>) {
        &self.queues[if stream == Stream::Copy { self.queues.len() - 1 } else { 0 }]
    }

    /// Waits for every queue. Semaphores would do, but GPU-assisted validation reads a command buffer
    /// after its semaphore has been seen, and crashes if it is gone.
    pub fn settle(&self) {
        let _locked = Vec::from_iter(self.queues.iter().map(|(_, queue)| lock(queue)));
        // SAFETY: the queues are locked. A failed GPU has reported its error already.
        let _ = unsafe { self.device.device_wait_idle() };
    }

    /// Names the step that the driver refused, and notes if that is the end of the device.
    pub fn check<T>(&self, doing: &'static str, outcome: VkResult<T>) -> Result<T> {
        outcome.map_err(|error| {
            self.is_lost.fetch_or(error == vk::Result::ERROR_DEVICE_LOST, Relaxed);
            refusal(doing, error)
        })
    }
}

fn refusal(doing: &'static str, error: vk::Result) -> Error {
    let reason = match error {
        vk::Result::ERROR_DEVICE_LOST => "the GPU was reset or removed",
        vk::Result::ERROR_OUT_OF_DEVICE_MEMORY => "VRAM ran out",
        vk::Result::ERROR_OUT_OF_HOST_MEMORY => "RAM ran out",
        _ => "the driver refused",
    };
    failure(doing, format!("{reason} (VkResult {})", error.as_raw()))
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: all else that lives in it has held it until now, and has outwaited its own work.
        unsafe {
            lock(&self.pipelines).values().for_each(|&it| self.device.destroy_pipeline(it, None));
            self.device.destroy_pipeline_layout(self.layout, None);
            self.device.destroy_device(None);
        }
    }
}
