//! The plan's buffers, in RAM.

use lodger_buffers::{Role, padded};
use lodger_constants::BLOCK_VALUES;
use lodger_kernels::{Block, Choice, Group, Rows, RowsMut};

use crate::Result;
use crate::allocation::Unallocated;
use crate::device::Batch;
use crate::ram::Ram;

/// Rows of activations in both forms.
pub(super) struct Activations {
    values: Ram<f32>,
    pub blocks: Ram<Block>,
}

impl Activations {
    fn allocate(list: &mut Unallocated, values: Role, blocks: Role) -> Result<Self> {
        Ok(Self { values: list.host(values)?, blocks: list.host(blocks)? })
    }

    pub fn rows(&self, width: usize, count: usize) -> Rows<'_> {
        Rows::new(&self.values, &self.blocks, width, count)
    }

    pub fn rows_mut(&mut self, width: usize, count: usize) -> RowsMut<'_> {
        RowsMut::new(&mut self.values, &mut self.blocks, width, count)
    }

    /// Those of one `batch`.
    pub fn rows_of(&mut self, width: usize, batch: Batch) -> RowsMut<'_> {
        let start = batch.first * padded(width);
        RowsMut::new(
            &mut self.values[start..],
            &mut self.blocks[start / BLOCK_VALUES..],
            width,
            batch.count,
        )
    }
}

/// What one layer remembers. The kinds that it has no use for are empty.
pub(super) struct LayerState {
    pub kv: Ram<u8>,
    pub index: Ram<u8>,
    pub record: Ram<f32>,
    pub diffusion_weights: Ram<f32>,
}

/// Each field is described by the [`Role`] of its name.
pub(super) struct Buffers {
    pub layers: Vec<LayerState>,
    pub recurrent: Ram<f32>,
    pub ngram_taps: Ram<f32>,
    pub angles: Ram<f32>,
    pub residual: Ram<f32>,
    pub streams: Ram<f32>,
    pub gains: Ram<f32>,
    pub normed: Activations,
    pub projected: Ram<f32>,
    pub prepared: Ram<f32>,
    pub partials: Ram<f32>,
    pub scores: Ram<f32>,
    pub picks: Ram<u32>,
    pub mixed: Activations,
    pub choices: Ram<Choice>,
    pub places: Ram<u32>,
    pub members: Ram<u32>,
    pub groups: Ram<Group>,
    pub expert_outputs: Ram<f32>,
    pub logits: Ram<f32>,
}

impl Buffers {
    pub fn allocate(list: &mut Unallocated, layers: usize) -> Result<Self> {
        let layers = (0..layers).map(|layer| {
            Ok(LayerState {
                kv: list.host(Role::Kv(layer))?,
                index: list.host(Role::Index(layer))?,
                record: list.host(Role::Record(layer))?,
                diffusion_weights: list.host(Role::DiffusionWeights(layer))?,
            })
        });
        Ok(Self {
            layers: layers.collect::<Result<_>>()?,
            recurrent: list.host(Role::Recurrent)?,
            ngram_taps: list.host(Role::NgramTaps)?,
            angles: list.host(Role::Angles)?,
            residual: list.host(Role::Residual)?,
            streams: list.host(Role::Streams)?,
            gains: list.host(Role::Gains)?,
            normed: Activations::allocate(list, Role::Normed, Role::NormedBlocks)?,
            projected: list.host(Role::Projected)?,
            prepared: list.host(Role::Prepared)?,
            partials: list.host(Role::Partials)?,
            scores: list.host(Role::Scores)?,
            picks: list.host(Role::Picks)?,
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
