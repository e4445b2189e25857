//! The weights that the GPU always holds.

use std::collections::BTreeMap;

use lodger_buffers::Role;
use lodger_model::Weight;

use crate::Result;
use crate::loading::Meter;
use crate::model::MappedModel;
use crate::offload::{Address, Allocator};

/// Addresses by place in the tensor table, and first row.
pub(super) struct Weights(BTreeMap<(usize, usize), Address>);

impl Weights {
    pub fn load(from: &mut Allocator, model: &MappedModel, meter: &Meter) -> Result<Self> {
        let mut addresses = BTreeMap::new();
        let draft = model.draft().map(|draft| model.network.dense_of_draft(draft));
        let draft = draft.map(|weights| (Role::DraftWeights, weights));
        for (role, weights) in [(Role::Weights, model.network.dense())].into_iter().chain(draft) {
            let mut next = from.vram(role)?;
            for weight in weights {
                let bytes = model.bytes(weight);
                from.gpu.load(next, bytes)?;
                // The plan does not count these pages as RAM.
                model.file.release(bytes);
                meter.count(bytes);
                addresses.insert((weight.tensor, weight.first_row), next);
                next = next.after::<u8>(weight.vram_bytes().0 as usize);
            }
        }
        Ok(Self(addresses))
    }

    pub fn address(&self, weight: Weight) -> Address {
        self.0[&(weight.tensor, weight.first_row)]
    }
}
