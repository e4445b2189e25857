//! A loaded model and the state of one sequence.

#[cfg(all(test, target_os = "linux"))]
mod shape_tests;
mod state;

use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::Arc;
use std::sync::mpsc::Sender;

use lodger_gguf::{Gguf, TokenId};
use lodger_kernels::{Isa, Kernels};
use lodger_planner::{Blueprint, Layout, Placement, Plan, Tokens, Workload, buffers};

use crate::allocation::Unallocated;
use crate::cpu::Cpu;
use crate::cuda::{Assignment, CardId, Cuda};
use crate::loading::{Meter, Progress};
use crate::model::{self, Commit, Device, Model, Passed, Scored};
use crate::{
    Error, Expert, ExpertUse, Profile, Routing, Sampler, Stage, Timing, TokenMask, timing,
};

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
}

impl Features {
    /// The fastest choice.
    pub const ALL: Self = Self { graphs: true, tensor_cores: true };
}

/// The pass whose logits can still be read.
#[derive(Clone, Copy)]
struct LastPass {
    rows: usize,
    /// The first row that may be scored.
    first_scored: usize,
    retired: usize,
    commit: Commit,
}

/// Turns tokens into logits. All of its memory is allocated at load, from the plan's list.
pub struct Engine {
    model: Arc<Model>,
    device: Box<dyn Device>,
    workload: Workload,
    position: usize,
    last_pass: Option<LastPass>,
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
        let blueprint = Blueprint::read(file.metadata(), file.tensors())?;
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
                    workload: plan.workload,
                    most_lent: most_experts.saturating_sub(cached_experts),
                    profile,
                };
                Box::new(Cuda::load(model.clone(), kernels, assignment, &mut list, &meter)?)
            }
        };
        list.finish()?;
        let (workload, on_card) = (plan.workload, placement != Placement::Cpu);
        Ok(Self { model, device, workload, position: 0, last_pass: None, on_card, read: None })
    }

    /// What the engine was planned for.
    pub fn workload(&self) -> &Workload {
        &self.workload
    }

    /// The model's sizes and parts.
    pub fn blueprint(&self) -> &Blueprint {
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
        self.run(tokens, commit, Scored::All)
    }

    /// A pass that commits now, and has logits for its last row alone. That saves the CPU most of a layer.
    pub fn read(&mut self, tokens: &[TokenId]) -> Result<ExpertUse, Error> {
        self.run(tokens, Commit::Now, Scored::Last)
    }

    fn run(
        &mut self,
        tokens: &[TokenId],
        commit: Commit,
        scored: Scored,
    ) -> Result<ExpertUse, Error> {
        let Workload { batch, tentative, .. } = self.workload;
        let most = if commit == Commit::Now { batch } else { batch.min(tentative) };
        if !(1..=most.get()).contains(&tokens.len()) {
            return Err(Error::Misuse(
                "a pass takes at least one token, and no more than were planned for",
            ));
        }
        check_tokens(self.position, tokens, self.blueprint(), &self.workload)?;
        self.last_pass = None;
        let Passed { experts: used, retired } =
            model::forward(&self.model, &mut *self.device, tokens, self.position, commit, scored)?;
        if let Some(read) = &mut self.read {
            let (end, own) = (
                self.position + tokens.len(),
                if self.on_card { used.on_card } else { used.total },
            );
            read.extend(timing::read_by_pass(&self.model, end, own, used.total - own));
        }
        if commit == Commit::Now {
            self.position += tokens.len();
        }
        let first_scored = if scored == Scored::Last { tokens.len() - 1 } else { 0 };
        self.last_pass = Some(LastPass { rows: tokens.len(), first_scored, retired, commit });
        Ok(used)
    }

    /// The logits of up to [`Self::LOGIT_ROWS`] rows of the last pass. Each scores the token after its own.
    pub fn logits(&mut self, rows: Range<usize>) -> Result<&mut [f32], Error> {
        let rows = self.start_scoring(rows)?;
        model::logits(&self.model, &mut *self.device, rows)
    }

    /// The logits of the last row of the last pass.
    pub fn last_logits(&mut self) -> Result<&mut [f32], Error> {
        let row = self.last_pass.map_or(0, |pass| pass.rows - 1);
        self.logits(row..row + 1)
    }

    /// The token that `sampler` picks from the `allowed` ones, to follow the last pass.
    pub fn pick(
        &mut self,
        sampler: &mut Sampler,
        allowed: Option<&TokenMask>,
    ) -> Result<TokenId, Error> {
        let row = self.last_pass.map_or(0, |pass| pass.rows - 1);
        let row = self.start_scoring(row..row + 1)?.start;
        model::pick(&self.model, &mut *self.device, row, sampler, allowed)
    }

    /// Where the device has these `rows` of the last pass.
    fn start_scoring(&mut self, rows: Range<usize>) -> Result<Range<usize>, Error> {
        let few = (1..=Self::LOGIT_ROWS).contains(&rows.len());
        let has_them = |pass: &LastPass| pass.first_scored <= rows.start && rows.end <= pass.rows;
        let Some(pass) = self.last_pass.filter(|pass| few && has_them(pass)) else {
            return Err(Error::Misuse("logits come a few rows at a time, from the last pass"));
        };
        if let Some(read) = &mut self.read {
            read.push(Timing::reading(Stage::Head, self.model.blueprint.network.output.bytes()));
        }
        Ok(rows.start - pass.retired..rows.end - pass.retired)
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
            .take_if(|pass| pass.commit == Commit::Later && kept.get() <= pass.rows)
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
    blueprint: &Blueprint,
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
    blueprint: &Blueprint,
    workload: &Workload,
) -> Result<(), Error> {
    let (needed, context, vocabulary) =
        (position + tokens.len(), workload.context, blueprint.geometry.vocabulary);
    if let Some(&token) = tokens.iter().find(|token| token.index() >= vocabulary) {
        return Err(Error::UnknownToken { token, vocabulary });
    }
    if needed > context.get() { Err(Error::ContextFull { needed, context }) } else { Ok(()) }
}
