//! The expert cache in VRAM. The [`Policy`] says which experts it holds; this moves them.
//!
//! The slot table changes only between passes. A slot is unmapped before a copy into it starts, that
//! copy waits for every pass that could still read the slot, and the newcomer is mapped once the copy
//! has finished. So no kernel reads a slot that is being rewritten.

use std::rc::Rc;
use std::sync::Arc;

use lodger_buffers::{Demand, RING_SEGMENTS, SEGMENT_EXPERTS, Streaming, THIN_TOKENS, Workload};
use lodger_kernels::Group;
use lodger_model::Tokens;

use super::allocator::Allocator;
use super::draft_experts::DraftExperts;
use super::gpu::{GpuQueue, Stream};
use super::loans::Loans;
use super::memory::Address;
use super::pages::Pages;
use super::policy::Policy;
use super::profile::Profile;
use super::ring::Ring;
use super::slots::{Slots, place_in_file, slot_contents};
use crate::loading::{Meter, touch_weights};
use crate::model::MappedModel;
use crate::{Expert, Result};

/// What the plan, and earlier runs, say about the cache.
#[derive(Clone, Copy)]
pub(crate) struct CacheSettings<'a> {
    pub workload: Workload,
    /// The most slots that idle buffers may lend.
    pub most_lent: usize,
    /// How many layers' experts to pin in the file.
    pub pinned_layers: usize,
    pub profile: Option<&'a Profile>,
}

/// How the router's kernel finds a layer's experts.
#[derive(Clone, Copy)]
pub(crate) struct Lookup {
    /// The address of each one's slot; null for one that is not cached.
    pub table: Address,
    /// Where the staged ones will lie, in ascending order and `slot_bytes` apart.
    pub staging: Address,
    pub slot_bytes: usize,
    /// An uncached expert is staged if at least this many rows chose it.
    pub staged_from: usize,
}

pub(crate) struct Cache {
    ring: Ring,
    slots: Slots,
    loans: Loans,
    policy: Policy,
    pages: Pages,
    draft: DraftExperts,
    model: Arc<MappedModel>,
    gpu: Rc<dyn GpuQueue>,
    staging: [Address; 2],
    in_place: bool,
    /// The length of the last pass, and whether its routing was seen.
    last_pass: (Tokens, bool),
}

impl Cache {
    /// Borrows up to `most_lent` slots from what has been allocated, so that must come first.
    /// Experts that the GPU reads `in_place` all count as cached.
    pub fn allocate(
        from: &mut Allocator,
        model: Arc<MappedModel>,
        staging: [Address; 2],
        settings: CacheSettings,
        in_place: bool,
    ) -> Result<Self> {
        let CacheSettings { workload, most_lent, pinned_layers, profile } = settings;
        let loans = Loans::new(&from.placed, &model.network, workload, most_lent);
        let slots = Slots::allocate(from, &model, in_place)?;
        Ok(Self {
            ring: Ring::allocate(from, model.clone())?,
            policy: Policy::new(&slots.pool_of_layer, model.sizes().experts.count, profile),
            pages: Pages::new(model.clone(), slots.counts().sum(), pinned_layers),
            draft: DraftExperts::allocate(from, &model, in_place)?,
            in_place,
            gpu: from.gpu.clone(),
            staging,
            last_pass: (Tokens(0), false),
            slots,
            loans,
            model,
        })
    }

    /// Fills the plan's own slots with the hottest experts, and the lent ones with the next.
    pub fn load(&mut self, meter: &Meter) -> Result<()> {
        self.draft.load(&*self.gpu, &self.model, meter)?;
        self.tell_policy_the_sizes();
        self.fill(meter)?;
        self.loans.review(&self.model.network, Demand::alone(Tokens(1), Tokens(1)));
        self.settle_loans()?;
        self.fill(meter)
    }

    /// Reads the uncached experts into RAM. With `pin`, those of the first layers then bypass the ring.
    pub fn load_uncached(&mut self, meter: &Meter, pin: bool) {
        let uncached = |layer| self.uncached(layer).map(move |index| Expert { layer, index });
        let experts = (0..self.model.layers().len()).flat_map(uncached);
        touch_weights(experts.flat_map(|expert| self.model.expert_parts(expert)).collect(), meter);
        if pin {
            self.ring.file.pin(&*self.gpu, self.pages.pinned_layers);
        }
    }

    fn fill(&mut self, meter: &Meter) -> Result<()> {
        let mut experts = self.policy.fill();
        experts.sort();
        if self.in_place {
            experts.iter().for_each(|&expert| self.slots.map(expert, place_in_file(expert)));
            touch_weights(
                experts.iter().flat_map(|&it| self.model.expert_parts(it)).collect(),
                meter,
            );
            return Ok(());
        }
        for expert in experts {
            let slot = self.slots.claim(expert);
            for (bytes, offset) in slot_contents(&self.model, expert) {
                self.gpu.load(slot.after::<u8>(offset), bytes)?;
                meter.count(bytes);
            }
            self.slots.map(expert, slot);
            self.pages.arrived(expert);
        }
        Ok(())
    }

    /// Brings the slot table up to date for a pass with this `demand`.
    pub fn prepare(&mut self, demand: Demand) -> Result<()> {
        let rows = demand.rows;
        if let (tokens, true) = std::mem::replace(&mut self.last_pass, (rows, false)) {
            self.policy.end_pass(tokens);
        }
        let streaming = Streaming::of(self.model.sizes().experts, rows.get());
        // Prefill has the ring and PCIe to itself.
        let is_prefill = streaming == Streaming::Ahead || rows > Policy::LONGEST_REPLY_PASS;
        self.make_room(demand, is_prefill)?;
        if streaming != Streaming::Never {
            // The pass before may still read the staging buffers, or slots that they had lent.
            self.gpu.follow(Stream::Copy)?;
        }
        while !is_prefill && self.ring.has_room() && self.promote()? {}
        self.slots.publish()
    }

    /// The same for a row of the draft layer, which the policy does not hear of.
    pub fn prepare_draft(&mut self, demand: Demand) -> Result<()> {
        self.make_room(demand, false)?;
        self.slots.publish()
    }

    /// Calls in the loans that such a pass cannot spare. With `drain`, no promotion stays under way.
    pub fn make_room(&mut self, demand: Demand, drain: bool) -> Result<()> {
        let shrinks = self.loans.review(&self.model.network, demand);
        for (expert, slot) in self.ring.collect(drain || shrinks)? {
            self.slots.map(expert, slot);
            self.policy.arrived(expert);
            self.pages.arrived(expert);
        }
        self.settle_loans()
    }

    /// The coldest experts make room. Any others in slots that were called in move within VRAM.
    fn settle_loans(&mut self) -> Result<()> {
        let gone = self.loans.settle(&mut self.slots);
        self.tell_policy_the_sizes();
        if gone.is_empty() {
            return Ok(());
        }
        for (expert, old) in self.slots.vacate(&gone) {
            let new = self.slots.claim(expert);
            self.gpu.copy(new, old, self.slots.slot_bytes(expert.layer))?;
            self.slots.map(expert, new);
        }
        Ok(())
    }

    fn tell_policy_the_sizes(&mut self) {
        let sizes = self.slots.counts().enumerate();
        let evicted: Vec<_> =
            sizes.flat_map(|(pool, slots)| self.policy.resize(pool, slots)).collect();
        evicted.into_iter().for_each(|expert| self.evict(expert));
    }

    /// Begins up to a segment of promotions, and says whether there were any.
    fn promote(&mut self) -> Result<bool> {
        let mut uploads = Vec::new();
        while uploads.len() < SEGMENT_EXPERTS
            && let Some(promotion) = self.policy.promote()
        {
            if let Some(victim) = promotion.victim {
                self.evict(victim);
            }
            uploads.push((promotion.expert, self.slots.claim(promotion.expert)));
        }
        if uploads.is_empty() {
            return Ok(false);
        }
        self.ring.upload_in_background(uploads).map(|()| true)
    }

    /// Starts one layer's share of a pass's promotions. All at once, they would crowd out the
    /// handoffs, and the small copies that the next pass waits for.
    pub(super) fn send_promotions(&mut self) -> Result<()> {
        let most = self.last_pass.0.get().min(RING_SEGMENTS) * SEGMENT_EXPERTS;
        self.ring.send(most.div_ceil(self.model.layers().len()))
    }

    fn evict(&mut self, expert: Expert) {
        self.slots.evict(expert);
        self.pages.left(expert);
    }

    /// Notes which of `layer`'s experts this pass chose.
    pub(super) fn observe(&mut self, layer: usize, groups: &[Group]) {
        if layer == self.model.layers().len() {
            return;
        }
        let chosen = groups.iter().filter(|group| group.count > 0);
        self.policy.observe(layer, chosen.map(|group| (group.expert as usize, group.count)));
        self.last_pass.1 = true;
    }

    /// Uploads some of `layer`'s experts to its staging buffer, ahead of later launches.
    pub(super) fn stage(
        &mut self,
        layer: usize,
        rows: usize,
        experts: impl IntoIterator<Item = usize>,
    ) -> Result<()> {
        let Lookup { staging, slot_bytes, .. } = self.lookup(layer, rows);
        let upload =
            |(place, index)| (Expert { layer, index }, staging.after::<u8>(place * slot_bytes));
        self.ring.upload_blocking(&Vec::from_iter(experts.into_iter().enumerate().map(upload)))
    }

    /// The experts of `layer` that have no slot, in order.
    pub(super) fn uncached(&self, layer: usize) -> impl Iterator<Item = usize> {
        (0..self.model.sizes().experts.count)
            .filter(move |&index| !self.holds(Expert { layer, index }))
    }

    pub fn holds(&self, expert: Expert) -> bool {
        self.slots.holds(expert)
    }

    /// Whether `layer` is sure to miss no expert.
    pub fn holds_all(&self, layer: usize) -> bool {
        if layer == self.model.layers().len() {
            self.draft.are_held()
        } else {
            self.slots.holds_all()
        }
    }

    /// For a pass of `rows` tokens.
    pub fn lookup(&self, layer: usize, rows: usize) -> Lookup {
        if layer == self.model.layers().len() {
            let (table, staging) = (self.draft.table, Address::NULL);
            return Lookup { table, staging, slot_bytes: 0, staged_from: THIN_TOKENS + 1 };
        }
        let is_ahead = Streaming::of(self.model.sizes().experts, rows) == Streaming::Ahead;
        Lookup {
            table: self.slots.table_in_vram(layer),
            // An upload that waits for the router finds the layer before finished, and its buffer free.
            staging: self.staging[if is_ahead { layer % 2 } else { 0 }],
            slot_bytes: self.slots.slot_bytes(layer),
            staged_from: if is_ahead { 0 } else { THIN_TOKENS + 1 },
        }
    }

    /// What has been learnt of the experts' use, if any routing has reached the host lately.
    pub fn profile(&self) -> Option<Profile> {
        self.last_pass.1.then(|| self.policy.profile())
    }
}
