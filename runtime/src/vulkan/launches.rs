//! What the forward pass needs of Vulkan.

// The driver reads imported pages behind the compiler's back.
#![allow(unsafe_code)]

use lodger_constants::EXACT_ROWS;
use lodger_gguf::Bytes;

use super::commands::Command;
use super::context::{Place, failure};
use super::memory;
use super::queue::Streams;
use crate::gpu::launchers::Launch;
use crate::gpu::{Abilities, GpuKind, Queue};
use crate::offload::{Address, HostMemory, Stream, Vram};
use crate::{Error, Result, Stage, Timing};

impl Queue for Streams {
    fn abilities(&self) -> Abilities {
        self.abilities
    }

    fn allocate_pinned(&self, size: Bytes, mapped: bool) -> Result<HostMemory> {
        memory::allocate_host(&self.context, size, mapped)
    }

    unsafe fn import(&self, bytes: *const [u8]) -> Option<Vram> {
        let shares_ram = self.context.adapter.kind != GpuKind::Discrete;
        // SAFETY: the caller promises the same.
        shares_ram.then(|| unsafe { memory::import(&self.context, bytes) })?
    }

    /// Past its budget, most drivers move memory to RAM and say nothing.
    fn ensure_free(&self, needed: Bytes, total: Bytes) -> Result<()> {
        let [_, free] = self.context.adapter.vram(self.context.loader);
        if free > needed { Ok(()) } else { Err(Error::OutOfVram(total)) }
    }

    fn finish_loading(&self) -> Result<()> {
        self.drain()
    }

    fn begin_pass(&self, rows: usize, repeats: bool) {
        let mut compute = self.timeline(Stream::Compute);
        compute.keeps = repeats && self.may_keep && !self.stopwatch.borrow().is_running();
        compute.is_slow = rows > EXACT_ROWS;
    }

    fn start(&self, Launch { name, grid, arguments }: Launch) -> Result<()> {
        let most = self.context.adapter.limits.max_compute_work_group_count;
        if grid.iter().zip(most).any(|(&count, most)| count > most) {
            let reason =
                format!("{name} needs more workgroups than the driver allows, so lower --batch");
            return Err(failure(Stream::Compute.work(), reason));
        }
        let started = self.stopwatch.borrow().is_running().then(|| self.now()).transpose()?;
        let pipeline = self.pipelines[name];
        self.timeline(Stream::Compute).push(Command::Dispatch { pipeline, grid, arguments })?;
        if let Some(started) = started {
            self.stopwatch.borrow_mut().ran(name, started, self.now()?);
        }
        Ok(())
    }

    fn zero(&self, target: Address, bytes: usize) -> Result<()> {
        let target = memory::locate(&self.context, Place::Gpu(target.0))?;
        self.timeline(Stream::Compute).push(Command::Zero { target, bytes: bytes as u64 })
    }

    fn read(&self, source: Address, target: &mut [u8]) -> Result<()> {
        self.bounce_out(source, target)
    }

    fn write(&self, target: Address, source: &[u8]) -> Result<()> {
        self.bounce_in(target, source)
    }

    fn start_timing(&self) {
        self.timeline(Stream::Compute).keeps = false;
        self.stamps.borrow_mut().reset();
        self.stopwatch.borrow_mut().start();
    }

    fn enter(&self, stage: Stage) -> Result<()> {
        self.stopwatch.borrow_mut().enter(stage, || self.now())
    }

    fn stop_timing(&self) -> Result<Vec<Timing>> {
        let end = self.now().and_then(|end| {
            self.drain()?;
            self.stamps.borrow_mut().collect().map(|()| end)
        });
        let stamps = self.stamps.borrow();
        self.stopwatch.borrow_mut().stop(end, |&start, &end| Ok(stamps.between(start, end)))
    }
}
