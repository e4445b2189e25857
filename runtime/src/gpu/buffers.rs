//! The buffers of a pass, in VRAM and in pinned RAM.

use lodger_buffers::Role;
use lodger_constants::BLOCK_VALUES;
use lodger_kernels::Block;

use crate::Result;
use crate::offload::{Address, Allocator, Pinned, Span};

/// Rows of activations in both forms.
#[derive(Clone, Copy)]
pub(super) struct Activations {
    pub values: Address,
    pub blocks: Address,
}

impl Activations {
    fn allocate(from: &mut Allocator, values: Role, blocks: Role) -> Result<Self> {
        Ok(Self { values: from.vram(values)?, blocks: from.vram(blocks)? })
    }

    /// Those that start `count` values further on.
    pub fn after(self, count: usize) -> Self {
        Self {
            values: self.values.after::<f32>(count),
            blocks: self.blocks.after::<Block>(count / BLOCK_VALUES),
        }
    }
}

/// What one layer remembers. The kinds that it has no use for are null.
pub(super) struct LayerState {
    pub kv: Address,
    pub index: Address,
    pub record: Address,
    pub diffusion_weights: Address,
}

/// Each field is described by the [`Role`] of its name.
pub(super) struct Buffers {
    pub layers: Vec<LayerState>,
    pub recurrent: Address,
    pub position: Address,
    pub angles: Address,
    pub residual: Address,
    pub streams: Address,
    pub gains: Address,
    pub normed: Activations,
    pub projected: Address,
    pub prepared: Address,
    pub partials: Address,
    pub scores: Address,
    pub picks: Address,
    pub mixed: Activations,
    pub choices: Address,
    pub places: Address,
    pub members: Address,
    pub groups: Address,
    pub tiles: Address,
    pub tickets: Span,
    pub staging: [Address; 2],
    pub hidden: Activations,
    pub expert_outputs: Address,
    pub logits: Address,
}

impl Buffers {
    pub fn allocate(from: &mut Allocator, layers: usize) -> Result<Self> {
        let layers = (0..layers).map(|layer| {
            Ok(LayerState {
                kv: from.vram(Role::Kv(layer))?,
                index: from.vram(Role::Index(layer))?,
                record: from.vram(Role::Record(layer))?,
                diffusion_weights: from.vram(Role::DiffusionWeights(layer))?,
            })
        });
        Ok(Self {
            layers: layers.collect::<Result<_>>()?,
            recurrent: from.vram(Role::Recurrent)?,
            position: from.vram(Role::Position)?,
            angles: from.vram(Role::Angles)?,
            residual: from.vram(Role::Residual)?,
            streams: from.vram(Role::Streams)?,
            gains: from.vram(Role::Gains)?,
            normed: Activations::allocate(from, Role::Normed, Role::NormedBlocks)?,
            projected: from.vram(Role::Projected)?,
            prepared: from.vram(Role::Prepared)?,
            partials: from.vram(Role::Partials)?,
            scores: from.vram(Role::Scores)?,
            picks: from.vram(Role::Picks)?,
            mixed: Activations::allocate(from, Role::Mixed, Role::MixedBlocks)?,
            choices: from.vram(Role::Choices)?,
            places: from.vram(Role::Places)?,
            members: from.vram(Role::Members)?,
            groups: from.vram(Role::Groups)?,
            tiles: from.vram(Role::Tiles)?,
            tickets: from.span(Role::Tickets)?,
            staging: [from.vram(Role::Staging(0))?, from.vram(Role::Staging(1))?],
            hidden: Activations::allocate(from, Role::Hidden, Role::HiddenBlocks)?,
            expert_outputs: from.vram(Role::ExpertOutputs)?,
            logits: from.vram(Role::Logits)?,
        })
    }
}

/// The host's side of what enters and leaves a pass.
pub(super) struct Ends {
    pub position: Pinned<u32>,
    pub angles: Pinned<f32>,
    pub embeddings: Pinned<f32>,
    pub ngrams: Pinned<f32>,
    pub logits: Pinned<f32>,
}

impl Ends {
    pub fn allocate(from: &mut Allocator) -> Result<Self> {
        Ok(Self {
            position: from.pinned(Role::Position)?,
            angles: from.pinned(Role::Angles)?,
            embeddings: from.pinned(Role::Residual)?,
            ngrams: from.pinned(Role::Ngrams)?,
            logits: from.pinned(Role::Logits)?,
        })
    }
}
