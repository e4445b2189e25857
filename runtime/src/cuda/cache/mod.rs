//! The routed experts on the card. The [`Policy`] says which; this moves them.
//!
//! The slot table changes only between passes. A slot is unmapped before a copy into it starts, that
//! copy waits for every pass that could still read the slot, and the newcomer is mapped once the copy
//! has finished. So no kernel reads a slot that is being rewritten.

mod loans;
mod pinned_file;
mod ring;
mod slots;

use std::rc::Rc;
use std::sync::Arc;

use lodger_kernels::Group;
use lodger_model::Stack;
use lodger_planner::Tokens;
use lodger_planner::buffers::{RING_SEGMENTS, SEGMENT_EXPERTS, Streaming, card_bytes};

use super::Assignment;
use super::buffers::Allocator;
use super::memory::Address;
use super::queue::Queue;
use crate::experts::Pages;
use crate::loading::Meter;
use crate::model::Model;
use crate::{Error, Expert, Policy, Profile};
use loans::Loans;
use ring::Ring;
use slots::Slots;

/// The gate, up and down matrices of `layer`'s experts, each with its offset in a slot.
pub(super) fn slot_parts(model: &Model, layer: usize) -> [(Stack, usize); 3] {
    let mut end = 0;
    model.layers()[layer].experts.routed.parts().map(|stack| {
        let offset = end;
        end += card_bytes(&stack.matrix).0 as usize;
        (stack, offset)
    })
}

pub(super) struct Cache {
    ring: Ring,
    slots: Slots,
    loans: Loans,
    policy: Policy,
    pages: Pages,
    model: Arc<Model>,
    queue: Rc<Queue>,
    /// The length of the last pass, and whether its routing was seen.
    last_pass: (Tokens, bool),
}

impl Cache {
    /// Borrows up to `most_lent` slots from what has been allocated, so that must come first.
    pub fn allocate(
        from: &mut Allocator,
        model: Arc<Model>,
        assignment: &Assignment,
    ) -> Result<Self, Error> {
        let Assignment { workload, most_lent, profile, pinned_layers, .. } = *assignment;
        let loans = Loans::new(&from.placed, &model.blueprint, workload, most_lent);
        let slots = Slots::allocate(from, &model)?;
        Ok(Self {
            ring: Ring::allocate(from, model.clone())?,
            policy: Policy::new(&slots.pool_of_layer, model.sizes().experts.count, profile),
            pages: Pages::new(model.clone(), slots.counts().sum(), pinned_layers),
            queue: Rc::clone(from.queue),
            last_pass: (Tokens(0), false),
            slots,
            loans,
            model,
        })
    }

    /// Fills the plan's own slots with the hottest experts, and the lent ones with the next.
    pub fn load(&mut self, meter: &Meter) -> Result<(), Error> {
        self.tell_policy_the_sizes();
        self.fill(meter)?;
        self.loans.review(&self.model.blueprint, Tokens(1), Tokens(1));
        self.settle_loans()?;
        self.fill(meter)
    }

    /// Lets the experts of the first `layers` cross the link without the ring, or warns.
    pub fn pin(&mut self, layers: usize) {
        if let Err(error) = self.ring.file.pin(layers) {
            self.queue.warnings.borrow_mut().push(format!(
                "the driver refused to pin the model's experts ({error}), so long prompts are read more slowly"
            ));
        }
    }

    fn fill(&mut self, meter: &Meter) -> Result<(), Error> {
        let mut experts = self.policy.fill();
        experts.sort();
        for expert in experts {
            let slot = self.slots.claim(expert);
            for (stack, offset) in slot_parts(&self.model, expert.layer) {
                let bytes = self.model.expert_bytes(stack, expert.index);
                self.queue.upload(slot.after::<u8>(offset), bytes)?;
                meter.count(bytes);
            }
            self.slots.map(expert, slot);
            self.pages.arrived(expert);
        }
        Ok(())
    }

    /// Brings the card's table up to date for a pass of `rows` tokens that ends at position `end`.
    pub fn prepare(&mut self, rows: Tokens, end: Tokens) -> Result<(), Error> {
        if let (tokens, true) = std::mem::replace(&mut self.last_pass, (rows, false)) {
            self.policy.end_pass(tokens);
        }
        let streaming = Streaming::of(self.model.sizes().experts, rows.get());
        // A prompt has the ring and the link to itself.
        let is_prompt = streaming == Streaming::Ahead || rows > Policy::LONGEST_REPLY_PASS;
        self.make_room(rows, end, is_prompt)?;
        if streaming != Streaming::Never {
            self.ring.follow_queue()?;
        }
        while !is_prompt && self.ring.has_room() && self.promote()? {}
        self.slots.publish()
    }

    /// Calls in the loans that such a pass cannot spare. With `drain`, no promotion stays under way.
    pub fn make_room(&mut self, rows: Tokens, end: Tokens, drain: bool) -> Result<(), Error> {
        let shrinks = self.loans.review(&self.model.blueprint, rows, end);
        for (expert, slot) in self.ring.collect(drain || shrinks)? {
            self.slots.map(expert, slot);
            self.policy.arrived(expert);
            self.pages.arrived(expert);
        }
        self.settle_loans()
    }

    /// The coldest experts make room. Any others in slots that were called in move within the card.
    fn settle_loans(&mut self) -> Result<(), Error> {
        let gone = self.loans.settle(&mut self.slots);
        self.tell_policy_the_sizes();
        if gone.is_empty() {
            return Ok(());
        }
        for (expert, old) in self.slots.vacate(&gone) {
            let new = self.slots.claim(expert);
            self.queue.copy::<u8>(new, old, self.slot_bytes(expert.layer))?;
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

    /// Dispatches up to a segment of promotions, and says whether there were any.
    fn promote(&mut self) -> Result<bool, Error> {
        let mut deliveries = Vec::new();
        while deliveries.len() < SEGMENT_EXPERTS
            && let Some(promotion) = self.policy.promote()
        {
            if let Some(victim) = promotion.victim {
                self.evict(victim);
            }
            deliveries.push((promotion.expert, self.slots.claim(promotion.expert)));
        }
        if deliveries.is_empty() {
            Ok(false)
        } else {
            self.ring.dispatch(deliveries).map(|()| true)
        }
    }

    /// Starts one layer's share of a pass's promotions. All at once, they would crowd out the
    /// handoffs, and the small copies that the next pass waits for.
    pub fn send_promotions(&mut self) -> Result<(), Error> {
        let most = self.last_pass.0.get().min(RING_SEGMENTS) * SEGMENT_EXPERTS;
        self.ring.send(most.div_ceil(self.model.layers().len()))
    }

    fn evict(&mut self, expert: Expert) {
        self.slots.evict(expert);
        self.pages.left(expert);
    }

    /// Notes which of `layer`'s experts this pass chose.
    pub fn observe(&mut self, layer: usize, groups: &[Group]) {
        let chosen = groups.iter().filter(|group| group.count > 0);
        self.policy.observe(layer, chosen.map(|group| (group.expert as usize, group.count)));
        self.last_pass.1 = true;
    }

    /// Copies some of `layer`'s experts to `staging`, one after another, ahead of later launches.
    pub fn stage(
        &mut self,
        layer: usize,
        experts: impl IntoIterator<Item = usize>,
        staging: Address,
    ) -> Result<(), Error> {
        let slots = (0..).step_by(self.slot_bytes(layer)).map(|offset| staging.after::<u8>(offset));
        let deliveries: Vec<_> =
            experts.into_iter().map(|index| Expert { layer, index }).zip(slots).collect();
        self.ring.rush(&deliveries)
    }

    /// The experts of `layer` that have no slot, in order.
    pub fn uncached(&self, layer: usize) -> impl Iterator<Item = usize> {
        (0..self.model.sizes().experts.count)
            .filter(move |&index| !self.holds(Expert { layer, index }))
    }

    pub fn holds(&self, expert: Expert) -> bool {
        self.slots.holds(expert)
    }

    pub fn holds_all(&self) -> bool {
        self.slots.holds_all()
    }

    /// Where the card finds the slots of `layer`'s experts.
    pub fn table(&self, layer: usize) -> Address {
        self.slots.table_on_card(layer)
    }

    pub fn slot_bytes(&self, layer: usize) -> usize {
        self.slots.slot_bytes(layer)
    }

    /// What has been learnt of the experts' use, if any routing has reached the host lately.
    pub fn profile(&self) -> Option<Profile> {
        self.last_pass.1.then(|| self.policy.profile())
    }
}
