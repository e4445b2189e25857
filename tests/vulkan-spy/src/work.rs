//! Command buffers and their submission, which may be put off for as long as Vulkan allows.

use std::collections::{BTreeMap, VecDeque};
use std::slice;
use std::sync::Mutex;

use ash::vk::{self, CommandBuffer};

use crate::real::{REAL, is_told, setting};
use crate::report::report;
use crate::{card, memory};

/// A semaphore's value.
type Mark = (vk::Semaphore, u64);

struct Batch {
    queue: vk::Queue,
    waits: Vec<Mark>,
    buffers: Vec<CommandBuffer>,
    signals: Vec<Mark>,
}

static DISPATCHES: Mutex<BTreeMap<CommandBuffer, u64>> = Mutex::new(BTreeMap::new());
/// What the late queue has yet to start.
static LATE: Mutex<VecDeque<Batch>> = Mutex::new(VecDeque::new());

pub unsafe extern "system" fn begin(
    buffer: CommandBuffer,
    info: &vk::CommandBufferBeginInfo<'_>,
) -> vk::Result {
    assert!(!LATE.lock().unwrap().iter().any(|it| it.buffers.contains(&buffer)), "it is pending");
    report().recordings += 1;
    DISPATCHES.lock().unwrap().insert(buffer, 0);
    // SAFETY: the caller's arguments.
    unsafe { (REAL.device.begin_command_buffer)(buffer, info) }
}

pub unsafe extern "system" fn dispatch(buffer: CommandBuffer, x: u32, y: u32, z: u32) {
    DISPATCHES.lock().unwrap().entry(buffer).and_modify(|count| *count += 1);
    // SAFETY: the caller's arguments.
    unsafe { (REAL.device.cmd_dispatch)(buffer, x, y, z) }
}

pub unsafe extern "system" fn barrier(buffer: CommandBuffer, info: &vk::DependencyInfo<'_>) {
    if !is_told("no-barriers") {
        // SAFETY: the caller's arguments.
        unsafe { (REAL.device_3.cmd_pipeline_barrier2)(buffer, info) }
    }
}

/// # Safety
/// There are so many, if any.
unsafe fn list<'a, T>(first: *const T, count: u32) -> &'a [T] {
    // SAFETY: the caller's promise.
    if count == 0 { &[] } else { unsafe { slice::from_raw_parts(first, count as usize) } }
}

fn is_lost() -> bool {
    setting("lost").is_some_and(|at: u64| report().submissions >= at)
}

pub unsafe extern "system" fn submit(
    queue: vk::Queue,
    count: u32,
    batches: *const vk::SubmitInfo2<'_>,
    _: vk::Fence,
) -> vk::Result {
    let (queue, is_transfer) = card::behind(queue);
    report().submissions += 1;
    report().transfers += u64::from(is_transfer);
    memory::note_peaks();
    if is_lost() {
        return vk::Result::ERROR_DEVICE_LOST;
    }
    // SAFETY: the caller's lists, and its handles.
    unsafe {
        let marks = |first: *const vk::SemaphoreSubmitInfo<'_>, count| {
            Vec::from_iter(list(first, count).iter().map(|it| (it.semaphore, it.value)))
        };
        for it in list(batches, count) {
            let buffers = list(it.p_command_buffer_infos, it.command_buffer_info_count);
            let batch = Batch {
                queue,
                waits: marks(it.p_wait_semaphore_infos, it.wait_semaphore_info_count),
                buffers: buffers.iter().map(|it| it.command_buffer).collect(),
                signals: marks(it.p_signal_semaphore_infos, it.signal_semaphore_info_count),
            };
            let kernels: u64 = batch.buffers.iter().map(|it| DISPATCHES.lock().unwrap()[it]).sum();
            assert!(kernels == 0 || !is_transfer, "that queue only transfers");
            report().kernels += kernels;
            if is_told(if is_transfer { "late=transfer" } else { "late=compute" }) {
                LATE.lock().unwrap().push_back(batch);
            } else {
                batch.waits.iter().for_each(|&mark| catch_up(mark));
                batch.start();
            }
        }
    }
    vk::Result::SUCCESS
}

pub unsafe extern "system" fn wait(
    of: vk::Device,
    info: &vk::SemaphoreWaitInfo<'_>,
    timeout: u64,
) -> vk::Result {
    // SAFETY: the caller's arguments.
    let outcome = unsafe {
        let (semaphores, values) = (info.p_semaphores, info.p_values);
        let marks = list(semaphores, info.semaphore_count).iter();
        for (&semaphore, &value) in marks.zip(list(values, info.semaphore_count)) {
            catch_up((semaphore, value));
        }
        (REAL.device_2.wait_semaphores)(of, info, timeout)
    };
    if is_lost() { vk::Result::ERROR_DEVICE_LOST } else { outcome }
}

/// Starts as much of the late queue as it takes to reach this mark.
///
/// # Safety
/// The handles of its batches are live.
unsafe fn catch_up((semaphore, value): Mark) {
    let mut late = LATE.lock().unwrap();
    let counts = |batch: &Batch| batch.signals.iter().any(|it| it.0 == semaphore && it.1 <= value);
    let due = late.iter().rposition(counts).map_or(0, |last| last + 1);
    // SAFETY: the caller's promise.
    late.drain(..due).for_each(|batch| unsafe { batch.start() });
}

impl Batch {
    /// # Safety
    /// Its handles are live.
    unsafe fn start(self) {
        let at = |&(semaphore, value): &Mark| {
            let all = vk::PipelineStageFlags2::ALL_COMMANDS;
            vk::SemaphoreSubmitInfo::default().semaphore(semaphore).value(value).stage_mask(all)
        };
        let [waits, signals] =
            [self.waits, self.signals].map(|it| Vec::from_iter(it.iter().map(at)));
        let named = |&it| vk::CommandBufferSubmitInfo::default().command_buffer(it);
        let buffers = Vec::from_iter(self.buffers.iter().map(named));
        let info = vk::SubmitInfo2::default()
            .wait_semaphore_infos(&waits)
            .command_buffer_infos(&buffers)
            .signal_semaphore_infos(&signals);
        // SAFETY: the caller's promise.
        let outcome =
            unsafe { (REAL.device_3.queue_submit2)(self.queue, 1, &info, vk::Fence::null()) };
        outcome.result().expect("the real driver takes the batch");
    }
}
