//! A loaded model, and the passes that it runs for a sequence.

mod inspect;
mod logits;
#[cfg(all(test, target_os = "linux"))]
mod shape_tests;
mod state;

use std::ops::Range;
use std::sync::Arc;

use lodger_gguf::TokenId;
use lodger_model::{Mixer, Network};
use lodger_planner::{StateSize, Tokens, Workload};

use crate::model::{self, Commit, Device, Model, Pass, Passed, Scored};
use crate::sequence::Claim;
use crate::{DiffusionWeights, Error, ExpertUse, Sequence, Timing, timing};

/// The pass whose logits can still be read.
#[derive(Clone)]
struct LastPass {
    kind: Pass,
    /// The rows that may be scored.
    scored: Range<usize>,
    retired: usize,
    /// The rows whose logits the device holds, as yet untouched.
    unused: Range<usize>,
    /// The row that the device's logits start with.
    first_logit_row: usize,
}

/// A loaded model on its back end, which turns the tokens of a [`Sequence`] into logits. All of its
/// memory is allocated at load, from the plan's list.
pub struct Engine {
    model: Arc<Model>,
    device: Box<dyn Device>,
    workload: Workload,
    on_gpu: bool,
    /// That of the sequence whose state the device has.
    claim: Option<Claim>,
    last_pass: Option<LastPass>,
    /// The mask token, once the diffusion weights are in place.
    mask: Option<TokenId>,
    /// What each stage has read, while it is being timed.
    traffic: Option<Vec<Timing>>,
}

impl Engine {
    pub(crate) fn new(
        model: Arc<Model>,
        device: Box<dyn Device>,
        workload: Workload,
        on_gpu: bool,
    ) -> Self {
        Self {
            model,
            device,
            workload,
            on_gpu,
            claim: None,
            last_pass: None,
            mask: None,
            traffic: None,
        }
    }

    /// What the engine was planned for.
    pub fn workload(&self) -> &Workload {
        &self.workload
    }

    /// The model's sizes and parts.
    pub fn blueprint(&self) -> &Network {
        &self.model.blueprint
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
        StateSize::of(self.blueprint(), &self.workload)
    }

    /// Runs up to a batch of `tokens`, after those of `sequence`.
    pub fn pass(
        &mut self,
        sequence: &mut Sequence,
        tokens: &[TokenId],
        commit: Commit,
    ) -> Result<ExpertUse, Error> {
        self.run(sequence, tokens, Pass::Causal(commit), Scored::All)
    }

    /// A pass that commits now, and has logits for its last row alone. That saves the CPU most of a layer.
    pub fn prefill(
        &mut self,
        sequence: &mut Sequence,
        tokens: &[TokenId],
    ) -> Result<ExpertUse, Error> {
        self.run(sequence, tokens, Pass::Causal(Commit::Now), Scored::Last)
    }

    /// Adds the first tokens of the last pass, which was run with [`Commit::Later`], to its `sequence`.
    pub fn commit(&mut self, sequence: &mut Sequence, kept: Tokens) -> Result<(), Error> {
        let is_due = |pass: &mut LastPass| {
            pass.kind == Pass::Causal(Commit::Later) && kept.get() <= pass.scored.end
        };
        if !self.holds(sequence) || self.last_pass.take_if(is_due).is_none() {
            return Err(Error::Misuse(
                "only tokens of the last pass can be committed, and only once",
            ));
        }
        self.claim = None;
        if kept.get() > 0 {
            model::commit_recorded(&self.model, &mut *self.device, kept.get())?;
        }
        self.claim = sequence.claim;
        sequence.position += kept.get();
        Ok(())
    }

    /// Takes `sequence` back towards `position`, and says where it arrived. A KV cache can be cut
    /// anywhere, but a recurrent state cannot be rewound: a model that has one goes back to the start.
    pub fn rewind(&mut self, sequence: &mut Sequence, position: Tokens) -> Tokens {
        self.last_pass = None;
        if position < sequence.position() {
            sequence.position = if self.state_size().is_recurrent() { 0 } else { position.get() };
        }
        // Its next pass then resets the state.
        sequence.claim.take_if(|_| sequence.position == 0);
        sequence.position()
    }

    /// Makes masked-block passes possible, if the plan has room for them.
    pub fn enable_masked_passes(
        &mut self,
        weights: &DiffusionWeights,
        mask: TokenId,
    ) -> Result<(), Error> {
        let floats: usize = self.model.sizes().delta_net.preview_values().into_iter().sum();
        let suits = |(layer, values): &(usize, Vec<f32>)| {
            let mixer = self.model.layers().get(*layer).map(|layer| layer.mixer);
            matches!(mixer, Some(Mixer::DeltaNet(_))) && values.len() == floats
        };
        let is_planned =
            self.model.sizes().preview.is_some() && self.workload.tentative > Tokens(0);
        if !is_planned || !weights.0.iter().all(suits) {
            return Err(Error::WrongPlan("it has no room for these previews".into()));
        }
        check_tokens(0, &[mask], self.blueprint(), &self.workload)?;
        weights.0.iter().try_for_each(|(layer, values)| self.device.install(*layer, values))?;
        self.mask = Some(mask);
        Ok(())
    }

    /// The token that stands for a blank in a masked block.
    pub fn mask_token(&self) -> Result<TokenId, Error> {
        self.mask.ok_or(Error::NoDiffusionWeights(model::SIDE_FILES))
    }

    /// Whether a masked block can have this many `rows`.
    pub fn can_mask(&self, rows: usize) -> bool {
        let sizes = self.model.sizes().preview.filter(|_| self.mask.is_some());
        sizes.is_some_and(|it| it.block.is_multiple_of(rows))
            && rows <= self.workload.tentative.get()
    }

    /// Scores each row of `block`, given all the others and `sequence`, which it leaves as it is.
    pub fn masked_pass(
        &mut self,
        sequence: &mut Sequence,
        block: &[TokenId],
        history_decay: bool,
    ) -> Result<ExpertUse, Error> {
        self.mask_token()?;
        if !self.can_mask(block.len()) {
            return Err(Error::Misuse("a preview's width divides the model's, and is planned for"));
        }
        self.run(sequence, block, Pass::Preview { history_decay }, Scored::All)
    }

    fn run(
        &mut self,
        sequence: &mut Sequence,
        tokens: &[TokenId],
        kind: Pass,
        scored: Scored,
    ) -> Result<ExpertUse, Error> {
        let (position, rows) = (sequence.position, tokens.len());
        let most =
            if kind.commits() { self.workload.widest_pass() } else { self.workload.tentative };
        if !(1..=most.get()).contains(&rows) {
            return Err(Error::Misuse(
                "a pass takes at least one token, and no more than were planned for",
            ));
        }
        check_tokens(position, tokens, self.blueprint(), &self.workload)?;
        if !self.holds(sequence) {
            if position > 0 {
                return Err(Error::StateLost);
            }
            self.grant(sequence);
            self.device.forget().inspect_err(|_| self.claim = None)?;
        }

        // A pass that fails leaves the state half changed, and so nobody's.
        (self.claim, self.last_pass) = (None, None);
        let Passed { experts: used, retired } =
            model::forward(&self.model, &mut *self.device, tokens, position, kind, scored)?;
        self.claim = sequence.claim;
        sequence.tokens.truncate(position);
        sequence.tokens.extend_from_slice(tokens);
        if kind.commits() {
            sequence.position += rows;
        }
        let scored = if scored == Scored::Last { rows - 1..rows } else { 0..rows };
        self.last_pass = Some(LastPass { kind, scored, retired, unused: 0..0, first_logit_row: 0 });
        if let Some(traffic) = &mut self.traffic {
            let own = if self.on_gpu { used.on_card } else { used.total };
            traffic.extend(timing::read_by_pass(
                &self.model,
                position + rows,
                own,
                used.total - own,
            ));
        }
        Ok(used)
    }

    fn holds(&self, sequence: &Sequence) -> bool {
        self.claim.is_some() && self.claim == sequence.claim
    }

    /// Makes the state, as it stands, that of `sequence` alone.
    fn grant(&mut self, sequence: &mut Sequence) {
        sequence.tokens.reserve(self.workload.context.get().saturating_sub(sequence.tokens.len()));
        sequence.claim = Some(Claim::fresh());
        (self.claim, self.last_pass) = (sequence.claim, None);
    }
}

/// Says whether a model with this `blueprint` could take `prompt`, without loading it.
pub fn check_prompt(
    prompt: &[TokenId],
    blueprint: &Network,
    workload: &Workload,
) -> Result<(), Error> {
    if prompt.is_empty() {
        Err(Error::EmptyPrompt)
    } else {
        check_tokens(0, prompt, blueprint, workload)
    }
}

fn check_tokens(
    position: usize,
    tokens: &[TokenId],
    blueprint: &Network,
    workload: &Workload,
) -> Result<(), Error> {
    let (needed, context, vocabulary) =
        (position + tokens.len(), workload.context, blueprint.geometry.vocabulary);
    if let Some(&token) = tokens.iter().find(|token| token.index() >= vocabulary) {
        return Err(Error::UnknownToken { token, vocabulary });
    }
    if needed > context.get() { Err(Error::ContextFull { needed, context }) } else { Ok(()) }
}
