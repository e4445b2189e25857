//! The forward pass's operations on an NVIDIA card, with the CPU computing the experts that it lacks.

mod attention;
mod buffers;
mod cards;
mod copies;
mod delta_net;
mod driver;
mod experts;
mod feed_forward;
mod graphs;
mod launchers;
mod memory;
mod modules;
mod pick;
mod preview;
mod products;
mod queue;
mod rates;
mod residence;
mod timeline;
mod weights;

use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use lodger_gguf::{Bytes, TokenId};
use lodger_kernels::Kernels;
use lodger_model::{DeltaNet, HeadNorms, Weight};
use lodger_planner::buffers::SHORTLIST;
use lodger_planner::{Memory, Tokens};

pub use cards::{CardId, CardInfo, NoCard, cards, cuda_version, kernels_hash};
pub(crate) use launchers::MAX_EXPERTS;
pub use rates::CardRates;

use crate::allocation::Unallocated;
use crate::loading::Meter;
use crate::model::{Commit, Device, Model, Pass, StatePart};
use crate::offload::{Address, Allocations, Allocator, Cache, CacheSettings, Gpu, Handoff, Stream};
use crate::{Error, Expert, ExpertUse, Features, Profile, Sampler, Stage, Timing, TokenMask};
use buffers::{Buffers, Ends};
use driver::{Attribute, Doing};
use launchers::{Norm, RmsNorm};
use modules::Products;
use pick::Picker;
use products::{Ending, Target, project};
use queue::Queue;
use weights::Weights;

/// What a card is to do.
pub(crate) struct Assignment<'a> {
    pub card: CardId,
    pub features: Features,
    pub cache: CacheSettings<'a>,
}

pub(crate) struct Cuda {
    model: Arc<Model>,
    queue: Rc<Queue>,
    weights: Weights,
    buffers: Buffers,
    ends: Ends,
    handoff: Handoff,
    picker: Picker,
    /// It is dropped first, since its copies may be on their way into the allocations.
    cache: Cache,
    _allocations: Allocations,
    products: Products,
    multiprocessors: usize,
    context: Tokens,
    position: usize,
    rows: usize,
    /// The record that a commit is replaying. It is read in place, since a copy would end a graph.
    recalled: Option<Address>,
    /// The norm that the last kernel has applied to the current rows, ahead of being asked.
    normed_by: Option<Weight>,
}

impl Cuda {
    pub fn load(
        model: Arc<Model>,
        kernels: Kernels,
        assignment: Assignment,
        list: &mut Unallocated,
        meter: &Meter,
    ) -> Result<Self, Error> {
        let Assignment { card, features, cache } = assignment;
        let context = card.context()?;
        let attribute = |name| context.device.attribute(name).doing("opening the card");
        let products = match features.tensor_cores && card.has_tensor_cores()? {
            false => Products::Dp4a,
            true if attribute(Attribute::CapabilityMajor)? < 8 => Products::Turing,
            true => Products::Sm80,
        };
        let may_map = features.mapped_memory && attribute(Attribute::MapsHostMemory)? > 0;
        let queue = Rc::new(Queue::open(&context, products, features.graphs)?);
        let on_card = list.sizes(Memory::Card).sum();
        residence::ensure_free(queue.stream()?, on_card, on_card)?;
        let mut from = Allocator::new(queue.clone(), list)?;
        residence::ensure_fast(queue.stream()?, from.allocations.large.span)?;
        let buffers = Buffers::allocate(&mut from, model.layers().len())?;
        let mut cuda = Self {
            ends: Ends::allocate(&mut from)?,
            handoff: Handoff::allocate(&mut from, model.clone(), kernels, may_map)?,
            picker: Picker::allocate(&mut from, queue.clone(), model.sizes().vocabulary)?,
            cache: Cache::allocate(&mut from, model.clone(), buffers.staging, cache)?,
            weights: Weights::load(&mut from, &model, meter)?,
            _allocations: from.allocations,
            buffers,
            products,
            multiprocessors: attribute(Attribute::Multiprocessors)?,
            context: cache.workload.context,
            position: 0,
            rows: 0,
            recalled: None,
            normed_by: None,
            model,
            queue: Rc::clone(&queue),
        };
        cuda.cache.load(meter)?;
        cuda.queue.finish_loading()?;
        cuda.forget()?;
        cuda.queue.zero(cuda.buffers.tickets.address, cuda.buffers.tickets.bytes)?;
        cuda.cache.load_uncached(meter, features.pinned_experts);
        residence::ensure_free(cuda.queue.stream()?, Bytes::ZERO, on_card)?;
        Ok(cuda)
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

    fn state_address(&self, layer: usize, part: StatePart) -> Address {
        let state = &self.buffers.layers[layer];
        match part {
            StatePart::Recurrent => state.recurrent.address,
            StatePart::KvFrom(first) => {
                state.kv.after::<u8>(first * self.model.attention.entry_bytes())
            }
        }
    }

    fn logits_address(&self, row: usize) -> Address {
        self.buffers.logits.after::<f32>(row * self.model.sizes().vocabulary)
    }
}

impl Device for Cuda {
    fn begin(&mut self, tokens: &[TokenId], position: usize) -> Result<(), Error> {
        let (model, ends, rows) = (&self.model, &mut self.ends, tokens.len());
        (self.position, self.recalled, self.normed_by) = (position, None, None);
        self.queue.expect_repeats(rows <= launchers::BATCH_TOKENS);
        ends.position.items()?[0] = position as u32;
        model.angles(position, rows, ends.angles.items()?);
        model.embed(tokens, ends.embeddings.items()?)?;
        // Until this, the ends of the buffers may hold experts.
        self.cache.prepare(Tokens(rows as u32), Tokens((position + rows) as u32))?;
        ends.position.upload(1)?;
        ends.angles.upload(rows * model.attention.rotated)?;
        ends.embeddings.upload(rows * model.sizes().width)
    }

    fn norm(&mut self, weight: Weight, rows: Range<usize>) -> Result<(), Error> {
        if self.normed_by.take() == Some(weight) && rows == (0..self.rows) {
            return Ok(());
        }
        self.rows = rows.len();
        let residual = self.buffers.residual.after::<f32>(rows.start * weight.width);
        self.queue.launch(RmsNorm { norm: self.norm_by(Some(weight)), residual }, [self.rows, 1, 1])
    }

    fn project(&mut self, matrices: &[Weight]) -> Result<(), Error> {
        let width = matrices.iter().map(|weight| weight.rows).sum();
        project(self, matrices, self.buffers.normed, Target::floats(self.buffers.projected, width))
    }

    fn add_mixed(&mut self, output: Weight) -> Result<(), Error> {
        let (ending, scale) = (Ending::Add, self.model.sizes().scales.residual);
        let target = Target { ending, scale, ..Target::floats(self.buffers.residual, output.rows) };
        project(self, &[output], self.buffers.mixed, target)
    }

    fn rotate_and_cache(&mut self, layer: usize, norms: Option<HeadNorms>) -> Result<(), Error> {
        attention::rotate_and_cache(self, layer, norms)
    }

    fn attend(&mut self, layer: usize, pass: Pass) -> Result<(), Error> {
        attention::attend(self, layer, pass)
    }

    fn convolve(&mut self, layer: usize, _: &DeltaNet, pass: Pass) -> Result<(), Error> {
        delta_net::convolve(self, layer, pass)
    }

    fn scan(&mut self, layer: usize, commit: Commit) -> Result<(), Error> {
        delta_net::scan(self, layer, commit)
    }

    fn blend(&mut self, layer: usize, history_decay: bool) -> Result<(), Error> {
        preview::blend(self, layer, history_decay)
    }

    fn gated_norm(&mut self, layer: usize, _: Weight) -> Result<(), Error> {
        delta_net::gated_norm(self, layer)
    }

    fn delta_net_at_once(&mut self, layer: usize, commit: Commit) -> Result<bool, Error> {
        delta_net::at_once(self, layer, commit)
    }

    fn record(&mut self, layer: usize) -> Result<(), Error> {
        let bytes = self.rows * self.model.sizes().delta_net.projected_width() * size_of::<f32>();
        self.queue.copy(self.buffers.layers[layer].record, self.buffers.projected, bytes)
    }

    fn recall(&mut self, layer: usize, rows: usize) -> Result<(), Error> {
        (self.rows, self.recalled) = (rows, Some(self.buffers.layers[layer].record));
        Ok(())
    }

    fn wait(&mut self) -> Result<(), Error> {
        self.queue.wait_for(self.queue.next_event(Stream::Compute))
    }

    fn narrow_to_coreset(&mut self, layer: usize, top_p: f32) -> Result<(), Error> {
        preview::narrow_to_coreset(self, layer, top_p)
    }

    fn route(&mut self, layer: usize) -> Result<(), Error> {
        experts::route(self, layer)
    }

    fn route_at_once(&mut self, layer: usize) -> Result<bool, Error> {
        experts::route_at_once(self, layer)
    }

    fn run_experts(&mut self, layer: usize) -> Result<ExpertUse, Error> {
        experts::run(self, layer)
    }

    fn add_experts(&mut self, layer: usize) -> Result<(), Error> {
        experts::add(self, layer)
    }

    fn score(&mut self, output: Weight) -> Result<(), Error> {
        let scale = self.model.sizes().scales.logits;
        let target = Target { scale, ..Target::floats(self.buffers.logits, output.rows) };
        project(self, &[output], self.buffers.normed, target)
    }

    fn logits(&mut self, rows: Range<usize>) -> Result<&mut [f32], Error> {
        let vocabulary = self.model.sizes().vocabulary;
        self.ends.logits.download(rows.start * vocabulary..rows.end * vocabulary)?;
        Ok(&mut self.ends.logits.items()?[..rows.len() * vocabulary])
    }

    fn shortlist(
        &mut self,
        row: usize,
        sampler: &Sampler,
        allowed: Option<&TokenMask>,
    ) -> Result<Option<Vec<(TokenId, f32)>>, Error> {
        let length = sampler
            .contenders()
            .filter(|&length| length <= SHORTLIST && !sampler.boosts_a_used_token());
        length
            .map(|length| self.picker.shortlist(self.logits_address(row), length, sampler, allowed))
            .transpose()
    }

    fn install(&mut self, layer: usize, weights: &[f32]) -> Result<(), Error> {
        self.queue.write(self.buffers.layers[layer].preview_weights, bytemuck::cast_slice(weights))
    }

    fn forget(&mut self) -> Result<(), Error> {
        let states = self.buffers.layers.iter().map(|layer| layer.recurrent);
        states
            .filter(|state| state.bytes > 0)
            .try_for_each(|state| self.queue.zero(state.address, state.bytes))
    }

    fn save(&mut self, layer: usize, part: StatePart, bytes: &mut [u8]) -> Result<(), Error> {
        self.queue.read(self.state_address(layer, part), bytes)
    }

    fn restore(&mut self, layer: usize, part: StatePart, bytes: &[u8]) -> Result<(), Error> {
        self.queue.write(self.state_address(layer, part), bytes)
    }

    fn reclaim(&mut self, end: usize) -> Result<(), Error> {
        self.cache.make_room(Tokens(1), Tokens(end as u32), false)
    }

    fn start_timing(&mut self) {
        self.queue.start_timing();
    }

    fn enter(&mut self, stage: Stage) -> Result<(), Error> {
        self.queue.enter(stage)
    }

    fn stop_timing(&mut self) -> Result<Vec<Timing>, Error> {
        self.queue.stop_timing()
    }

    fn take_warnings(&mut self) -> Vec<String> {
        self.queue.warnings.take()
    }

    fn profile(&self) -> Option<Profile> {
        self.cache.profile()
    }

    fn holds(&self, expert: Expert) -> bool {
        self.cache.holds(expert)
    }
}
