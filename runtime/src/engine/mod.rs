//! A loaded model, and the passes that it runs for its sequences.

mod draft;
mod inspect;
mod last_pass;
mod load;
mod logits;
mod pass;
mod pool;
#[cfg(all(test, target_os = "linux"))]
mod shape_tests;
mod state;

use std::sync::Arc;

use lodger_buffers::{PAGE, Workload};
use lodger_constants::EXACT_ROWS;
use lodger_gguf::TokenId;
use lodger_model::{MixerWeights, Network, Tokens};
use lodger_planner::StateSize;

use crate::device::Device;
use crate::model::{self, MappedModel};
use crate::{DiffusionWeights, Error, Result, Sequence, Timing};

use last_pass::{Backlog, LastPass};
use pool::Pool;

pub use load::Hardware;
pub use pass::{Part, Purpose};

/// A loaded model on its back end, which turns the tokens of [`Sequence`]s into logits. All of its
/// memory is allocated at load, from the plan's list.
pub struct Engine {
    model: Arc<MappedModel>,
    device: Box<dyn Device>,
    workload: Workload,
    on_gpu: bool,
    pool: Pool,
    last_pass: Option<LastPass>,
    backlog: Backlog,
    /// The mask token, once the diffusion weights are in place.
    mask: Option<TokenId>,
    /// What each stage has read, while it is being timed.
    traffic: Option<Vec<Timing>>,
}

impl Engine {
    /// What the engine was planned for.
    pub fn workload(&self) -> &Workload {
        &self.workload
    }

    /// The model's sizes and parts.
    pub fn network(&self) -> &Network {
        &self.model.network
    }

    /// Whether a GPU runs the passes.
    pub fn is_on_gpu(&self) -> bool {
        self.on_gpu
    }

    /// The length of a row of logits.
    pub fn vocabulary(&self) -> usize {
        self.model.sizes().vocabulary
    }

    pub(crate) fn state_size(&self) -> StateSize {
        StateSize::of(self.network(), &self.workload)
    }

    /// The pages of the KV pool that a sequence takes once it has this many `tokens`, with room for a draft.
    pub(crate) fn pages_for(&self, tokens: usize) -> usize {
        tokens
            .saturating_add(self.workload.tentative.get())
            .min(self.workload.context.get())
            .div_ceil(PAGE)
    }

    /// Whether the room that sequences leave holds experts.
    pub(crate) fn lends(&self) -> bool {
        self.pool.lends
    }

    /// The most rows of one sequence that have the same bits however they are cut into passes.
    pub(crate) fn exact_rows(&self) -> usize {
        if self.on_gpu { EXACT_ROWS } else { usize::MAX }
    }

    /// Takes `sequence` back towards `position`, and says where it arrived. A KV cache can be cut
    /// anywhere, but a recurrent state cannot be rewound: a model that has one goes back to the start.
    pub fn rewind(&mut self, sequence: &mut Sequence, position: Tokens) -> Tokens {
        self.last_pass = None;
        if position < sequence.position() {
            sequence.position = if self.state_size().is_recurrent() { 0 } else { position.get() };
        }
        self.pool.shrink(sequence.claim, sequence.position, self.pages_for(sequence.position));
        sequence.position()
    }

    /// Makes masked-block passes possible, if the plan has room for them.
    pub fn enable_masked_passes(
        &mut self,
        weights: &DiffusionWeights,
        mask: TokenId,
    ) -> Result<()> {
        let floats: usize = self.model.sizes().delta_net.diffusion_values().into_iter().sum();
        let suits = |(layer, values): &(usize, Vec<f32>)| {
            let mixer = self.model.layers().get(*layer).map(|layer| layer.mixer);
            matches!(mixer, Some(MixerWeights::DeltaNet(_))) && values.len() == floats
        };
        let is_planned =
            self.model.sizes().masked_block.is_some() && self.workload.tentative > Tokens(0);
        if !is_planned || !weights.0.iter().all(suits) {
            return Err(Error::WrongPlan("it has no room for these masked-block passes".into()));
        }
        check_tokens(0, &[mask], self.network(), &self.workload)?;
        weights.0.iter().try_for_each(|(layer, values)| self.device.install(*layer, values))?;
        self.mask = Some(mask);
        Ok(())
    }

    /// The token that stands for a blank in a masked block.
    pub fn mask_token(&self) -> Result<TokenId> {
        self.mask.ok_or(Error::NoDiffusionWeights(model::SIDE_FILES))
    }

    /// Whether a masked block can have this many `rows`.
    pub fn can_mask(&self, rows: usize) -> bool {
        let sizes = self.model.sizes().masked_block.filter(|_| self.mask.is_some());
        sizes.is_some_and(|it| it.block.is_multiple_of(rows))
            && rows <= self.workload.tentative.get()
    }

    /// Work that fails leaves the state half changed, and so nobody's.
    fn changing<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        work(self).inspect_err(|_| {
            self.pool.clear();
            (self.last_pass, self.backlog) = Default::default();
        })
    }
}

/// Says whether a model with this `network` could take `prompt`, without loading it.
pub fn check_prompt(prompt: &[TokenId], network: &Network, workload: &Workload) -> Result<()> {
    prompt.first().ok_or(Error::EmptyPrompt)?;
    check_tokens(0, prompt, network, workload)
}

fn check_tokens(
    position: usize,
    tokens: &[TokenId],
    network: &Network,
    workload: &Workload,
) -> Result<()> {
    let (needed, context, vocabulary) =
        (position + tokens.len(), workload.context, network.geometry.vocabulary);
    if let Some(&token) = tokens.iter().find(|token| token.index() >= vocabulary) {
        return Err(Error::UnknownToken { token, vocabulary });
    }
    if needed > context.get() { Err(Error::ContextFull { needed, context }) } else { Ok(()) }
}
