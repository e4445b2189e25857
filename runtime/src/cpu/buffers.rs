//! The plan's buffers, in RAM.

use lodger_kernels::{Block, Choice, Group, Rows, RowsMut};
use lodger_planner::Role;

use crate::Error;
use crate::allocation::Unallocated;
use crate::ram::Ram;

/// Rows of activations in both forms.
pub(super) struct Activations {
    values: Ram<f32>,
    blocks: Ram<Block>,
}

impl Activations {
    fn allocate(list: &mut Unallocated, values: Role, blocks: Role) -> Result<Self, Error> {
        Ok(Self { values: list.host(values)?, blocks: list.host(blocks)? })
    }

    pub fn rows(&self, width: usize, count: usize) -> Rows<'_> {
        Rows::new(&self.values, &self.blocks, width, count)
    }

    pub fn rows_mut(&mut self, width: usize, count: usize) -> RowsMut<'_> {
        RowsMut::new(&mut self.values, &mut self.blocks, width, count)
    }
}

/// What one layer remembers. The kinds that it has no use for are empty.
pub(super) struct LayerState {
    pub kv: Ram<u8>,
    pub recurrent: Ram<f32>,
    pub record: Ram<f32>,
}

/// Each field is described by the [`Role`] of its name.
pub(super) struct Buffers {
    pub layers: Vec<LayerState>,
    pub angles: Ram<f32>,
    pub residual: Ram<f32>,
    pub normed: Activations,
    pub projected: Ram<f32>,
    pub prepared: Ram<f32>,
    pub partials: Ram<f32>,
    pub mixed: Activations,
    pub choices: Ram<Choice>,
    pub places: Ram<u32>,
    pub members: Ram<u32>,
    pub groups: Ram<Group>,
    pub expert_outputs: Ram<f32>,
    pub logits: Ram<f32>,
}

impl Buffers {
    pub fn allocate(list: &mut Unallocated, layers: usize) -> Result<Self, Error> {
        let layers = (0..layers).map(|layer| {
            Ok(LayerState {
                kv: list.host(Role::Kv(layer))?,
                recurrent: list.host(Role::Recurrent(layer))?,
                record: list.host(Role::Record(layer))?,
            })
        });
        Ok(Self {
            layers: layers.collect::<Result<_, Error>>()?,
            angles: list.host(Role::Angles)?,
            residual: list.host(Role::Residual)?,
            normed: Activations::allocate(list, Role::Normed, Role::NormedBlocks)?,
            projected: list.host(Role::Projected)?,
            prepared: list.host(Role::Prepared)?,
            partials: list.host(Role::Partials)?,
            mixed: Activations::allocate(list, Role::Mixed, Role::MixedBlocks)?,
            choices: list.host(Role::Choices)?,
            places: list.host(Role::Places)?,
            members: list.host(Role::Members)?,
            groups: list.host(Role::Groups)?,
            expert_outputs: list.host(Role::ExpertOutputs)?,
            logits: list.host(Role::Logits)?,
        })
    }
}
