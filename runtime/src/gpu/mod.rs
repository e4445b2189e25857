//! The back end for GPUs: the launches of a pass, for any driver's kernels. The CPU computes the experts
//! that are not in VRAM.

mod attention;
mod buffers;
mod delta_net;
mod driver;
mod experts;
mod feed_forward;
mod imports;
mod indexer;
pub(crate) mod launchers;
mod operations;
mod products;
mod queue;
mod rates;
mod shortlist;
mod streams;
mod weights;

use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use lodger_buffers::{Demand, Memory};
use lodger_constants::SHORTLIST;
use lodger_gguf::{Bytes, TokenId};
use lodger_kernels::Kernels;
use lodger_model::{Tokens, Weight};

use crate::allocation::Unallocated;
use crate::device::{Batch, Clock, Inspection, Logits, State, StatePart};
use crate::loading::Meter;
use crate::model::MappedModel;
use crate::offload::{Address, Allocations, Allocator, Cache, CacheSettings, Handoff, Stream};
use crate::{Expert, Features, Profile, Result, Sampler, Stage, Timing, TokenMask};
use buffers::{Buffers, Ends};
use imports::Imports;
use launchers::Norm;
use shortlist::Shortlister;
use weights::Weights;

pub(crate) use driver::{Driver, spell_uuid};
pub use driver::{GpuId, GpuInfo, GpuKind, NoGpu};
pub(crate) use queue::{Abilities, Queue};
pub use rates::GpuRates;
pub(crate) use rates::rate;

/// What a GPU is to do.
pub(crate) struct Assignment<'a> {
    pub queue: Rc<dyn Queue>,
    pub features: Features,
    /// Whether the plan gives every expert a slot.
    pub is_resident: bool,
    /// Whether it counts the GPU's memory apart from the RAM, as it does an APU's carve-out.
    pub is_apart: bool,
    pub cache: CacheSettings<'a>,
}

pub(crate) struct Gpu {
    model: Arc<MappedModel>,
    queue: Rc<dyn Queue>,
    buffers: Buffers,
    ends: Ends,
    handoff: Handoff,
    shortlister: Shortlister,
    /// It is dropped first, since its copies may be on their way into the allocations.
    cache: Cache,
    _allocations: Allocations,
    /// The GPU is idle by the time that these are dropped.
    weights: Weights,
    abilities: Abilities,
    context: Tokens,
    /// The norm that the last kernel has applied to so many rows, ahead of being asked.
    normed_ahead: Option<(Weight, usize)>,
}

impl Gpu {
    pub fn load(
        model: Arc<MappedModel>,
        kernels: Kernels,
        assignment: Assignment,
        list: &mut Unallocated,
        meter: &Meter,
    ) -> Result<Self> {
        let Assignment { queue, features, is_resident, is_apart, cache } = assignment;
        let (abilities, on_gpu) = (queue.abilities(), list.sizes(Memory::Vram).sum());
        let may_map = features.mapped_memory && abilities.maps_host_memory;
        queue.ensure_free(on_gpu, on_gpu)?;
        let mut from = Allocator::new(queue.clone(), list)?;
        queue.ensure_fast(from.allocations.large.span)?;
        let may_import = !is_apart && features.pinned_experts;
        let imports = may_import.then(|| Imports::of(&*queue, &model, is_resident)).flatten();
        let in_place = is_resident && imports.is_some();
        let buffers = Buffers::allocate(&mut from, model.loaded_layers().count())?;
        let mut gpu = Self {
            ends: Ends::allocate(&mut from)?,
            handoff: Handoff::allocate(&mut from, model.clone(), kernels, may_map)?,
            shortlister: Shortlister::allocate(&mut from, queue.clone(), model.sizes().vocabulary)?,
            cache: Cache::allocate(&mut from, model.clone(), buffers.staging, cache, in_place)?,
            weights: Weights::load(&mut from, &model, (imports, in_place), meter)?,
            _allocations: from.allocations,
            buffers,
            abilities,
            context: cache.workload.context,
            normed_ahead: None,
            model,
            queue: Rc::clone(&queue),
        };
        gpu.cache.load(meter)?;
        gpu.queue.finish_loading()?;
        gpu.reset(0)?;
        gpu.queue.zero(gpu.buffers.tickets.address, gpu.buffers.tickets.bytes)?;
        gpu.cache.load_uncached(meter, features.pinned_experts);
        queue.ensure_free(Bytes::ZERO, on_gpu)?;
        Ok(gpu)
    }

    /// Without a weight, it norms nothing.
    fn norm_by(&self, weight: Option<Weight>) -> Norm {
        Norm {
            weight: weight.map_or(Address::NULL, |weight| self.weights.address(weight)),
            values: self.buffers.normed.values,
            blocks: self.buffers.normed.blocks,
            width: self.model.sizes().width as u32,
            epsilon: self.model.sizes().epsilon,
        }
    }

    fn state_address(&self, part: StatePart) -> Address {
        let buffer = match part {
            StatePart::Recurrent(_) => self.buffers.recurrent,
            StatePart::Kv { layer, .. } => self.buffers.layers[layer].kv,
            StatePart::Index { layer, .. } => self.buffers.layers[layer].index,
        };
        buffer.after::<u8>(self.model.offset(part))
    }

    /// Where the sequence of `batch` starts in `layer`'s KV, and in its index.
    fn caches(&self, batch: Batch, layer: usize) -> [Address; 2] {
        self.model.caches(batch.seat, layer).map(|part| self.state_address(part))
    }

    /// Where one `part` of `layer`'s share of a recurrent `state` starts, and its floats.
    fn recurrent_part(&self, state: usize, layer: usize, part: usize) -> (Address, usize) {
        let floats = &self.model.recurrent_parts(state, layer)[part];
        (self.buffers.recurrent.after::<f32>(floats.start), floats.len())
    }

    /// Where kernels read the position of `batch`.
    fn position(&self, batch: Batch) -> Address {
        self.buffers.position.after::<u32>(batch.number)
    }

    fn logits_address(&self, row: usize) -> Address {
        self.buffers.logits.after::<f32>(row * self.model.sizes().vocabulary)
    }
}

impl Logits for Gpu {
    fn logits(&mut self, rows: Range<usize>) -> Result<&mut [f32]> {
        let vocabulary = self.model.sizes().vocabulary;
        self.ends.logits.download(rows.start * vocabulary..rows.end * vocabulary)?;
        Ok(&mut self.ends.logits.items()?[..rows.len() * vocabulary])
    }

    fn shortlist(
        &mut self,
        row: usize,
        sampler: &Sampler,
        allowed: Option<&TokenMask>,
    ) -> Result<Option<Vec<(TokenId, f32)>>> {
        let is_short = |&length: &usize| length <= SHORTLIST && !sampler.changes_a_logit_twice();
        let Some(length) = sampler.contenders().filter(is_short) else { return Ok(None) };
        self.shortlister.shortlist(self.logits_address(row), length, sampler, allowed).map(Some)
    }
}

impl State for Gpu {
    fn install(&mut self, layer: usize, weights: &[f32]) -> Result<()> {
        self.queue
            .write(self.buffers.layers[layer].diffusion_weights, bytemuck::cast_slice(weights))
    }

    fn reset(&mut self, state: usize) -> Result<()> {
        match self.model.recurrent_floats() * size_of::<f32>() {
            0 => Ok(()),
            bytes => self.queue.zero(self.state_address(StatePart::Recurrent(state)), bytes),
        }
    }

    fn save(&mut self, part: StatePart, bytes: &mut [u8]) -> Result<()> {
        self.queue.read(self.state_address(part), bytes)
    }

    fn restore(&mut self, part: StatePart, bytes: &[u8]) -> Result<()> {
        self.queue.write(self.state_address(part), bytes)
    }

    /// A copy may not overlap itself, so this makes several, starting at the end that leads.
    fn shift(&mut self, from: StatePart, to: StatePart, bytes: usize) -> Result<()> {
        let [source, target] = [from, to].map(|part| self.state_address(part));
        let step = source.0.abs_diff(target.0) as usize;
        let mut starts = (0..bytes).step_by(step);
        let copy = |at| {
            self.queue.copy(target.after::<u8>(at), source.after::<u8>(at), step.min(bytes - at))
        };
        if target.0 < source.0 {
            starts.try_for_each(copy)
        } else {
            starts.rev().try_for_each(copy)
        }
    }

    fn reclaim(&mut self, demand: Demand) -> Result<()> {
        self.cache.make_room(demand, false)
    }
}

impl Clock for Gpu {
    fn start_timing(&mut self) {
        self.queue.start_timing();
    }

    fn enter(&mut self, stage: Stage) -> Result<()> {
        self.queue.enter(stage)
    }

    fn stop_timing(&mut self) -> Result<Vec<Timing>> {
        self.queue.stop_timing()
    }

    fn wait(&mut self) -> Result<()> {
        self.queue.wait_for(self.queue.next_event(Stream::Compute))
    }
}

impl Inspection for Gpu {
    fn take_warnings(&mut self) -> Vec<String> {
        self.queue.take_warnings()
    }

    fn profile(&self) -> Option<Profile> {
        self.cache.profile()
    }

    fn holds(&self, expert: Expert) -> bool {
        self.cache.holds(expert)
    }
}
