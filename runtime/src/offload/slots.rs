//! The expert slots in VRAM: which are free, and the table that says who is in the others.

use std::collections::HashSet;

use lodger_buffers::Role;
use lodger_gguf::Bytes;
use lodger_model::Stack;

use super::allocator::Allocator;
use super::memory::Address;
use super::pinned::Pinned;
use crate::model::MappedModel;
use crate::{Expert, Result};

/// The gate, up and down matrices of `layer`'s experts, each with its offset in a slot.
pub(crate) fn slot_parts(model: &MappedModel, layer: usize) -> [(Stack, usize); 3] {
    let mut end = 0;
    model.experts(layer).routed.parts().map(|stack| {
        let offset = end;
        end += stack.matrix.vram_bytes().0 as usize;
        (stack, offset)
    })
}

/// The bytes of those of one `expert`.
pub(super) fn slot_contents(model: &MappedModel, expert: Expert) -> [(&[u8], usize); 3] {
    slot_parts(model, expert.layer)
        .map(|(stack, offset)| (model.expert_bytes(stack, expert.index), offset))
}

/// What stands for the slot of an expert that the GPU reads where it lies in the file.
pub(super) fn place_in_file(expert: Expert) -> Address {
    Address(expert.index as u64 + 1)
}

/// The slots for the layers whose experts have one size.
struct Pool {
    slot: Bytes,
    experts: usize,
    slots: usize,
    free: Vec<Address>,
}

/// A slot is free, or mapped to an expert, or between the two while a copy fills it.
pub(super) struct Slots {
    pools: Vec<Pool>,
    pub pool_of_layer: Vec<usize>,
    per_layer: usize,
    /// By layer and expert; null for one that is not cached.
    table: Vec<Address>,
    mapped: usize,
    /// Whether the GPU's copy is out of date.
    changed: bool,
    published: Pinned<Address>,
}

impl Slots {
    /// The plan's own slots, all free. They take no memory if the experts are read `in_place`.
    pub fn allocate(from: &mut Allocator, model: &MappedModel, in_place: bool) -> Result<Self> {
        let per_layer = model.sizes().experts.count;
        let (mut pools, mut pool_of_layer) = (Vec::<Pool>::new(), Vec::new());
        for &slot in &model.network.slot_bytes {
            let pool = pools.iter().position(|pool| pool.slot == slot).unwrap_or(pools.len());
            if pool == pools.len() {
                let slots = (from.planned(Role::Slots(slot)).0 / slot.0) as usize;
                let sizes = vec![slot; if in_place { 0 } else { slots }];
                let mut free = from.parts(Role::Slots(slot), &sizes)?;
                free.reverse();
                pools.push(Pool { slot, experts: 0, slots, free });
            }
            pools[pool].experts += per_layer;
            pool_of_layer.push(pool);
        }
        Ok(Self {
            pools,
            pool_of_layer,
            per_layer,
            table: vec![Address::NULL; model.network.total_experts()],
            mapped: 0,
            changed: per_layer > 0,
            published: from.pinned(Role::SlotTable)?,
        })
    }

    /// How many slots each pool has.
    pub fn counts(&self) -> impl Iterator<Item = usize> {
        self.pools.iter().map(|pool| pool.slots)
    }

    pub fn slot_bytes(&self, layer: usize) -> usize {
        self.pools[self.pool_of_layer[layer]].slot.0 as usize
    }

    pub fn holds(&self, expert: Expert) -> bool {
        self.table[self.entry(expert)] != Address::NULL
    }

    pub fn holds_all(&self) -> bool {
        self.mapped == self.table.len()
    }

    /// Gives a slot that suits any expert to the pool that covers least of its own, and names it.
    pub fn add(&mut self, slot: Address) -> usize {
        let share = |pool: &Pool| pool.slots as f64 / pool.experts as f64;
        let shares = self.pools.iter().map(share).enumerate();
        let neediest = shares.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(pool, _)| pool);
        self.pools[neediest].slots += 1;
        self.pools[neediest].free.push(slot);
        neediest
    }

    /// Counts a slot out of `pool`. It must also be [`Self::vacate`]d.
    pub fn subtract(&mut self, pool: usize) {
        self.pools[pool].slots -= 1;
    }

    /// Forgets the slots that are `gone`, and returns the experts that were in them, unmapped.
    pub fn vacate(&mut self, gone: &HashSet<Address>) -> Vec<(Expert, Address)> {
        let count = self.per_layer;
        let expert = |entry| Expert { layer: entry / count, index: entry % count };
        self.pools.iter_mut().for_each(|pool| pool.free.retain(|slot| !gone.contains(slot)));
        let seated = (0..).map(expert).zip(self.table.iter().copied());
        let homeless: Vec<_> = seated.filter(|(_, slot)| gone.contains(slot)).collect();
        homeless.iter().for_each(|&(expert, _)| _ = self.unmap(expert));
        homeless
    }

    /// Takes a free slot for `expert`.
    pub fn claim(&mut self, expert: Expert) -> Address {
        let free = &mut self.pools[self.pool_of_layer[expert.layer]].free;
        free.pop().expect("the policy places no more experts than a pool has slots")
    }

    pub fn map(&mut self, expert: Expert, slot: Address) {
        let entry = self.entry(expert);
        (self.table[entry], self.mapped, self.changed) = (slot, self.mapped + 1, true);
    }

    /// Frees `expert`'s slot.
    pub fn evict(&mut self, expert: Expert) {
        let slot = self.unmap(expert);
        self.pools[self.pool_of_layer[expert.layer]].free.push(slot);
    }

    /// Where kernels find the slots of `layer`'s experts.
    pub fn table_in_vram(&self, layer: usize) -> Address {
        self.published.vram.after::<Address>(layer * self.per_layer)
    }

    /// Queues an upload of the table, if it has changed.
    pub fn publish(&mut self) -> Result<()> {
        if std::mem::take(&mut self.changed) {
            self.published.items()?[..self.table.len()].copy_from_slice(&self.table);
            self.published.upload(self.table.len())?;
        }
        Ok(())
    }

    fn unmap(&mut self, expert: Expert) -> Address {
        let entry = self.entry(expert);
        (self.mapped, self.changed) = (self.mapped - 1, true);
        std::mem::take(&mut self.table[entry])
    }

    fn entry(&self, expert: Expert) -> usize {
        expert.layer * self.per_layer + expert.index
    }
}
