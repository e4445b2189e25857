//! The weights that the GPU always holds, and where it finds a routed expert's matrices.

use std::collections::BTreeMap;

use lodger_buffers::Role;
use lodger_model::{Stack, Weight};

use super::imports::Imports;
use super::launchers::Matrix;
use crate::Result;
use crate::loading::{Meter, touch_weights};
use crate::model::MappedModel;
use crate::offload::{Address, Allocator, slot_parts};

/// An expert's gate, up and down matrices.
pub(super) type Parts = [(Weight, Matrix); 3];

pub(super) struct Weights {
    /// By place in the tensor table, and first row.
    addresses: BTreeMap<(usize, usize), Address>,
    imports: Option<Imports>,
    experts_in_place: bool,
}

impl Weights {
    pub fn load(
        from: &mut Allocator,
        model: &MappedModel,
        (imports, experts_in_place): (Option<Imports>, bool),
        meter: &Meter,
    ) -> Result<Self> {
        let mut addresses = BTreeMap::new();
        let key = |weight: Weight| (weight.tensor, weight.first_row);
        let draft = model.draft().map(|draft| model.network.dense_of_draft(draft));
        let draft = draft.map(|weights| (Role::DraftWeights, weights));
        for (role, mut weights) in [(Role::Weights, model.network.dense())].into_iter().chain(draft)
        {
            let mut in_place = Vec::new();
            weights.retain(|&weight| {
                let bytes = model.bytes(weight);
                let address = imports.as_ref().and_then(|imports| imports.address(bytes));
                addresses.extend(address.map(|address| (key(weight), address)));
                in_place.extend(address.map(|_| bytes));
                address.is_none()
            });
            touch_weights(in_place, meter);
            let places =
                from.parts(role, &Vec::from_iter(weights.iter().map(Weight::vram_bytes)))?;
            for (weight, place) in weights.into_iter().zip(places) {
                let bytes = model.bytes(weight);
                from.gpu.load(place, bytes)?;
                // The plan does not count these pages as RAM.
                model.file.release(bytes);
                meter.count(bytes);
                addresses.insert(key(weight), place);
            }
        }
        Ok(Self { addresses, imports, experts_in_place })
    }

    pub fn address(&self, weight: Weight) -> Address {
        self.addresses[&(weight.tensor, weight.first_row)]
    }

    /// The matrices of `layer`'s routed experts, to each of which a kernel adds an expert's slot.
    pub fn routed(&self, model: &MappedModel, layer: usize) -> Parts {
        let imports = self.imports.as_ref().filter(|_| self.experts_in_place);
        let matrix = |stack: Stack, offset| match imports
            .and_then(|it| it.address(model.stack_bytes(stack)))
        {
            Some(first) => {
                Matrix::in_place(stack.matrix, first, stack.span(1).start - stack.span(0).start)
            }
            None => Matrix::in_slot(stack.matrix, offset),
        };
        slot_parts(model, layer).map(|(stack, offset)| (stack.matrix, matrix(stack, offset)))
    }
}
