//! A loaded model and the state of one sequence.

mod scoring;
#[cfg(all(test, target_os = "linux"))]
mod shape_tests;
mod state;

use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::Arc;
use std::sync::mpsc::Sender;

use lodger_gguf::{Gguf, TokenId};
use lodger_kernels::{Isa, Kernels};
use lodger_model::{Mixer, Network};
use lodger_planner::{Layout, Placement, Plan, Tokens, Workload, buffers};

use crate::allocation::Unallocated;
use crate::cpu::Cpu;
use crate::cuda::{Assignment, CardId, Cuda};
use crate::loading::{Meter, Progress};
use crate::model::{self, Commit, Device, Model, Pass, Passed, Scored};
use crate::offload::CacheSettings;
use crate::{Error, Expert, ExpertUse, PreviewWeights, Profile, Routing, Timing, timing};

/// What a plan runs on.
#[derive(Clone, Copy, Debug)]
pub struct Hardware {
    /// The card, for a plan that uses one.
    pub card: Option<CardId>,
    /// The CPU threads.
    pub threads: NonZeroUsize,
    /// The instructions that they use.
    pub isa: Isa,
    /// What the card may use.
    pub features: Features,
}

/// The ways of driving a card that have a plainer one to fall back on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Features {
    /// A token's kernels are launched as graphs, not one by one.
    pub graphs: bool,
    /// Passes of several tokens run on tensor cores, not on dp4a.
    pub tensor_cores: bool,
    /// Kernels hand experts to the CPU through its own memory, not through copies.
    pub mapped_memory: bool,
    /// The card fetches experts straight from the file's pages, as far as the plan pins them.
    pub pinned_experts: bool,
}

impl Features {
    /// The fastest choice.
    pub const ALL: Self =
        Self { graphs: true, tensor_cores: true, mapped_memory: true, pinned_experts: true };
}

/// The pass whose logits can still be read.
#[derive(Clone, Copy)]
struct LastPass {
    rows: usize,
    /// The first row that may be scored.
    first_scored: usize,
    retired: usize,
    kind: Pass,
}

/// Turns tokens into logits. All of its memory is allocated at load, from the plan's list.
pub struct Engine {
    model: Arc<Model>,
    device: Box<dyn Device>,
    workload: Workload,
    position: usize,
    last_pass: Option<LastPass>,
    /// The rows of that pass whose logits the device holds, as yet untouched.
    unused: Range<usize>,
    /// The row that those logits start with.
    first_logit_row: usize,
    /// The mask token, once the weights of previews are in place.
    mask: Option<TokenId>,
    on_card: bool,
    /// What each stage has read, while it is being timed.
    read: Option<Vec<Timing>>,
}

impl Engine {
    /// The most rows that [`Self::logits`] gives at once.
    pub const LOGIT_ROWS: usize = buffers::LOGIT_ROWS;

    /// Loads `file` as `plan` says, and tells `watcher` how far it has come.
    pub fn load(
        file: Arc<Gguf>,
        plan: &Plan,
        hardware: Hardware,
        watcher: &(dyn Fn(Progress) + Sync),
    ) -> Result<Self, Error> {
        Self::load_warm(file, plan, hardware, None, watcher)
    }

    /// The same, but a card starts with the experts that an earlier run's `profile` used most.
    pub fn load_warm(
        file: Arc<Gguf>,
        plan: &Plan,
        hardware: Hardware,
        profile: Option<&Profile>,
        watcher: &(dyn Fn(Progress) + Sync),
    ) -> Result<Self, Error> {
        let Layout::Lodger { placement, ref buffers } = plan.layout else {
            return Err(Error::WrongPlan("it is for llama.cpp".into()));
        };
        let blueprint = Network::read(file.metadata(), file.tensors())?;
        if *buffers != buffers::list(&blueprint, &plan.workload, placement) {
            return Err(Error::WrongPlan("its buffers have other sizes".into()));
        }
        if placement == Placement::Cpu {
            file.prefer_huge_pages();
        }
        let model = Arc::new(Model::new(file, blueprint, plan.workload.kv)?);
        let kernels = Kernels::new(hardware.threads, hardware.isa).map_err(Error::Threads)?;
        let (mut list, meter) = (Unallocated::new(buffers), Meter::new(&model, watcher));
        let device: Box<dyn Device> = match placement {
            Placement::Cpu => Box::new(Cpu::load(model.clone(), kernels, &mut list, &meter)?),
            Placement::Card { cached_experts, most_experts } => {
                let assignment = Assignment {
                    card: hardware
                        .card
                        .ok_or_else(|| Error::WrongPlan("it needs a card".into()))?,
                    features: hardware.features,
                    cache: CacheSettings {
                        workload: plan.workload,
                        most_lent: most_experts.saturating_sub(cached_experts),
                        pinned_layers: plan.pinned_layers(&model.blueprint),
                        profile,
                    },
                };
                Box::new(Cuda::load(model.clone(), kernels, assignment, &mut list, &meter)?)
            }
        };
        list.finish()?;
        let (workload, on_card) = (plan.workload, placement != Placement::Cpu);
        Ok(Self {
            model,
            device,
            workload,
            position: 0,
            last_pass: None,
            unused: 0..0,
            first_logit_row: 0,
            mask: None,
            on_card,
            read: None,
        })
    }

    /// What the engine was planned for.
    pub fn workload(&self) -> &Workload {
        &self.workload
    }

    /// The model's sizes and parts.
    pub fn blueprint(&self) -> &Network {
        &self.model.blueprint
    }

    /// Whether a card runs the passes.
    pub fn is_on_card(&self) -> bool {
        self.on_card
    }

    /// The length of a row of logits.
    pub fn vocabulary(&self) -> usize {
        self.model.sizes().vocabulary
    }

    /// How many tokens the state covers.
    pub fn position(&self) -> Tokens {
        Tokens(self.position as u32)
    }

    /// Runs up to a batch of `tokens`, after those that the state covers.
    pub fn pass(&mut self, tokens: &[TokenId], commit: Commit) -> Result<ExpertUse, Error> {
        self.run(tokens, Pass::Causal(commit), Scored::All)
    }

    /// A pass that commits now, and has logits for its last row alone. That saves the CPU most of a layer.
    pub fn read(&mut self, tokens: &[TokenId]) -> Result<ExpertUse, Error> {
        self.run(tokens, Pass::Causal(Commit::Now), Scored::Last)
    }

    /// Makes previews possible, if the plan has room for them.
    pub fn enable_previews(
        &mut self,
        weights: &PreviewWeights,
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

    /// The token that stands for a blank in a preview.
    pub fn mask_token(&self) -> Result<TokenId, Error> {
        self.mask.ok_or(Error::NoPreview(model::SIDE_FILES))
    }

    /// Whether a block of this many `rows` can be previewed.
    pub fn can_preview(&self, rows: usize) -> bool {
        let sizes = self.model.sizes().preview.filter(|_| self.mask.is_some());
        sizes.is_some_and(|it| it.block.is_multiple_of(rows))
            && rows <= self.workload.tentative.get()
    }

    /// Scores each slot of `block`, given all the others and the state, which it leaves as it is.
    pub fn preview(&mut self, block: &[TokenId], history_decay: bool) -> Result<ExpertUse, Error> {
        self.mask_token()?;
        if !self.can_preview(block.len()) {
            return Err(Error::Misuse("a preview's width divides the model's, and is planned for"));
        }
        self.run(block, Pass::Preview { history_decay }, Scored::All)
    }

    fn run(&mut self, tokens: &[TokenId], kind: Pass, scored: Scored) -> Result<ExpertUse, Error> {
        let most =
            if kind.commits() { self.workload.widest_pass() } else { self.workload.tentative };
        if !(1..=most.get()).contains(&tokens.len()) {
            return Err(Error::Misuse(
                "a pass takes at least one token, and no more than were planned for",
            ));
        }
        check_tokens(self.position, tokens, self.blueprint(), &self.workload)?;
        (self.last_pass, self.unused) = (None, 0..0);
        let Passed { experts: used, retired } =
            model::forward(&self.model, &mut *self.device, tokens, self.position, kind, scored)?;
        if let Some(read) = &mut self.read {
            let (end, own) = (
                self.position + tokens.len(),
                if self.on_card { used.on_card } else { used.total },
            );
            read.extend(timing::read_by_pass(&self.model, end, own, used.total - own));
        }
        if kind.commits() {
            self.position += tokens.len();
        }
        let first_scored = if scored == Scored::Last { tokens.len() - 1 } else { 0 };
        self.last_pass = Some(LastPass { rows: tokens.len(), first_scored, retired, kind });
        Ok(used)
    }

    /// Waits for a card to finish what is queued, so that the clock can be read.
    pub(crate) fn wait(&mut self) -> Result<(), Error> {
        self.device.wait()
    }

    /// Runs `work`, and says where its time went. A card then launches its kernels one by one.
    pub fn timed(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<(), Error>,
    ) -> Result<Vec<Timing>, Error> {
        self.device.start_timing();
        self.read = Some(Vec::new());
        let outcome = work(self);
        let (laps, read) = (self.device.stop_timing(), self.read.take().unwrap_or_default());
        Ok(timing::totals([outcome.and(laps)?, read].concat()))
    }

    /// Which experts have been used, for a later [`Self::load_warm`]. Only a card that lacks some
    /// keeps count.
    pub fn profile(&self) -> Option<Profile> {
        self.device.profile()
    }

    /// For each layer, which of its routed experts the card holds now; `None` without a card.
    pub fn experts_on_card(&self) -> Option<Vec<Vec<bool>>> {
        let (layers, count) = (self.model.layers().len(), self.model.sizes().experts.count);
        let held =
            |layer| (0..count).map(|index| self.device.holds(Expert { layer, index })).collect();
        self.on_card.then(|| (0..layers).map(held).collect())
    }

    /// What has had to be done a slower way since the last call, in a line each.
    pub fn take_warnings(&mut self) -> Vec<String> {
        self.device.take_warnings()
    }

    /// Keeps the first tokens of the last pass, which was run with [`Commit::Later`].
    pub fn commit(&mut self, kept: Tokens) -> Result<(), Error> {
        if self
            .last_pass
            .take_if(|pass| pass.kind == Pass::Causal(Commit::Later) && kept.get() <= pass.rows)
            .is_none()
        {
            return Err(Error::Misuse(
                "only tokens of the last pass can be committed, and only once",
            ));
        }
        if kept.get() > 0 {
            model::commit_recorded(&self.model, &mut *self.device, kept.get())?;
        }
        self.position += kept.get();
        Ok(())
    }

    /// Goes back towards `position`, and says where it arrived. A KV cache can be cut anywhere,
    /// but a recurrent state cannot be rewound: a model that has one goes back to the start.
    pub fn rewind(&mut self, position: Tokens) -> Result<Tokens, Error> {
        self.last_pass = None;
        // A first pass that failed has changed the state, and not the position.
        if position.get() < self.position.max(1) {
            self.device.forget()?;
            self.position = if self.state_size().is_recurrent() { 0 } else { position.get() };
        }
        Ok(self.position())
    }

    /// Goes back to `position` and leaves a recurrent state as it is, so that a long context need
    /// not be read again. What follows takes the time that it should, and means nothing.
    pub(crate) fn rewind_for_timing(&mut self, position: Tokens) {
        self.last_pass = None;
        self.position = self.position.min(position.get());
    }

    /// Sends every later choice of experts `to` a listener. Only a plan for the CPU can.
    pub fn report_routing(&mut self, to: Sender<Routing>) -> Result<(), Error> {
        self.device.report_routing(to)
    }
}

/// Says whether a model with this `blueprint` could read `prompt`, without loading it.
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
