//! The draft layer's experts, which take no part in the cache: all are in VRAM, or the CPU computes all.

use lodger_buffers::{Role, draft_table_bytes};

use super::allocator::Allocator;
use super::gpu::GpuQueue;
use super::memory::Address;
use super::slots::{place_in_file, slot_contents};
use crate::Result;
use crate::loading::{Meter, touch_weights};
use crate::model::MappedModel;

pub(super) struct DraftExperts {
    /// The address of each one's slot, or null.
    pub table: Address,
    /// Their slots, if they have any.
    slots: Vec<Address>,
    in_place: bool,
}

impl DraftExperts {
    pub fn allocate(from: &mut Allocator, model: &MappedModel, in_place: bool) -> Result<Self> {
        let Some(weights) = model.draft().and_then(|draft| draft.layer.experts()) else {
            return Ok(Self { table: Address::NULL, slots: Vec::new(), in_place });
        };
        let count = model.sizes().experts.count;
        let mut sizes = vec![draft_table_bytes(count)];
        if from.planned(Role::DraftSlots) > sizes[0] && !in_place {
            sizes.resize(1 + count, weights.slot_bytes());
        }
        let mut slots = from.parts(Role::DraftSlots, &sizes)?;
        Ok(Self { table: slots.remove(0), slots, in_place })
    }

    pub fn are_held(&self) -> bool {
        self.in_place || !self.slots.is_empty()
    }

    pub fn load(&self, gpu: &dyn GpuQueue, model: &MappedModel, meter: &Meter) -> Result<()> {
        if self.table == Address::NULL {
            return Ok(());
        }
        let layer = model.layers().len();
        let experts = || model.experts_of(layer..layer + 1);
        if self.slots.is_empty() {
            touch_weights(experts().flat_map(|expert| model.expert_parts(expert)).collect(), meter);
            let entry = |expert| if self.in_place { place_in_file(expert) } else { Address::NULL };
            return gpu
                .load(self.table, bytemuck::cast_slice(&Vec::from_iter(experts().map(entry))));
        }
        for (expert, slot) in experts().zip(&self.slots) {
            for (bytes, offset) in slot_contents(model, expert) {
                gpu.load(slot.after::<u8>(offset), bytes)?;
                model.file.release(bytes);
                meter.count(bytes);
            }
        }
        gpu.load(self.table, bytemuck::cast_slice(&self.slots))
    }
}
